"""A list whose rows are nodes or parts of them, and what an admin can do to those."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from rich.text import Text

from quarterdeck.engine.api.nodes import NodeCommand, Problem, Resume
from quarterdeck.engine.api.request import Outcome
from quarterdeck.engine.api.text import plural
from quarterdeck.tui.cells import plain
from quarterdeck.tui.places import Listed
from quarterdeck.tui.screens.dialogs import Confirm
from quarterdeck.tui.views.view import ListView

Row = TypeVar("Row")

NODE_FILTER_HINT = "part of a name, or state:idle partition:NAME gpu:MODEL temp>80"
NO_NODES = [
    "This cluster has no nodes.",
    "Run `qdeck init HOST…` to add some, or see `qdeck pool`.",
]
_LOWEST_WITH_DETAILS = 16


class MachineView(ListView[Row]):
    """A row's key is a name that Drain and Resume take."""

    DEFAULT_CSS = """
    MachineView.low > .detail { display: none; }
    """
    OPENS: tuple[str, ...] = ("node_jobs",)

    def node_of(self, row: Row) -> str | None:
        raise NotImplementedError

    def is_closed(self, row: Row) -> bool:
        """Whether there may be a drain to end. One that is out of reach may be drained too."""
        raise NotImplementedError

    def problems_of(self, row: Row) -> Sequence[Problem]:
        return ()

    def jobs_of(self, row: Row) -> Sequence[str]:
        return ()

    def reserve_from(self) -> int | None:
        return None

    @property
    def has_gpus(self) -> bool:
        return self.app.summary is None or bool(self.app.summary.gpus)

    def on_resize(self) -> None:
        self.set_class(self.size.height < _LOWEST_WITH_DETAILS, "low")

    @property
    def _node(self) -> str | None:
        row = self.table.selected
        return None if row is None else self.node_of(row)

    def _take_node(self) -> str:
        assert self._node is not None
        self.table.take()
        return self._node

    def _take_targets(self) -> list[str]:
        self.table.take()
        return self.table.targets

    def can_drain(self) -> bool:
        return self._node is not None

    can_node_jobs = can_node_shell = can_reserve_nodes = can_drain

    def can_resume(self) -> bool:
        row = self.table.selected
        return self.can_drain() and bool(self.table.marked or (row and self.is_closed(row)))

    def do_node_jobs(self) -> None:
        self.app.go(Listed("queue", f"node:{self._take_node()}"))

    def _called(self, names: Sequence[str]) -> str:
        return names[0] if len(names) == 1 else plural(len(names), self.table.NOUN)

    async def do_drain(self) -> None:
        from quarterdeck.tui.screens.drain import DrainForm

        names, row = self._take_targets(), self.table.selected
        jobs = self.jobs_of(row) if row and names == [self.table.key(row)] else ()
        title = f"Drain {self._called(names)}?"
        await self.app.push_screen(DrainForm(title, names, jobs, self.table.marks.clear))

    async def do_resume(self) -> None:
        names, row = self._take_targets(), self.table.selected
        problems = self.problems_of(row) if row and names == [self.table.key(row)] else ()
        failing = [each for each in problems if not (each.passing or each.overruled_by)]
        if not failing:
            self._send(Resume(tuple(names)))
            return
        lines = [plain(f"{each.check}: {each.message}", "bad") for each in failing[:5]]
        await self.app.push_screen(
            Confirm(
                f"Resume {names[0]} in spite of this?",
                [*lines, Text("Jobs will start on it again, and may fail.")],
                lambda _: self._send(Resume(tuple(names), force=True)),
            )
        )

    def _send(self, command: NodeCommand[Outcome]) -> None:
        self.table.marks.clear()
        self.app.command(command)

    async def do_node_shell(self) -> None:
        from quarterdeck.tui.shells import open_node_shell

        await open_node_shell(self.app, self._take_node())

    async def do_reserve_nodes(self) -> None:
        from quarterdeck.tui.screens.reservations import ReserveForm

        nodes = dict.fromkeys(name.partition(":")[0] for name in self._take_targets())
        await self.app.push_screen(ReserveForm(list(nodes), self.reserve_from()))
