"""One line of typed text."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar

from rich.highlighter import Highlighter
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widgets import Input

from quarterdeck.engine.api.text import visible

_MOST_CHARS = 16384


class _Visible(Highlighter):
    def highlight(self, text: Text) -> None:
        text.plain = visible(text.plain)


class Field(Input, inherit_bindings=False):
    # With priority, an editing key acts at once, in step with the characters around it.
    BINDINGS: ClassVar[list[BindingType]] = [
        replace(binding, priority=True) for binding in Binding.make_bindings(Input.BINDINGS)
    ]

    def __init__(self, value: str = "", placeholder: str = "", *, id: str | None = None) -> None:
        super().__init__(value, placeholder, _Visible(), id=id, compact=True, select_on_focus=False)
        self.cursor_blink = False

    def insert_typed(self, text: str) -> None:
        if len(self.value) + len(text) > _MOST_CHARS:
            self.notify(f"A field holds {_MOST_CHARS:,} characters; use a script", severity="error")
        else:
            self.replace(text, *self.selection)

    def paste(self, text: str) -> None:
        """Several lines are kept, and shown with ␊ between them, where Input keeps the first."""
        self.insert_typed("\n".join(text.strip("\r\n").splitlines()))
