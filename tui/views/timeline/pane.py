"""What is under the cursor, in words, and the room that a job could have now."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from rich.text import Text

from quarterdeck.engine.api.jobs import Explanation
from quarterdeck.engine.api.nodes import SERVING
from quarterdeck.engine.api.submission import Fits, Gap
from quarterdeck.engine.api.text import moment, plural
from quarterdeck.engine.api.timeline import Band, Bar, Closure, Lane
from quarterdeck.tui.cells import joined, node_state, plain, rough, what_fits
from quarterdeck.tui.views.timeline import lanes
from quarterdeck.tui.views.timeline.bands import stack
from quarterdeck.tui.views.timeline.table import LaneTable
from quarterdeck.tui.widgets.canvas import wrap
from quarterdeck.tui.widgets.columns import Column, Grid
from quarterdeck.tui.widgets.page import Page


def _key(look: str) -> Text:
    return Text.assemble(lanes.swatch(look), (f" {look}", lanes.LOOKS[look][1]))


def _room(gap: Gap, with_partition: bool) -> Text:
    gpus = f" + {gap.gpus} {gap.gpu_model or 'GPU'}" if gap.gpus else ""
    shape = f"{plural(gap.nodes, 'node')} × {plural(gap.cpus, 'CPU')}{gpus}"
    lasting = "" if gap.for_s is None else f" for up to {rough(gap.for_s)}"
    where = Text.assemble(" in ", plain(gap.partition, "bold")) if with_partition else ""
    return Text.assemble(plain(shape, "good"), where, lasting)


class CursorPane(Page):
    bar: Bar | None = None
    """The one of those under the cursor that Enter would open."""
    why: Explanation | None = None

    def __init__(self, table: LaneTable) -> None:
        super().__init__()
        self._table = table
        self._grid: Grid[Bar] = Grid(
            [
                Column("", lambda bar: _key(lanes.look_of(bar))),
                Column("", lambda bar: plain(bar.job, "bold")),
                Column("", lambda bar: plain(bar.name), least=10, most=32),
                Column("", lambda bar: plain(bar.user, "muted"), least=8, rank=1),
                Column("", self._when, least=26, most=32),
                Column("", self._share, least=32, most=40, rank=2),
            ]
        )

    def _share(self, bar: Bar) -> Text:
        nodes = f" · {plural(bar.nodes, 'node')} in all" if bar.nodes > 1 else ""
        more = " · in time slices" if bar.sliced else nodes
        return Text(f"{bar.share:.0%} of the {self._table.grouping}{more}", "muted")

    def _when(self, bar: Bar | Closure) -> Text:
        about = lanes.ESTIMATE if isinstance(bar, Bar) and bar.end_is_estimate else ""
        return Text(f"{moment(bar.start, self.app.now)} to {about}{moment(bar.end, self.app.now)}")

    def title(self) -> Text:
        if (lane := self._table.selected) is None:
            return Text()
        when, now = self._table.time, self._table.scale.now
        away = f"in {rough(when - now)}" if when > now else f"{rough(now - when)} ago"
        time = "now" if when == now else f"{moment(when, now)} ({away})"
        return joined((plain(lane.name, "bold"), lane.state and node_state(lane.state), time))

    def footnote(self) -> Text:
        if (window := self._table.window) is None:
            return Text()
        if self.app.lacks(Fits):
            return Text(f"Starts are Slurm's estimates; {lanes.ESTIMATE} is our inference", "muted")
        several = self.app.summary is not None and len(self.app.summary.partitions) > 1
        rooms = [(0, _room(gap, several)) for gap in window.gaps]
        fitting = what_fits(rooms, self.size.width - 16, " · ") or "nothing; a new job would wait"
        return Text.assemble(("Fits now: ", "bold accent"), fitting)

    def lines(self, width: int) -> Sequence[Text]:
        if (lane := self._table.selected) is None:
            return []
        if (window := self._table.window) and self._table.time < (window.past_since or 0):
            left_out = Text("So many jobs have ended since that these are left out.", "muted")
            return wrap(left_out, width)
        here = self._table.bars_here()
        lines = [self._fullness(lane.band)] if lane.band else []
        lines += self._closures(lane)
        if not (lines or here):
            lines = wrap(self._gap(lane), width)
        bars = self._listed(lane, here)
        for bar, line in zip(bars, self._grid.lay_out(bars, width - 2)[1], strict=True):
            mark = ("▸ ", "accent") if bar == self.bar else ("  " if bar in here else "→ ", "muted")
            lines.append(Text.assemble(mark, line))
            if bar == self.bar and self.why:
                told = wrap(plain(self.why.text, "muted"), width - 2)
                lines += [Text.assemble("  ", part) for part in told]
        return lines

    def _listed(self, lane: Lane, here: Sequence[Bar]) -> list[Bar]:
        """The chosen one, the others under the cursor, and then those that follow in the lane."""
        first, when = here.index(self.bar) if self.bar in here else 0, self._table.time
        later = (bar for bar in lane.bars if bar.start > when and bar not in here)
        # Little more than is in view is laid out, since a partition has hundreds.
        most = self.first_line + self.inner.height + 3
        return list(islice(chain(here[first:], here[:first], later), most))

    def _fullness(self, band: Band) -> Text:
        parts = stack(band, self._table.time)
        free = max(0, round(band.capacity * (1 - sum(parts.values()))))
        held = (_key(look) + Text(f" {part:.0%}") for look, part in parts.items())
        return joined((Text(f"  {free:,} of {plural(band.capacity, band.unit)} unused"), *held))

    def _closures(self, lane: Lane) -> Iterator[Text]:
        closed = lanes.closed_cells(lane.closures, self._table.scale)
        if closure := closed[self._table.cell]:
            words = (_key(lanes.look_of(closure)), plain(closure.name, "bold"), self._when(closure))
            yield Text("  ") + joined(words)

    def _gap(self, lane: Lane) -> Text:
        when, now = self._table.time, self._table.scale.now
        taken: list[Bar | Closure] = [*lane.bars, *lane.closures]
        start = max((each.end for each in taken if each.end <= when), default=None)
        end = min((each.start for each in taken if each.start > when), default=None)
        if when < now:
            known = "that we know of " if self.app.summary and self.app.summary.source else ""
            return Text(f"Nothing {known}ran here at this time.", "muted")
        if lane.state not in SERVING:
            return Text("Nothing is planned here, since the node takes no jobs.", "muted")
        if self.app.lacks(Fits):  # It plans for only some of its queue, and may hide jobs.
            return Text("Slurm shows no job here at this time.", "muted")
        if start is None and self._table.reach[0] < 0:  # It began before what has been read.
            until = f" until {moment(end, now)}." if end else " for all of this time."
            return Text.assemble(("Free", "bold good"), until)
        start = max(now, start or now)
        since = "now" if start == now else moment(start, now)
        if end is None:
            return Text.assemble(("Free", "bold good"), f" from {since} to the end of the view.")
        return Text.assemble(
            (f"Free for {rough(end - start)}", "bold good"),
            f", from {since} to {moment(end, now)}. A shorter job can be backfilled here.",
        )
