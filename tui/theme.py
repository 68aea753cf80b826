"""Themes, read from TOML. Code names a colour by its meaning, as in "bold warn on surface"."""

from __future__ import annotations

import copy
import math
import re
import tomllib
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

from rich.color import Color as RichColor
from rich.style import Style
from rich.terminal_theme import TerminalTheme
from textual.color import Color, Gradient, rgb_to_lab
from textual.theme import Theme as TextualTheme

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.home import Home
from quarterdeck.engine.api.text import decode_saved, listed

COLOURS = (
    *("background", "surface", "selection", "border", "text", "muted"),
    *("accent", "good", "warn", "bad", "info", "special"),
)
HEAT_STEPS = 10
_FADES = {"soft": 0.26, "faint": 0.52, "fainter": 0.59, "faintest": 0.66, "tint": 0.8}


class Theme:
    """The file's colours, faded ones such as `good.tint`, and `heat0` (good) to `heat9` (bad)."""

    def __init__(self, name: str, dark: bool, colours: dict[str, Color]) -> None:
        self.name, self.dark = name, dark
        self._colours = dict(colours)
        for key, colour in colours.items():
            for suffix, fade in _FADES.items():
                self._colours[f"{key}.{suffix}"] = colour.blend(colours["background"], fade)
        heat = Gradient.from_colors(colours["good"], colours["warn"], colours["bad"])
        for step in range(HEAT_STEPS):
            self._colours[f"heat{step}"] = heat.get_color(step / (HEAT_STEPS - 1))
        self._hex = {key: colour.hex6 for key, colour in self._colours.items()}

    def in_256_colours(self) -> Theme:
        """For a terminal with no more, as over ssh. Left to Rich, dark shades turn garish."""
        palette = [Color(*RichColor.from_ansi(n).get_truecolor()) for n in range(16, 256)]
        places = {colour: rgb_to_lab(colour) for colour in palette}
        reduced = copy.copy(self)
        reduced._colours = {}
        for name, colour in self._colours.items():
            wanted = rgb_to_lab(colour)
            reduced._colours[name] = min(places, key=lambda c: math.dist(places[c], wanted))
        reduced._hex = {name: colour.hex6 for name, colour in reduced._colours.items()}
        return reduced

    def style(self, style: str | Style) -> Style:
        if isinstance(style, Style):
            return style
        return Style.parse(" ".join(self._hex.get(word, word) for word in style.split()))

    def for_textual(self) -> TextualTheme:
        colour = self._hex
        return TextualTheme(
            name=self.name,
            dark=self.dark,
            primary=colour["accent"],
            foreground=colour["text"],
            background=colour["background"],
            surface=colour["surface"],
            panel=colour["surface"],
            success=colour["good"],
            warning=colour["warn"],
            error=colour["bad"],
            variables={
                "text-muted": colour["muted"],
                "text-disabled": colour["muted.soft"],
                "selection": colour["selection"],
                "scrollbar": colour["muted"],
                "scrollbar-background": colour["surface"],
            },
        )

    def for_logs(self) -> TerminalTheme:
        """The eight ANSI colours, so that a job's own colours suit the background."""
        black, white = ("border", "text") if self.dark else ("text", "muted")
        names = (black, "bad", "good", "warn", "accent", "special", "info", white)
        rgb = {key: colour.rgb for key, colour in self._colours.items()}
        normal = [rgb[name] for name in names]
        return TerminalTheme(rgb["background"], rgb["text"], normal, [rgb["muted"], *normal[1:]])


def load_themes(home: Home) -> list[Theme]:
    """Ours, dark first, then the user's. One of theirs replaces ours of the same name."""
    found: dict[str, Traversable] = {}
    for folder in (files("quarterdeck.themes"), Path(home.config_dir, "themes")):
        if folder.is_dir():
            for file in sorted(folder.iterdir(), key=lambda file: file.name):
                if file.name.lower().endswith(".toml") and not file.name.startswith("."):
                    found[file.name.lower()] = file
    return [read_theme(file) for file in found.values()]


def read_theme(file: Traversable) -> Theme:
    try:
        table = tomllib.loads(decode_saved(file.read_bytes()))
    except OSError as error:
        raise InvalidError(f"{file}: {error.strerror}", "mend it or remove it") from None
    except tomllib.TOMLDecodeError as error:
        raise InvalidError(f"{file}: {error}", "mend it or remove it") from None
    dark, colours = table.get("dark"), table.get("colours")
    if not isinstance(dark, bool):
        raise InvalidError(f"{file}: it must say if it is dark", "start it with `dark = true`")
    if not isinstance(colours, dict):
        raise InvalidError(f"{file}: there is no [colours] table", "start from a copy of dark.toml")
    if unknown := [name for name in colours if name not in COLOURS]:
        raise InvalidError(f"{file}: no colour is named {unknown[0]}", f"use {', '.join(COLOURS)}")
    if missing := [name for name in COLOURS if name not in colours]:
        raise InvalidError(f"{file}: [colours] lacks {listed(missing)}", "add each of them")
    for name, value in colours.items():
        if not (isinstance(value, str) and re.fullmatch("#[0-9a-fA-F]{6}", value)):
            raise InvalidError(f"{file}: {name} is {value!r}", 'write a colour as "#rrggbb"')
    name = re.sub(
        "[^a-z0-9]", "-", file.name.lower().removesuffix(".toml")
    )  # It names a CSS class.
    return Theme(name, dark, {key: Color.parse(value) for key, value in colours.items()})
