"""A table's columns, and fitting them to a width."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from rich.text import Text

from quarterdeck.tui.cells import fit

Row = TypeVar("Row")
_GAP, _WIDEST_GAP = 2, 7


@dataclass(frozen=True)
class Column(Generic[Row]):
    title: str
    cell: Callable[[Row], Text]
    least: int = 24
    """It is never cut to less than this; it is left out instead."""
    most: int = 24
    rank: int = 0
    """The highest is the first to be left out."""
    right: bool = False
    extra: bool = False
    """It is left out before any other column is cut at all."""


class Grid(Generic[Row]):
    """Columns as wide as the widest cell that they have met, so that they don't jitter."""

    def __init__(self, columns: Sequence[Column[Row]]) -> None:
        self._wanted = {column: len(column.title) for column in columns}
        self._widths: dict[Column[Row], int] = {}
        self._gap = _GAP

    def lay_out(self, rows: Iterable[Row], width: int) -> tuple[Text, list[Text]]:
        """The heading, and a line for each row."""
        cells = [{column: column.cell(row) for column in self._wanted} for row in rows]
        for column, wanted in self._wanted.items():
            widest = max((row[column].cell_len for row in cells), default=0)
            self._wanted[column] = max(wanted, min(widest, column.most))
        self._share(width)
        heading = {column: Text(column.title, "bold muted") for column in self._wanted}
        return self._line(heading), [self._line(row) for row in cells]

    def _share(self, width: int) -> None:
        widths = dict(self._wanted)

        def spare() -> int:
            return width - sum(widths.values()) - _GAP * (len(widths) - 1)

        while spare() < 0 and (extras := [column for column in widths if column.extra]):
            del widths[max(extras, key=lambda column: column.rank)]
        widths = {column: min(wanted, column.least) for column, wanted in widths.items()}
        while spare() < 0 and len(widths) > 1:
            del widths[max(reversed(widths), key=lambda column: column.rank)]
        while short := [column for column in widths if widths[column] < self._wanted[column]]:
            if spare() <= 0:
                break
            widths[min(short, key=lambda column: widths[column] - column.least)] += 1
        self._widths = widths
        self._gap = min(_WIDEST_GAP, _GAP + max(0, spare()) // max(1, len(widths) - 1))

    def _line(self, cells: dict[Column[Row], Text]) -> Text:
        return Text(" " * self._gap).join(
            fit(cells[column], width, right=column.right) for column, width in self._widths.items()
        )
