"""A report as CSV, JSON or Parquet. Each has the same columns."""

from __future__ import annotations

import io
import json
import os
from typing import BinaryIO

import pandas as pd
import pyarrow
from pyarrow import csv

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.reports.report import Report

_DECIMALS = 6
_FORMULA = r"^(?=[=+\-@\t\r\n]|\s+[=+\-@])"


def check_place(path: str) -> None:
    """Raise unless `save` has a format and a place in it."""
    if "\0" in path:
        raise InvalidError("a file's name can't hold a null character", "take it out")
    if os.path.exists(path) and not os.path.isfile(path):
        raise InvalidError(f"{path} is not a file", "name one, such as report.csv")
    if _ending(path) not in (".csv", ".json", ".parquet"):
        cause = f"{os.path.basename(path) or path} names no format"
        raise InvalidError(cause, "end it in .csv, .json or .parquet")
    if not os.path.isdir(folder := os.path.dirname(path) or os.curdir):
        raise InvalidError(f"there is no folder {folder}", "make it, or write elsewhere")


def save(report: Report, path: str, *, replace: bool) -> None:
    """In the format that the name ends in."""
    check_place(path)
    content = io.BytesIO()
    if (ending := _ending(path)) == ".json":
        write_json(report, content)
    else:
        (write_csv if ending == ".csv" else write_parquet)(report.table, content)
    try:
        with open(path, "wb" if replace else "xb") as file:
            file.write(content.getbuffer())
    except OSError as error:
        raise InvalidError(f"can't write {path}: {error.strerror}", "write elsewhere") from None


def _ending(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def write_csv(table: pd.DataFrame, file: BinaryIO) -> None:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe comes first.

    All text is quoted, since some locales would otherwise start a new cell at a semicolon.
    """
    texts = {
        name: table[name].astype("str").str.replace(_FORMULA, "'", regex=True)
        for name in table.select_dtypes(object)
    }
    safe = table.round(_DECIMALS).assign(**texts)
    csv.write_csv(pyarrow.Table.from_pandas(safe, preserve_index=False), file)


def write_parquet(table: pd.DataFrame, file: BinaryIO) -> None:
    table.to_parquet(file, index=False)


def write_json(report: Report, file: BinaryIO) -> None:
    scope, table = report.scope, report.table
    if "job" in report.by:
        table = table.astype({"job": str})  # As in every other listing.
    total = pd.DataFrame([report.total]).astype(table.dtypes[len(report.by) :])
    about = {
        "report": report.subject.value,
        **scope.for_json(),
        "currency": scope.head.currency or None,
        "by": report.by,
        "notes": report.notes,
        "total": json.loads(_records(total))[0],
    }
    file.write(f'{json.dumps(about)[:-1]}, "rows": {_records(table)}}}\n'.encode())


def _records(table: pd.DataFrame) -> str:
    return str(table.to_json(orient="records", double_precision=_DECIMALS))
