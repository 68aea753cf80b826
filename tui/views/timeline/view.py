"""The Timeline: lanes down, time across, the power under it, and the cursor's job lit up."""

from __future__ import annotations

from collections.abc import Callable

from textual.app import ComposeResult

from quarterdeck.engine.api.errors import QuarterdeckError
from quarterdeck.engine.api.jobs import Describe, Explain, Explanation, JobRow
from quarterdeck.engine.api.nodes import SERVING
from quarterdeck.engine.api.timeline import Bar, BarKind, Grouping, Lane, names_task
from quarterdeck.tui.link import Feed
from quarterdeck.tui.places import Job, JobBar, Listed, Place
from quarterdeck.tui.views.machines.view import MachineView
from quarterdeck.tui.views.timeline.lanes import Spotlight
from quarterdeck.tui.views.timeline.pane import CursorPane
from quarterdeck.tui.views.timeline.scale import Viewport
from quarterdeck.tui.views.timeline.table import LaneTable
from quarterdeck.tui.views.timeline.watts import WattsStrip

_MOST_NODES_UNGROUPED = 200
_WAITING = (BarKind.PLANNED, BarKind.RESERVED)


class TimelineView(MachineView[Lane]):
    DEFAULT_CSS = """
    TimelineView {
        WattsStrip { height: 15%; min-height: 4; max-height: 7; }
        WattsStrip.unknown, &.empty WattsStrip, &.low WattsStrip { display: none; }
        & > .detail { height: 20%; min-height: 5; max-height: 9; }
        &.zoomed > .detail { height: 1fr; max-height: 100%; }
    }
    """
    OPENS = ("open_band", "open_bar", "node_jobs")
    table: LaneTable

    def __init__(self) -> None:
        table = LaneTable()
        self._pane, self._watts = CursorPane(table), WattsStrip(table)
        super().__init__(table, self._pane)
        self._preferred: str | None = None
        """Of several jobs under the cursor, the one that was asked for."""
        self._why = Feed(self, self._explain, self._explained, lambda _: self._explained(None))
        self._grouped = False
        """Until it is, the cluster's size decides."""

    def compose(self) -> ComposeResult:
        yield from (self.filter_bar, self.table, self._watts, self._pane)

    def on_mount(self) -> None:
        if (saved := self.app.preferences.get("timeline.grouping", "")) in tuple(Grouping):
            self.table.grouping, self._grouped = Grouping(saved), True

    def poll(self) -> None:
        if not self._grouped and self.app.summary:
            self._grouped = True
            if self.app.summary.nodes > _MOST_NODES_UNGROUPED:
                self.table.grouping = Grouping.PARTITION
                self.table.feed.restart()
        super().poll()
        self._why.refresh()

    # What is under the cursor.

    @property
    def _bar(self) -> Bar | None:
        bars, job = self.table.bars_here(), self._preferred
        asked_for = (bar for bar in bars if job and names_task(job, bar.job))
        return next(asked_for, bars[0] if bars else None)

    def show_details(self) -> None:
        bar, before = self._bar, self._pane.bar
        self._pane.bar = bar
        if (bar and bar.job) != (before and before.job):
            self._pane.first_line = 0
            self._why.restart()
            self._explained(None)
        self._pane.redraw()
        self._watts.keep_up()

    async def _explain(self) -> Explanation | None:
        bar = self._pane.bar
        return await self.app.ask(Explain(bar.job)) if bar and bar.kind in _WAITING else None

    def _explained(self, why: Explanation | None) -> None:
        job = self._pane.bar.job if self._pane.bar else None
        self._pane.why = why
        self.table.light = Spotlight(job, frozenset(why.blockers if why else ()))
        self.table.redraw()
        self._pane.redraw()

    def can_other_bar(self) -> bool:
        return len(self.table.bars_here()) > 1

    def do_other_bar(self) -> None:
        jobs = [bar.job for bar in self.table.bars_here()]
        bar = self._bar
        assert bar
        self._preferred = jobs[(jobs.index(bar.job) + 1) % len(jobs)]
        self.show_details()

    # Leading on, and back.

    def can_open_bar(self) -> bool:
        return self._bar is not None and not self.can_open_band()

    def do_open_bar(self) -> None:
        bar = self._bar
        assert bar
        self.table.hold_on()
        self.app.go(Job(bar.job))

    def can_open_band(self) -> bool:
        """Until one of its jobs is picked, Enter leads to a partition's nodes."""
        lane, bar = self.table.selected, self._bar
        return lane is not None and bool(lane.band) and not (bar and bar.job == self._preferred)

    def do_open_band(self) -> None:
        lane = self.table.selected
        assert lane
        self.app.go(Listed("timeline", f"partition:{lane.name}"))

    def can_node_jobs(self) -> bool:
        return self._bar is None and super().can_node_jobs()

    def do_copy(self) -> None:
        lane = self.table.selected
        assert lane
        self.app.copy(bar.job if (bar := self._bar) else lane.name)

    def do_grouping(self) -> None:
        choices = [each for each in Grouping if each is not Grouping.GPU or self.has_gpus]
        place = choices.index(self.table.grouping) if self.table.grouping in choices else -1
        self.table.grouping, self._grouped = choices[(place + 1) % len(choices)], True
        self.app.preferences.set("timeline.grouping", self.table.grouping.value)
        self.table.look_up(self.table.filter)

    def bookmark(self) -> Callable[[], None]:
        table, restore_list = self.table, super().bookmark()
        state = table.grouping, table.viewport, table.first, self._preferred

        def restore() -> None:
            table.grouping, table.viewport, table.first, self._preferred = state
            restore_list()

        return restore

    def reveal(self, place: Place) -> None:
        if place != Listed("timeline"):
            self._grouped = True
            if self.table.grouping is Grouping.PARTITION:
                self.table.grouping = Grouping.NODE
        if isinstance(place, JobBar):
            self.table.first = self._preferred = place.id
            self.table.look_up("")
            self.run_worker(self._frame(place.id))
        else:
            super().reveal(place)

    async def _frame(self, job: str) -> None:
        try:
            row = (await self.app.ask(Describe(job))).row
        except QuarterdeckError as error:
            self.app.complain(error)
            return
        if self.table.first != job:
            return
        if stretch := _stretch(row, self.app.now):
            self.table.viewport = Viewport.showing(*stretch, self.app.now)
            self.table.look_up("")
        else:
            self.app.say(f"Job {job} has no place in the plan.", severity="warning")

    # For the actions on nodes.

    def node_of(self, row: Lane) -> str | None:
        return row.node

    def is_closed(self, row: Lane) -> bool:
        return row.state not in SERVING or self.table.grouping is Grouping.GPU

    def reserve_from(self) -> int | None:
        when = self.table.time
        return when - when % 60 + 60 if when > self.app.now else None


def _stretch(row: JobRow, now: int) -> tuple[int, int] | None:
    start = row.start_time or row.planned_start
    if start is None:
        return None
    return start, row.end_time or max(now + 1, start + (row.time_limit_s or 3600))
