"""Run benchmarks one at a time, beside their peers, and write docs/performance.md."""

from __future__ import annotations

import argparse
import ast
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.harness import page
from benchmarks.harness.catalog import CATALOG, GROUPS, Benchmark
from benchmarks.harness.child import Order
from benchmarks.harness.figures import Figure
from benchmarks.harness.runner import run
from benchmarks.harness.setting import ROOT, Setting

PYTHON_PEERS = ("hyperqueue==0.27.0", "distributed")


def parser() -> argparse.ArgumentParser:
    lines = ["benchmarks, with their group and their minutes on two cores:"]
    lines += [
        f"  {each.name:12} {each.group:10}{each.minutes:4g}  {each.description()[0]}"
        for each in CATALOG
    ]
    lines += ["", "It exits with 1 if one did not run to its end. A missed target is a result."]
    made = argparse.ArgumentParser(
        "scripts/bench",
        description=__doc__,
        epilog="\n".join(lines),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = made.add_argument
    add("names", nargs="*", metavar="NAME", help="a benchmark or a group; by default, all")
    add("--quick", action="store_true", help="at small sizes, to show that they work; no writing")
    add("--no-write", action="store_true", help="only print the figures")
    add(
        "--set",
        action="append",
        default=[],
        type=change,
        metavar="SIZE=VALUE",
        help="change a field of the benchmark's Sizes; no writing",
    )
    for name, default, what in (
        ("traces", None, "a folder with the KTH, CTC and NASA traces, in SWF"),
        ("reference", None, "another simulator: a Python script, TRACE --policy P [--starts]"),
        ("peers", str(ROOT / ".venv-peers"), "the Python peers' environment, made if missing"),
    ):
        variable = f"BENCH_{name.upper()}"
        default, what = os.environ.get(variable) or default, f"{what}; or set {variable}"
        add(f"--{name}", type=os.path.abspath, default=default, metavar="PATH", help=what)
    return made


def change(words: str) -> tuple[str, Any]:
    name, _, value = words.partition("=")
    try:
        return name, ast.literal_eval(value)
    except SyntaxError:
        raise ValueError(words) from None


def install_peers(folder: str) -> None:
    """If that fails, their rows say that they are missing."""
    if Path(folder).exists():
        return
    print(f"Installing the peers into {folder}; this happens once.", flush=True)
    python = (sys.executable, "-m")
    variables = {**os.environ, "PYTHONPATH": ""}  # Or pip takes this project for an installed one.
    for command in (
        (*python, "venv", "--without-pip", folder),
        (*python, "pip", "--python", f"{folder}/bin/python", "install", "--quiet", *PYTHON_PEERS),
    ):
        if subprocess.run(command, env=variables).returncode:
            shutil.rmtree(folder, ignore_errors=True)
            return


def show(figure: Figure) -> None:
    print("  " + " | ".join(filter(None, page.cells(figure))), flush=True)


def chosen(names: list[str]) -> list[Benchmark]:
    """In the order in which they are named."""
    named = [each for name in names for each in CATALOG if name in (each.name, each.group)]
    return list(dict.fromkeys(named or CATALOG))


def main() -> int:
    arguments = parser()
    asked = arguments.parse_args()
    if unknown := {*asked.names} - {*GROUPS, *(each.name for each in CATALOG)}:
        arguments.error(f"there is no benchmark {min(unknown)}; --help lists them")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    benchmarks, troubled = chosen(asked.names), []
    if any(each.has_python_peers for each in benchmarks):
        install_peers(asked.peers)
    setting = Setting("", asked.peers, asked.traces, asked.reference)
    for benchmark in benchmarks:
        print(f"{benchmark.name}: {benchmark.description()[0]}", flush=True)
        result = run(benchmark, Order(benchmark.name, setting, asked.quick, dict(asked.set)), show)
        print(f"  {result.trouble or 'Done'} ({result.took_s} s)", flush=True)
        if result.trouble:
            troubled.append(benchmark.name)
        if not (asked.quick or asked.no_write or asked.set):
            page.keep(benchmark.name, result)
    if troubled:
        print(f"These did not run to their end: {' '.join(troubled)}", file=sys.stderr)
    return int(bool(troubled))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
