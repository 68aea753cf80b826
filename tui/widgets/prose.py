"""A few lines of text, as tall as they need to be."""

from __future__ import annotations

from rich.text import Text
from textual.geometry import Size

from quarterdeck.tui.widgets.canvas import Canvas, wrap


class Prose(Canvas):
    def __init__(self, *lines: Text, id: str | None = None) -> None:
        super().__init__(id=id)
        self._lines = lines

    def show(self, *lines: Text) -> None:
        self._lines = lines
        self.redraw()
        self.refresh(layout=True)

    def draw(self, width: int, height: int) -> list[Text]:
        return [part for line in self._lines for part in wrap(line, width)]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.draw(width, 0))
