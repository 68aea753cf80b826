"""Reports on past work, as `qdeck report` makes them."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from rich.text import Text

from quarterdeck.engine.api.backend import Backend
from quarterdeck.engine.api.reports import DEFAULT_PERIOD, Question, Subject, chosen
from quarterdeck.tui.cells import advice, joined, meter, plain, sentence, tab_strip
from quarterdeck.tui.link import in_thread
from quarterdeck.tui.screens.listing import ListScreen
from quarterdeck.tui.screens.report_forms import NarrowForm, SaveForm
from quarterdeck.tui.widgets.columns import Column
from quarterdeck.tui.widgets.rows import FetchedRows

if TYPE_CHECKING:
    from quarterdeck.engine.reports.report import Report

Choice = TypeVar("Choice")

_CAPACITY = "capacity"
SUBJECTS = (*(subject.value for subject in Subject), _CAPACITY)
_GROUPINGS = ("user", "account", "partition", "qos", "name", "job", "day", "week", "month")
_PERIODS = (DEFAULT_PERIOD, "7d", "today", "this-month", "last-month", "this-year", "all")
_MOST_ROWS = 2000
_WORKING = "Working it out…"


class Line(NamedTuple):
    cells: Sequence[str]
    lead: float | None = None
    """From 0 to 1, for its bar. None for the total."""


class _Made(NamedTuple):
    names: int
    """How many of the columns name the row."""
    titles: Sequence[str]
    lead: int
    lines: Sequence[Line]
    heading: str = ""
    notes: Sequence[str] = ()
    command: str = ""
    """Advice on the command that makes it."""
    report: Report | None = None
    """To save. The capacity report has no file."""


def _options(question: Question) -> str:
    """Those of `qdeck report` that narrow it so."""
    values = {
        "user": ",".join(question.users),
        "account": ",".join(question.accounts),
        "partition": ",".join(question.partitions),
        "period": question.period,
        "since": question.since,
        "until": question.until,
    }
    return "".join(f" --{key} {shlex.quote(value)}" for key, value in values.items() if value)


def _only(question: Question) -> str:
    """The names that it is narrowed to."""
    names = {"user": question.users, "account": question.accounts, "partition": question.partitions}
    return "; ".join(
        f"{noun}{'s' * (len(some) > 1)} {', '.join(some)}" for noun, some in names.items() if some
    )


def _make(backend: Backend, question: Question) -> _Made:
    """On a thread, where importing pandas doesn't hold up the screen."""
    from quarterdeck.engine.reports import wording
    from quarterdeck.engine.reports.report import make_report

    report = make_report(backend, question)
    parts = (report.table[report.lead.key][:_MOST_ROWS] / report.full_scale).fillna(0)
    lines = list(map(Line, wording.lines(report, _MOST_ROWS), parts))
    hidden = len(report.table) - len(lines)
    return _Made(
        names=len(report.by),
        titles=wording.header(report),
        lead=len(report.by) + report.layout.figures.index(report.lead),
        lines=[Line(wording.total_line(report)), *lines] if lines else [],
        heading=f"{wording.heading(report)}, {report.scope}",
        notes=[*report.notes, *[f"the total includes {hidden:,} more rows"] * bool(hidden)],
        command=f"`qdeck report {question.subject} --by {question.by[0]}{_options(question)}` "
        "prints it.",
        report=report,
    )


def _make_capacity(backend: Backend, question: Question) -> _Made:
    """A row for each addition that is tried, with how full that resource really was."""
    from quarterdeck.engine.sim.replay import capacity

    ignored = ["it replays the jobs of all users and accounts"]
    ignored *= bool(question.users or question.accounts)
    question = question._replace(users=(), accounts=())
    report = capacity.capacity_report(backend, question)
    fullness = {
        pressure.resource: cells[1:]
        for pressure, cells in zip(report.pressures, report.pressure_lines(), strict=True)
    }
    longest_s = max(trial.mean_wait_s or 0 for trial in report.trials) or 1
    lines = [
        Line(
            (*cells, *fullness.get(trial.more_of or "", ("", ""))),
            (trial.mean_wait_s or 0) / longest_s,
        )
        for trial, cells in zip(report.trials, report.trial_lines(), strict=True)
    ]
    return _Made(
        names=1,
        titles=(*capacity.TRIAL_HEADER, *(f"WAS {each}" for each in capacity.PRESSURE_HEADER[1:])),
        lead=capacity.TRIAL_HEADER.index("MEAN WAIT"),
        lines=lines,
        heading=f"{report.verdict} {report.scope}",
        notes=[*report.notes, *ignored, report.trial_heading],
        command=f"`qdeck report capacity{_options(question)} --more 50%` adds more.",
    )


