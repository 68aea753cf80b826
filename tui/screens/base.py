"""What every screen has: parts that handle actions, and a footer that shows them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

from textual import events
from textual.screen import Screen
from textual.widget import Widget

from quarterdeck.tui.shell import Shell
from quarterdeck.tui.widgets.bars import Banner, Footer


class ConsoleScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS: ClassVar[str | None] = ""
    VERTICAL_BREAKPOINTS = [(0, "tiny"), (20, "roomy")]  # noqa: RUF012
    app: Shell

    def __init__(self) -> None:
        super().__init__()
        self.banner, self.footer = Banner(), Footer()

    def content(self) -> Iterator[Widget]:
        raise NotImplementedError

    def compose(self) -> Iterator[Widget]:
        yield from self.content()
        yield self.footer

    def parts(self) -> list[object]:
        return [self]

    def poll(self) -> None:
        """The cluster may have changed."""


class Overlay(ConsoleScreen):
    """A screen over the main one."""

    def do_close(self) -> None:
        self.app.pop_screen()

    def on_click(self, event: events.Click) -> None:
        if event.widget is self and self.is_active:
            self.do_close()
