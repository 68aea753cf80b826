"""What --dependency says: "afterok:12:13_2,after:14+30,singleton"."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from quarterdeck.engine.api import limits
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.spec import After, DependencySpec
from quarterdeck.engine.api.text import duration, listed, nearest
from quarterdeck.engine.slurm.arrays import parse_array
from quarterdeck.engine.slurm.quoting import quoted

_JOB = re.compile(r"([0-9]{1,18})(?:_(\*|[0-9]{1,18}|\[[^][%]+\]))?(?:\+([0-9]{1,18}))?")
_OUTSIDE_BRACKETS = r"(?![^][]{0,1000}\])"


def parse_dependencies(text: str) -> tuple[tuple[DependencySpec, ...], bool]:
    """The dependencies, and whether any one of them is enough."""
    written = text.strip().lower()
    if written in ("", "0"):
        return (), False
    separators = set(re.findall(f"[,?]{_OUTSIDE_BRACKETS}", written))
    if len(separators) > 1:  # Slurm would quietly take each "," for a "?".
        raise InvalidError(
            f'{quoted(text)} mixes "," and "?"', 'use "," to wait for all, or "?" for any one'
        )
    terms = re.split(f"[,?]{_OUTSIDE_BRACKETS}", written)
    each = (one for term in terms for one in _read_term(term.strip()))
    found = list(islice(each, limits.DEPENDENCIES + 1))
    if len(found) > limits.DEPENDENCIES:
        raise InvalidError(
            f"there are over {limits.DEPENDENCIES:,} dependencies", "depend on a whole array"
        )
    return tuple(dict.fromkeys(found)), "?" in separators


def _read_term(term: str) -> Iterator[DependencySpec]:
    if _JOB.fullmatch(term):
        yield from _read_job(After.ANY, term)
        return
    word, *jobs = re.split(f":{_OUTSIDE_BRACKETS}", term)
    kind = _read_kind(word)
    if kind is After.SINGLETON:
        if jobs:
            raise InvalidError("singleton takes no job", "it waits for your jobs of the same name")
        yield DependencySpec(kind)
        return
    for job in jobs or [""]:
        yield from _read_job(kind, job.strip())


def _read_kind(word: str) -> After:
    try:
        return After(word)
    except ValueError:
        guess = nearest(word[:60], After)
        raise InvalidError(
            f"{quoted(word)} is not a kind of dependency",
            f"did you mean {guess}?" if guess else f"there are {listed(After, len(After))}",
        ) from None


def _read_job(kind: After, text: str) -> Iterator[DependencySpec]:
    if not text:
        raise InvalidError(
            f"{kind} lacks a job", f"write {kind}:ID; if a variable holds the id, it is empty"
        )
    if not (match := _JOB.fullmatch(text)):
        raise InvalidError(
            f"{quoted(text)} is not a job's id",
            "write it as 12 or 12_3; `qdeck submit --parsable` prints the id alone",
        )
    job, tasks, delay_s = int(match[1]), match[2], int(match[3] or 0) * 60
    if delay_s > limits.TIME_LIMIT_S:
        raise InvalidError(
            f"the delay in {quoted(text)} is over {duration(limits.TIME_LIMIT_S)}",
            "write it in minutes",
        )
    if tasks in (None, "*"):
        yield DependencySpec(kind, str(job), delay_s)
        return
    for span in parse_array(tasks).ranges:
        for index in range(span.first, span.last + 1, span.step):
            yield DependencySpec(kind, f"{job}_{index}", delay_s)
