"""From a cluster's ledger to a data frame."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from quarterdeck.engine.api.backend import Backend
from quarterdeck.engine.api.ledger import KINDS, Column, Entry, ReadLedger, unpack_page

_ALWAYS = ("attempt", "start_time", "end_time")


def load(backend: Backend, since: int, until: int, columns: Collection[str]) -> pd.DataFrame:
    """The entries that touch the span, whole. Text comes as categories."""
    names = tuple(name for name in Entry._fields if name in columns or name in _ALWAYS)
    query = ReadLedger(since, until, names)
    running = _unpacked(backend, query.replace(running=True))
    count = sum(size for size, _ in running)
    pages = running + _unpacked(backend, query)
    frame = pd.DataFrame({name: _joined(name, pages) for name in names}, copy=False)

    start, end, attempt = frame.start_time, frame.end_time, frame.attempt
    kept = ((start < until) & ((end > since) | (start >= since))).to_numpy(copy=True)
    # One that has ended meanwhile is there twice. Only the few that ran are hashed.
    ran, ended = attempt.iloc[:count], attempt.iloc[count:]
    kept[:count] &= ~ran.isin(ended[ended.isin(ran)]).to_numpy()
    return frame if kept.all() else frame[kept].reset_index(drop=True)


_Page = tuple[int, dict[str, Column]]


def _unpacked(backend: Backend, query: ReadLedger) -> list[_Page]:
    pages = map(unpack_page, _pages(backend, query))
    return [(size, {column.name: column for column in columns}) for size, columns in pages]


def _pages(backend: Backend, query: ReadLedger) -> Iterator[bytes]:
    while True:
        reply = backend.ask(query)
        yield from reply.pages
        if reply.rest is None:
            return
        query = query.replace(after=reply.rest)


def _joined(name: str, pages: Sequence[_Page]) -> NDArray[np.generic] | pd.Categorical:
    kind, texts = KINDS[name], list[str]()
    parts: list[NDArray[Any]] = [np.empty(0, float if kind is float else np.int64)]
    for size, columns in pages:
        if column := columns.get(name):
            values, own = np.frombuffer(column.values, f"<{column.code}"), column.texts or []
        else:  # The page is older than the field.
            default = Entry._field_defaults[name]
            values, own = np.full(size, 0 if kind is str else default), [default]
        if kind is str:
            values = values + np.int64(len(texts))
            texts += own
        parts.append(values)
    whole = np.concatenate(parts)
    if kind is not str:
        return whole
    codes, distinct = pd.factorize(np.array(texts, object))
    return pd.Categorical.from_codes(codes[whole], pd.Index(distinct, object))
