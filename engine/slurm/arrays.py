"""The indices of a job array, such as "0-99:2%10" or "1,5,9"."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from quarterdeck.engine.api import limits
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.spec import ArraySpec, IndexRange
from quarterdeck.engine.slurm.quoting import quoted

_WHOLE = "([0-9]{1,18})"
_REMEDY = "write indices such as 0-99, 1,5,9 or 0-99:2, then %10 to run ten at a time"


def parse_array(text: str) -> ArraySpec:
    """An index that is given twice counts once, as in Slurm."""
    indices, _, throttle = text.strip().removeprefix("[").removesuffix("]").partition("%")
    items = [item for item in map(str.strip, indices.removesuffix("]").split(",")) if item]
    if not items or not re.fullmatch("[0-9]{0,9}", throttle.strip()):
        raise InvalidError(f"{quoted(text)} is not an array", _REMEDY)
    if len(items) > limits.ARRAY_RANGES:
        raise InvalidError(
            f"the array lists more than {limits.ARRAY_RANGES:,} ranges", "submit it in parts"
        )
    spans = _joined(_disjoint([_read(item) for item in items]))
    if (tasks := sum(map(len, spans))) > limits.ARRAY_TASKS:
        raise InvalidError(
            f"the array has {tasks:,} tasks, and the most is {limits.ARRAY_TASKS:,}",
            "submit it in parts",
        )
    ranges = tuple(IndexRange(span[0], span[-1], span.step) for span in spans)
    return ArraySpec(ranges, int(throttle.strip() or 0) or None)


def format_array(array: ArraySpec) -> str:
    return format_ranges(array.ranges) + (f"%{array.throttle}" if array.throttle else "")


def format_ranges(ranges: Iterable[IndexRange]) -> str:
    return ",".join(map(_format, ranges))


def _format(span: IndexRange) -> str:
    if span.first == span.last:
        return str(span.first)
    return f"{span.first}-{span.last}" + (f":{span.step}" if span.step > 1 else "")


def _read(item: str) -> range:
    match = re.fullmatch(f"{_WHOLE}(?:-{_WHOLE}(?::{_WHOLE})?)?", item)
    if not match:
        raise InvalidError(f"{quoted(item)} is not an index or a range", _REMEDY)
    first, last, step = int(match[1]), int(match[2] or match[1]), int(match[3] or 1)
    if last < first or step == 0:
        raise InvalidError(
            f"the range {item} holds no index", "put the lower end first, with a step of 1 or more"
        )
    if last > limits.ARRAY_INDEX:
        raise InvalidError(f"the index {last} is too high", f"stay within {limits.ARRAY_INDEX}")
    return range(first, last + 1, step) if first + step <= last else range(first, first + 1)


def _overlapping(spans: Iterable[range]) -> list[list[range]]:
    """Rising groups, each of which ends before the next begins."""
    groups: list[list[range]] = []
    reach = -1
    for span in sorted(set(spans), key=lambda span: span.start):
        if span.start > reach:
            groups.append([])
        groups[-1].append(span)
        reach = max(reach, span[-1])
    return groups


def _disjoint(spans: list[range]) -> Iterator[range]:
    # Steps that interleave have no shorter form than their indices, so each may cost a range.
    room = limits.ARRAY_RANGES - len(spans)
    for group in _overlapping(spans):
        if len(group) == 1:
            yield group[0]
        elif all(span.step == 1 for span in group):
            yield range(group[0].start, max(span.stop for span in group))
        elif (room := room + len(group) - sum(map(len, group))) >= 0:
            yield from (range(index, index + 1) for index in sorted(set().union(*group)))
        else:
            raise InvalidError(
                f"ranges with steps overlap in more than {limits.ARRAY_RANGES:,} tasks",
                "write them so that each ends before the next begins",
            )


def _joined(spans: Iterable[range]) -> list[range]:
    """Make one range of neighbours that go on in the same step."""
    joined: list[range] = []
    for span in spans:
        if joined and _goes_on(joined[-1], span):
            joined[-1] = range(joined[-1].start, span[-1] + 1, joined[-1].step)
        else:
            joined.append(span)
    return joined


def _goes_on(before: range, after: range) -> bool:
    return after.start == before[-1] + before.step and (
        len(after) == 1 or after.step == before.step
    )
