"""Slurm's configuration files as lines of KEY=VALUE, and the account of what was left out."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.text import nearest, visible
from quarterdeck.engine.api.written import read_plain
from quarterdeck.engine.config.from_slurm.keys import meant
from quarterdeck.engine.slurm.quoting import quoted
from quarterdeck.wire.saved import decode_saved

FILE_BYTES = 16 << 20
MOST_FILES = 1000
_PAIR = re.compile(r'\s*([A-Za-z][\w.]*)\s*[+-]?=(?:\s*"([^"]*)"|\s+(?![\w.]+=)(\S+)|(\S*))')

T = TypeVar("T")
Table = dict[str, object]


@dataclass
class Line:
    """Whatever is not taken from it is reported as left out."""

    place: str
    values: dict[str, str]
    """By key in lower case."""
    spellings: dict[str, str]
    taken: set[str] = field(default_factory=set)

    @property
    def kind(self) -> str:
        return next(iter(self.values))

    def take(self, *keys: str) -> str | None:
        """The value of the first of these keys that has one."""
        self.taken.update(keys)
        return next((self.values[key] for key in keys if self.values.get(key)), None)

    def read(self, parse: Callable[[str], T], *keys: str) -> T | None:
        try:
            return None if (text := self.take(*keys)) is None else parse(text)
        except InvalidError as error:
            key = next(self.spellings[key] for key in keys if self.values.get(key))
            raise self.fault(f"{key}: {error.cause}", error.remedy) from None

    def fault(self, cause: str, remedy: str) -> InvalidError:
        return InvalidError(visible(f"{self.place}: {cause}"), remedy)

    def under(self, defaults: Line | None) -> Line:
        if defaults is None:
            return self
        values = {self.kind: "", **defaults.values, **self.values}
        return Line(self.place, values, defaults.spellings | self.spellings)


class Omissions:
    def __init__(self) -> None:
        self._places: dict[str, dict[str, None]] = {}

    def add(self, line: Line, what: str) -> None:
        self._places.setdefault(what, {})[line.place] = None

    def add_if_misspelt(self, line: Line, key: str, among: str) -> bool:
        if guess := meant(key, among):
            self.add(line, f"{line.spellings[key]} is not a known key; did you mean {guess}?")
        return bool(guess)

    def add_misspelt(self, lines: Iterable[Line], among: str) -> None:
        for line in lines:
            for key in line.values:
                self.add_if_misspelt(line, key, among)

    def add_untaken(self, line: Line, among: str, of: str = "") -> None:
        for key, value in line.values.items():
            if value and key not in line.taken and not self.add_if_misspelt(line, key, among):
                self.add(line, f"{line.spellings[key]}{of} has no counterpart")

    def sentences(self) -> tuple[str, ...]:
        """By file and line."""
        return tuple(
            visible(f"{first}{f' and {len(others):,} more' if others else ''}: {what}")
            for what, (first, *others) in sorted(self._places.items(), key=_first_place)
        )


def _first_place(omission: tuple[str, Iterable[str]]) -> tuple[str, int, str]:
    file, _, number = next(iter(omission[1])).partition(":")
    return file, len(number), number


def with_defaults(lines: list[Line], kind: str) -> list[Line]:
    """The lines of one kind, each with what the DEFAULT lines before it have set."""
    found, defaults = [], None
    for line in (line for line in lines if line.kind == kind):
        if line.values[kind].upper() == "DEFAULT":
            defaults = line.under(defaults)
        else:
            found.append(line.under(defaults))
    return found


class Reader:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._files = 0
        self._cluster = ""

    def read(self, path: str, within: tuple[str, ...] = ()) -> list[Line]:
        lines = []
        for number, text in _logical_lines(decode_saved(read_plain(path, FILE_BYTES))):
            place = f"{os.path.basename(path)}:{number}"
            if included := re.fullmatch(r'\s*include\s+"?(.+?)"?\s*', text, re.IGNORECASE):
                chain = (*within, os.path.realpath(path))
                for each in self._find(included[1], place, chain):
                    lines += self.read(each, chain)
            elif text.strip():
                lines.append(_parse(text.strip(), place))
                self._cluster = lines[-1].values.get("clustername", self._cluster)
        return lines

    def _find(self, name: str, place: str, chain: tuple[str, ...]) -> list[str]:
        """Files that were copied from the controller no longer lie at their absolute paths."""
        name = name.replace("%c", self._cluster).replace("\0", "")
        parts = name.split("/")
        tails = ("/".join(parts[at:]) for at in range(1, len(parts)) if name.startswith("/"))
        patterns = (os.path.join(glob.escape(self._folder), each) for each in (name, *tails))
        paths = next(filter(None, (sorted(glob.glob(each)) for each in patterns)), [])
        self._files += len(paths)
        if not paths and "*" not in name:
            cause, remedy = f"there is no file {quoted(name)}", f"copy it to {self._folder}"
        elif self._files > MOST_FILES or {*map(os.path.realpath, paths)} & {*chain}:
            cause, remedy = "the Include lines never end", "remove the one that leads back"
        else:
            return paths
        raise InvalidError(visible(f"{place}: {cause}"), visible(remedy))


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, and joined where they end in a backslash."""
    first, parts = 0, []
    for number, line in enumerate([*text.split("\n"), ""], start=1):
        line = re.split(r"(?<!\\)#", line, maxsplit=1)[0].replace("\\#", "#").rstrip()
        first = first or number
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            yield first, "".join(parts)
            first, parts = 0, []


def _parse(text: str, place: str) -> Line:
    line, at = Line(place, {}, {}), 0
    while at < len(text):
        if not (pair := _PAIR.match(text, at)):
            cause = f"{quoted(text[at:].strip())} is not KEY=VALUE"
            if nearest(text.split()[0], ["Include"]):
                raise line.fault(cause, "did you mean Include?")
            raise line.fault(cause, "give the file that Slurm reads, and not a template of it")
        key, at = pair[1].lower(), pair.end()
        line.values[key], line.spellings[key] = pair[2] or pair[3] or pair[4] or "", pair[1]
    return line
