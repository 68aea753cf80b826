"""A report as CSV, JSON or Parquet. Each has the same columns."""

from __future__ import annotations

import io
import json
from typing import BinaryIO

import pandas as pd
import pyarrow
from pyarrow import csv

from quarterdeck.engine.reports.report import Report

_DECIMALS = 6
_FORMULA = r"^(?=[=+\-@\t\r\n]|\s+[=+\-@])"


def exported(report: Report, form: str) -> bytes:
    """`form` is one of `files.FORMATS`."""
    content = io.BytesIO()
    if form == "json":
        write_json(report, content)
    else:
        (write_csv if form == "csv" else write_parquet)(report.table, content)
    return content.getvalue()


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
