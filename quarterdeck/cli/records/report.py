"""`qdeck report`."""

from __future__ import annotations

import shutil
import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from quarterdeck.cli import exits
from quarterdeck.cli.connection import connect
from quarterdeck.cli.output import complain, print_json, print_table, say
from quarterdeck.cli.parser import add_examples, add_json, offer
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.reports import (
    DEFAULT_PERIOD,
    GROUPINGS,
    Question,
    Subject,
    chosen,
    names_in,
)
from quarterdeck.engine.api.text import listed
from quarterdeck.engine.reports import files

if TYPE_CHECKING:
    from quarterdeck.engine.reports.report import Report

CAPACITY = "capacity"
_REPORTS = (*Subject, CAPACITY)
_NOT_FOR_CAPACITY = ("by", "user", "account", "prices", "plot", "csv", "output")
_TABLE_ROWS = 1000
_PLOT_COLUMNS = 110


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    subject = add("subject", metavar="REPORT", nargs="?", default="use", help=", ".join(_REPORTS))
    offer(subject, _REPORTS)
    by = add("--by", metavar="KEYS", action="append", help=f"one or more of {', '.join(GROUPINGS)}")
    offer(by, GROUPINGS)
    add("--period", help=f"such as last-month, 2026-03, 2026-Q1 or all (default: {DEFAULT_PERIOD})")
    add("--since", metavar="WHEN", help="from the start of this period, or from this time")
    add("--until", metavar="WHEN", help="through the end of this period, or up to this time")
    add("-u", "--user", metavar="USERS", action="append", help="only these users")
    add(
        "-A",
        "--account",
        metavar="ACCOUNTS",
        action="append",
        help="these accounts and those below",
    )
    add("-p", "--partition", metavar="PARTITIONS", action="append", help="only these partitions")
    add("--time-zone", metavar="ZONE", help="such as Europe/Berlin (default: the site's)")
    add("--prices", metavar="FILE", help="for chargeback: use the [prices] table of this file")
    add("--more", metavar="PERCENT", help="for capacity: how much to add (default: 25%%)")
    add("--plot", action="store_true", help="plot the leading figure")
    add("--csv", action="store_true", help="print CSV")
    add_json(parser)
    add("-o", "--output", metavar="FILE", help="write a .csv, .json or .parquet file")
    add_examples(
        parser,
        "use --by user",
        "waits --by partition,week --period 2026-Q1 --plot",
        "chargeback --period last-month --by account,user -o bill.csv",
        "capacity --more 50%",
        notes="With `qdeck --slurm report`, they are made from sacct.",
    )


def run(args: Namespace) -> int:
    subject = chosen(args.subject, _REPORTS, "report")
    for option, only in (("more", CAPACITY), ("prices", Subject.CHARGEBACK)):
        if getattr(args, option) and subject != only:
            raise InvalidError(f"--{option} is for the {only} report", "leave it out")
    form = _form(args)
    question = Question(
        Subject.USE if subject == CAPACITY else Subject(subject),
        by=names_in(args.by),
        period=args.period,
        since=args.since,
        until=args.until,
        users=names_in(args.user),
        accounts=names_in(args.account),
        partitions=names_in(args.partition),
        time_zone=args.time_zone,
    )
    if subject == CAPACITY:
        return _capacity(args, question)

    from quarterdeck.engine.config.price_list import read_price_list
    from quarterdeck.engine.reports.report import make_report

    if prices := read_price_list(args.prices) if args.prices else None:
        question = question._replace(time_zone=question.time_zone or prices.time_zone)
    report = make_report(connect(), question, prices)
    if form in files.FORMATS:
        _export(report, form, args.output)
    else:
        _print(report, as_plot=form == "plot")
    sys.stdout.flush()
    for note in report.notes:
        complain(f"note: {note}")
    return exits.OK


def _capacity(args: Namespace, question: Question) -> int:
    from quarterdeck.engine.sim.replay import capacity

    if option := next((name for name in _NOT_FOR_CAPACITY if getattr(args, name)), None):
        raise InvalidError(f"the capacity report has no --{option}", "leave it out")
    report = capacity.capacity_report(connect(), question, args.more or "25%")
    for note in report.notes:
        complain(f"note: {note}")
    if args.json:
        print_json(report.for_json())
        return exits.OK
    say(f"Capacity, {report.scope}")
    print_table(capacity.PRESSURE_HEADER, report.pressure_lines(), right_from=1)
    print()
    say(report.trial_heading)
    print_table(capacity.TRIAL_HEADER, report.trial_lines(), right_from=1)
    print()
    say(report.verdict)
    return exits.OK


def _form(args: Namespace) -> str:
    """It checks the place to write to as well, before a report is worked out for nothing."""
    forms, path = {form for form in ("plot", "csv", "json") if getattr(args, form)}, args.output
    if path:
        files.check_place(path)
        forms.add(files.format_of(path, "csv" if args.csv else "json" if args.json else None))
    if len(forms) > 1:
        raise InvalidError(f"a report has one form, not {listed(sorted(forms))}", "ask for one")
    return forms.pop() if forms else "table"


def _print(report: Report, as_plot: bool) -> None:
    from quarterdeck.engine.reports import wording

    say(f"{wording.heading(report)}, {report.scope}")
    if report.table.empty:
        say("No job ran then.")
    elif as_plot:
        _print_plot(report)
    else:
        rows = [*wording.lines(report, _TABLE_ROWS), wording.total_line(report)]
        print_table(wording.header(report), rows, right_from=len(report.by))
        if (hidden := len(report.table) - _TABLE_ROWS) > 0:
            complain(f"note: the total includes {hidden:,} more rows, which --csv prints")


def _print_plot(report: Report) -> None:
    from rich.console import Console
    from rich.text import Text

    from quarterdeck.engine.reports.plots import plot

    drawn = plot(report, min(shutil.get_terminal_size().columns, _PLOT_COLUMNS))
    Console().print(Text.from_ansi(drawn or "There are no readings to plot."), soft_wrap=True)


def _export(report: Report, form: str, path: str | None) -> None:
    from quarterdeck.engine.reports.exports import exported

    if path is None:
        sys.stdout.buffer.write(exported(report, form))
    else:
        files.save(path, exported(report, form))
