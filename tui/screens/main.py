"""The screen that the console opens on: the header, the tabs, and one view at a time."""

from __future__ import annotations

from collections.abc import Iterator

from textual.widget import Widget

from quarterdeck.tui.screens.base import ConsoleScreen
from quarterdeck.tui.screens.help import Alerts, SheetScreen
from quarterdeck.tui.screens.shares import ShareSheet
from quarterdeck.tui.screens.submit import SubmitForm
from quarterdeck.tui.views.gpus import GpusView
from quarterdeck.tui.views.nodes import NodesView
from quarterdeck.tui.views.power import PowerView
from quarterdeck.tui.views.queue import QueueView
from quarterdeck.tui.views.timeline import TimelineView
from quarterdeck.tui.views.view import ListView, NodeListView, View
from quarterdeck.tui.widgets.bars import Header, Tabs


class MainScreen(ConsoleScreen):
    def __init__(self) -> None:
        super().__init__()
        self.queue = QueueView()
        self.views: dict[str, View] = {
            "queue": self.queue,
            "nodes": NodesView(),
            "gpus": GpusView(),
            "timeline": TimelineView(),
            "power": PowerView(),
        }
        self._header = Header()
        self._tabs = Tabs({name: view.TITLE for name, view in self.views.items()})
        self._draft: dict[str, str] = {}

    @property
    def view(self) -> View:
        return self.views[self._tabs.current]

    def content(self) -> Iterator[Widget]:
        yield self._header
        yield self._tabs
        yield self.banner
        for view in self.views.values():
            view.display = view is self.view
            yield view

    def parts(self) -> list[object]:
        if isinstance(self.view, ListView) and self.view.filter_bar.display:
            return [self.view.filter_bar]
        return [*self.view.parts(), self, self.app]

    async def settle(self) -> None:
        await self.view.settle()

    def poll(self) -> None:
        self._header.redraw()
        self._tabs.redraw()
        self.view.poll()

    def on_table_changed(self) -> None:
        self.app.show_offers()

    def open_view(self, name: str) -> None:
        self._tabs.current = name
        for view in self.views.values():
            view.display = view is self.view
        self.poll()

    def do_queue(self) -> None:
        self.open_view("queue")

    def do_nodes(self) -> None:
        self.open_view("nodes")

    def do_gpus(self) -> None:
        self.open_view("gpus")

    def do_timeline(self) -> None:
        self.open_view("timeline")

    def do_power(self) -> None:
        self.open_view("power")

    def on_node_list_view_jobs_wanted(self, message: NodeListView.JobsWanted) -> None:
        self.queue.show_jobs(f"node:{message.node}")
        self.do_queue()

    async def do_submit(self) -> None:
        await self.app.push_screen(SubmitForm(self._draft, self._show_new_job))

    def _show_new_job(self, job: str) -> None:
        self.queue.show_new_job(job)
        self.do_queue()

    async def do_shares(self) -> None:
        await self.app.push_screen(SheetScreen(ShareSheet()))

    async def do_alerts(self) -> None:
        await self.app.push_screen(SheetScreen(Alerts()))