def _cell(place: int, line: Line) -> Text:
    return plain(line.cells[place] or " ", "bold" if line.lead is None else "")


def _bar(line: Line) -> Text:
    known = line.lead is not None and math.isfinite(line.lead)
    return meter(line.lead, 1, 12, "accent") if known else Text()


def _columns(made: _Made) -> Iterator[Column[Line]]:
    for place, title in enumerate(made.titles):
        is_name = place < made.names
        rank = 0 if is_name or place == made.lead else place
        yield Column(title, partial(_cell, place), 12 if is_name else 24, 32, rank, not is_name)
        if place == made.lead:
            yield Column("", _bar, rank=len(made.titles), extra=True)


def _after(choices: Sequence[Choice], present: Choice, steps: int = 1) -> Choice:
    return choices[(choices.index(present) + steps) % len(choices)]


class Reports(FetchedRows[Line]):
    def __init__(self, subject: str) -> None:
        super().__init__(())
        self._subject, self._by = subject, _GROUPINGS[0]
        self._narrowed = Question(Subject.USE)
        """Its names and its times hold for every subject."""
        self._made = self._fetched = _Made(0, (), 0, ())

    async def fetch(self) -> Sequence[Line]:
        if self._subject == _CAPACITY:
            make, question = _make_capacity, self._narrowed
        else:
            subject = Subject(self._subject)
            make, question = _make, self._narrowed._replace(subject=subject, by=(self._by,))
        self._fetched = await in_thread(partial(make, self.app.backend, question))
        return self._fetched.lines

    def replace(self, rows: Sequence[Line]) -> None:
        self._made = self._fetched
        self.use_columns(list(_columns(self._made)))
        super().replace(rows)

    def key(self, row: Line) -> object:
        return row.cells[0]

    def title(self) -> Text:
        names = [subject.capitalize() for subject in SUBJECTS]
        return tab_strip(names, self._subject.capitalize(), self.size.width - 6)

    def when_none(self) -> Text:
        asked = self._narrowed
        ends = (asked.since and f"since {asked.since}", asked.until and f"until {asked.until}")
        when = " ".join(filter(None, ends)) or asked.period or DEFAULT_PERIOD
        if not (only := _only(asked)):
            return plain(f"No job ran in this period ({when}).", "muted")
        misses = self._made.report.scope.misses if self._made.report else ()
        why = misses[0] if misses else f"no job of {only} ran in this period ({when})"
        return plain(sentence(why) + "." * (not why.endswith("?")), "muted")

    def details(self, row: Line) -> list[Text]:
        notes = joined(plain(sentence(note), "warn") for note in self._made.notes)
        return list(filter(None, (self._heading(), notes, advice(self._made.command))))

    def _heading(self) -> Text:
        only = _only(self._narrowed) if self._made.report else ""
        return joined((plain(self._made.heading, "bold"), only and plain(f"only {only}", "accent")))

    def do_next_report(self) -> None:
        self._subject = _after(SUBJECTS, self._subject)
        self.do_remake_report()

    def do_previous_report(self) -> None:
        self._subject = _after(SUBJECTS, self._subject, -1)
        self.do_remake_report()

    def can_next_grouping(self) -> bool:
        return self._subject != _CAPACITY

    def do_next_grouping(self) -> None:
        self._by = _after(_GROUPINGS, self._by)
        self.do_remake_report()

    def do_next_period(self) -> None:
        asked = self._narrowed
        present = None if asked.since or asked.until else asked.period or DEFAULT_PERIOD
        period = _after(_PERIODS, present) if present in _PERIODS else DEFAULT_PERIOD
        stated = None if period == DEFAULT_PERIOD else period
        self._narrow(asked._replace(period=stated, since=None, until=None))

    async def do_narrow_report(self) -> None:
        await self.app.push_screen(NarrowForm(self._narrowed, self._narrow))

    def _narrow(self, question: Question) -> None:
        self._narrowed = question
        self.do_remake_report()

    def can_save_report(self) -> bool:
        return bool(self.rows and self._made.report)

    async def do_save_report(self) -> None:
        assert self._made.report
        await self.app.push_screen(SaveForm(self._made.report, self._heading()))

    def do_remake_report(self) -> None:
        self.wait(_WORKING)
        self.feed.restart()


class ReportsScreen(ListScreen):
    """A report reads the whole ledger, so it is made when asked for and not at each poll."""

    def __init__(self, subject: str = "") -> None:
        super().__init__(Reports(chosen(subject or SUBJECTS[0], SUBJECTS, "report")))

    def on_mount(self) -> None:
        self.rows.wait(_WORKING)
        self.rows.feed.refresh()

    def subject(self) -> str:
        return "Reports"

    def poll(self) -> None:
        self.header.redraw()
