"""Events: the story of one job or node, a filtered window, and whose jobs have ended."""

from __future__ import annotations

import re
from dataclasses import replace

from quarterdeck.engine.api import filters, limits
from quarterdeck.engine.api.errors import InvalidError, NotFoundError
from quarterdeck.engine.api.events import (
    EVENT_KEYS,
    SEARCHED_EVENTS,
    Ends,
    EventList,
    Events,
    EventWindow,
    ListEvents,
    MyEnds,
)
from quarterdeck.engine.api.filters import Match
from quarterdeck.engine.control.engine import Engine
from quarterdeck.engine.core.names import unknown
from quarterdeck.engine.store.events import Search
from quarterdeck.engine.views.listing import window

_ENDS_NAMED = 3
_ID = re.compile("[0-9]{1,18}")


def story(engine: Engine, query: Events) -> EventList:
    subject, nodes, search = query.subject, engine.state.nodes, Search()
    if subject in nodes:
        search = Search(node=subject)
    elif subject and not subject[0].isdigit():
        raise NotFoundError(*unknown("job or node", subject, list(nodes)))
    elif subject:
        chosen = engine.recorder.find(subject)
        search = Search(job=chosen.job.id, position=chosen.position)
    limit = min(max(query.limit, 0), limits.WINDOW_ROWS)
    return EventList(tuple(reversed(engine.store.events.latest(search, limit))))


def list_events(engine: Engine, query: ListEvents, user: str) -> EventWindow:
    if query.sort:
        raise InvalidError("events are always listed latest first")
    log, search = engine.store.events, _search(engine, query.filter, user)
    marked = int(query.anchor) if _ID.fullmatch(query.anchor or "") and query.anchor else None
    total, place = log.count(search, marked)
    shown = window(query, total, place)
    rows = log.latest(search, len(shown), shown.start)
    return EventWindow(total, shown.start, tuple(rows), cut_short=bool(search.after))


def _search(engine: Engine, words: str, user: str) -> Search:
    clauses = [
        [term for term in clause if isinstance(term, Match)]
        for clause in filters.parse(words, EVENT_KEYS, user, engine.clock.now())
    ]
    search = Search(clauses)
    for match, *others in clauses:
        if others or match.negated or len(match.globs) > 1:
            continue
        (glob,) = match.globs
        if match.keys == ("job",) and _ID.fullmatch(number := glob.partition("_")[0]):
            return replace(search, job=int(number))
        if match.keys == ("node",) and glob in engine.state.nodes:
            return replace(search, node=glob)
    return replace(search, after=max(0, engine.store.events.last_id() - SEARCHED_EVENTS))


def my_ends(engine: Engine, query: MyEnds, user: str) -> Ends:
    last = engine.store.events.last_id()
    if query.after_event is None or query.after_event >= last:
        return Ends(last)
    after = max(query.after_event, last - SEARCHED_EVENTS)
    total, jobs = engine.store.events.ended_jobs(user, after, _ENDS_NAMED)
    return Ends(last, total, tuple(jobs))
