"""Narrowing a report, and saving it to a file."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from rich.text import Text

from quarterdeck.engine.api import spans
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.ledger import DescribeLedger, LedgerHead
from quarterdeck.engine.api.periods import zone_named
from quarterdeck.engine.api.reports import DEFAULT_PERIOD, Question, names_in
from quarterdeck.engine.api.text import plural
from quarterdeck.engine.reports import files
from quarterdeck.tui.actions import key_of
from quarterdeck.tui.cells import advice, plain
from quarterdeck.tui.forms.draft import local_folder
from quarterdeck.tui.forms.entries import Checks, Entry, FieldError, Typed, stated
from quarterdeck.tui.link import in_thread
from quarterdeck.tui.screens.form import Form, Review

if TYPE_CHECKING:
    from quarterdeck.engine.reports.report import Report

_USERS = Entry("users", "Users", "all", wide=True)
_ACCOUNTS = Entry("accounts", "Accounts", "all; each includes those below it", wide=True)
_PARTITIONS = Entry("partitions", "Partitions", "all", wide=True)
_PERIOD = Entry("period", "Period", "7d, last-month, 2026-Q1 or all")
_SINCE = Entry("since", "Or since", "2026-03-01, or 14d for 14 days ago")
_UNTIL = Entry("until", "Until", "2026-03-31, which is included")
_NAMES, _TIMES = (_USERS, _ACCOUNTS, _PARTITIONS), (_PERIOD, _SINCE, _UNTIL)
_FILE = Entry("file", "File", "", wide=True)


class NarrowForm(Form):
    FAILED = "Not narrowed"
    EMPTY = ""
    hint_accept = "show"

    def __init__(self, question: Question, then: Callable[[Question], None]) -> None:
        filled = {entry.name: ", ".join(getattr(question, entry.name)) for entry in _NAMES}
        filled |= {entry.name: getattr(question, entry.name) or "" for entry in _TIMES}
        super().__init__("Narrow the report", (*_NAMES, *_TIMES), f"narrow {filled}", filled)
        self._question, self._then = question, then
        self._head: LedgerHead | None = None

    def on_mount(self) -> None:
        self.heading.show(advice("Names have commas or spaces between them."))

    async def _narrowed(self, typed: Typed) -> Question:
        users, accounts, partitions = (names_in(stated(typed, entry)) for entry in _NAMES)
        period, since, until = (stated(typed, entry) or None for entry in _TIMES)
        question = self._question._replace(users=users, accounts=accounts, partitions=partitions)
        question = question._replace(period=period, since=since, until=until)
        self._head = self._head or await self.app.ask(DescribeLedger())
        now = max(self.app.now, self._head.now)
        await in_thread(partial(_check_times, question, now, self._head.time_zone))
        return question

    async def review(self, typed: Typed) -> Review:
        question = await self._narrowed(typed)
        usual = {} if question.since or question.until else {_PERIOD.name: DEFAULT_PERIOD}
        return Review([advice("It holds for each report, until you leave them.")], usual)

    async def carry_out(self, typed: Typed) -> None:
        question = await self._narrowed(typed)
        self.finish()
        self._then(question)


def _check_times(question: Question, now: int, time_zone: str | None) -> None:
    """Each by itself, and then together. On a thread, since it imports pandas."""
    from quarterdeck.engine.reports.scope import span_of

    checks, zone = Checks(), zone_named(time_zone)
    given = [entry for entry in _TIMES if getattr(question, entry.name)]
    for entry in given:
        with checks.of(entry):
            spans.named(getattr(question, entry.name), now, zone)
    checks.raise_any()
    with checks.of(given[0] if given else _PERIOD):
        span_of(question, now, zone)
    checks.raise_any()


class SaveForm(Form):
    FAILED = "Not saved"
    hint_accept = "save"

    def __init__(self, report: Report, heading: Text) -> None:
        super().__init__("Save the report", [_FILE], "report file", {})
        self._report, self._about = report, heading
        self._usual_name = f"{report.subject}-by-{report.by[0]}.csv"
        self._may_replace: str | None = None

    def on_mount(self) -> None:
        rows = plural(len(self._report.table), "row")
        self.heading.show(
            self._about,
            advice(f"{rows}, as `.csv`, `.json` or `.parquet`, on this machine."),
        )

    async def _target(self, typed: Typed) -> tuple[str, bool]:
        """The path, and whether that is taken."""
        checks = Checks()
        with checks.of(_FILE):
            path = await in_thread(partial(self._path, stated(typed, _FILE) or self._usual_name))
        checks.raise_any()
        return path, await in_thread(partial(os.path.lexists, path))

    def _path(self, name: str) -> str:
        if "\0" in name:
            raise InvalidError("that can't be a file's name", "check the path")
        name = os.path.expanduser(name)
        path = name if os.path.isabs(name) else os.path.join(local_folder(self.app.workplace), name)
        files.check_place(path)
        files.format_of(path)
        if files.is_stream(path):
            raise InvalidError(f"{path} is not a plain file", "name one, such as report.csv")
        return path

    async def review(self, typed: Typed) -> Review:
        path, taken = await self._target(typed)
        line = plain(f"Replaces {path}", "warn") if taken else plain(path, "muted")
        return Review([line], {_FILE.name: self._usual_name})

    async def carry_out(self, typed: Typed) -> None:
        from quarterdeck.engine.reports.exports import exported

        path, taken = await self._target(typed)
        if taken and self._may_replace != path:
            self._may_replace = path
            again = f"that file exists; press {key_of('accept')} again to replace it"
            raise FieldError({_FILE.name: again})
        await in_thread(lambda: files.save(path, exported(self._report, files.format_of(path))))
        self.finish()
        self.app.say(f"Saved {path}")
