"""The line on which each table, key and list item of a TOML text stands, which tomllib forgets."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator

Place = tuple[str | int, ...]
"""The way to a value: ("nodes", 2, "cpus")."""

_TOKEN = re.compile(
    r'''
      (?P<blank> \s+ | \#[^\n]* )
    | """ (?: \\. | [^\\] )*? "{3,5}
    | '{3} .*? '{3,5}
    | " (?: \\. | [^\\"] )* "
    | ' [^']* '
    | \d{4}-\d\d-\d\d [ ] \d\d: [^\s\#,\]}]*  # The one bare value with a space in it.
    | [][{}=,]
    | [^][{}=,\s\#"']+
    ''',
    re.VERBOSE | re.DOTALL,
)


def find_lines(text: str) -> dict[Place, int]:
    """`text` must be valid TOML. Lines count from 1."""
    scanner = _Scanner(text)
    scanner.document()
    return scanner.lines


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    line = 1
    for match in _TOKEN.finditer(text):
        if match["blank"] is None:
            yield match[0], line
        line += match[0].count("\n")


class _Scanner:
    def __init__(self, text: str) -> None:
        self.lines: dict[Place, int] = {}
        self._latest: dict[Place, int] = {}  # The index of the last table of each [[list]].
        self._tokens = _tokens(text)
        self._token, self._line = next(self._tokens, ("", 1))

    def document(self) -> None:
        table: Place = ()
        while self._token:
            if self._skip("["):
                table = self._header()
            else:
                self._pair(table)

    def _header(self) -> Place:
        in_list = self._skip("[")
        *parents, last = self._key()
        place: Place = ()
        for part in parents:
            place = self._note((*place, part))
            if place in self._latest:
                place = (*place, self._latest[place])
        place = self._note((*place, last))
        if in_list:
            self._latest[place] = self._latest.get(place, -1) + 1
            place = self._note((*place, self._latest[place]))
            self._skip("]")
        self._skip("]")
        return place

    def _pair(self, place: Place) -> None:
        for part in self._key():
            place = self._note((*place, part))
        self._skip("=")
        self._value(place)

    def _value(self, place: Place) -> None:
        if self._skip("["):
            index = 0
            while not self._skip("]"):
                self._value(self._note((*place, index)))
                self._skip(",")
                index += 1
        elif self._skip("{"):
            while not self._skip("}"):
                self._pair(place)
                self._skip(",")
        else:
            self._take()

    def _key(self) -> list[str]:
        written = ""
        while self._token not in ("=", "]"):
            written += self._take()
        # tomllib knows the rules for dots, quotes and escapes.
        parts, nested = [], tomllib.loads(f"{written} = {{}}")
        while nested:
            ((part, nested),) = nested.items()
            parts.append(part)
        return parts

    def _note(self, place: Place) -> Place:
        self.lines.setdefault(place, self._line)
        return place

    def _take(self) -> str:
        taken = self._token
        self._token, self._line = next(self._tokens, ("", self._line))
        return taken

    def _skip(self, token: str) -> bool:
        return self._token == token and bool(self._take())
