"""A job's raw output as lines that are safe to show. Of its escape codes, only colours count."""

from __future__ import annotations

import codecs
import re
from collections import deque

from rich.ansi import AnsiDecoder
from rich.style import Style
from rich.text import Text

from quarterdeck.engine.api.text import visible

MOST_LINES = 10_000
LINE_CHARS = 1000
"""A longer line is broken into several."""
_OPEN_CHARS = 8 * LINE_CHARS

_COLOUR = re.compile(r"(\x1b\[[0-9;]{0,64}m)")
_OTHER_ESCAPE = re.compile(
    r"""\x1b (?! \[[0-9;]{0,64}m ) (?:
        \[ [0-?]* [ -/]* [@-~]                     # cursor, erase, modes
      | [\]PX^_] [^\x07\x1b]* (?: \x07 | \x1b\\ )  # titles, links, the clipboard
      | [ -/]* [0-Z\\`-~]                          # character sets, reset
    ) | [\x07\x08]""",
    re.VERBOSE,
)
_UNFINISHED_ESCAPE = re.compile(r"\x1b(\[[0-?]*)?\Z")


class Scrollback:
    def __init__(self) -> None:
        self._lines: deque[Text] = deque(maxlen=MOST_LINES)
        self._characters = codecs.getincrementaldecoder("utf-8")("replace")
        self._style = Style.null()
        self._open = ""
        """The last line, which has no newline yet."""

    def feed(self, data: bytes) -> None:
        *whole, self._open = (self._open + self._characters.decode(data)).split("\n")
        for line in whole[-MOST_LINES:]:
            self._keep(line)
        if len(self._open) > _OPEN_CHARS:
            # Of a progress bar, only the last two frames can still matter.
            frames = self._open.rsplit("\r", 2)
            if len(frames) == 3:
                self._style = _paint(frames[0], self._style)[1]
                self._open = "\r".join(frames[1:])
        if len(self._open) > _OPEN_CHARS:
            self._keep(self._open)
            self._open = ""

    def lines(self) -> list[Text]:
        last = _paint(_UNFINISHED_ESCAPE.sub("", self._open), self._style)[0]
        return [*self._lines, *(_broken(last) if last else ())]

    def _keep(self, line: str) -> None:
        text, self._style = _paint(line, self._style)
        self._lines.extend(_broken(text))


def _broken(text: Text) -> list[Text]:
    if len(text) <= LINE_CHARS:
        return [text]
    return list(text.divide(range(LINE_CHARS, len(text), LINE_CHARS)))


def _paint(line: str, style: Style) -> tuple[Text, Style]:
    """What a line shows, and the style that it leaves for the next."""
    if line.isprintable():
        return Text.assemble((line, style)), style
    colours = AnsiDecoder()
    colours.style = style
    shown = Text()
    # A carriage return starts the line again, as a progress bar means it to.
    for frame in _OTHER_ESCAPE.sub("", line).split("\r"):
        text = Text()
        for index, piece in enumerate(_COLOUR.split(frame)):
            if index % 2:
                colours.decode_line(piece)
            else:
                text.append("\t".join(map(visible, piece.split("\t"))), colours.style)
        shown = text or shown
    shown.expand_tabs(8)
    return shown, colours.style
