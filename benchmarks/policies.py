"""Each policy's waits as ratios to EASY's, from the production scheduler, on SWF traces.

A schedule is chaotic: one job that starts a second later changes thousands. So a claim about a
policy should hold at other loads too, which --load makes by bringing arrivals closer together.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

from quarterdeck.engine.core.cluster import Backfill
from quarterdeck.engine.sim.replay.measures import Summary
from quarterdeck.engine.sim.replay.run import replay
from quarterdeck.engine.sim.replay.swf import read_swf
from quarterdeck.engine.sim.replay.trace_file import TraceFile

FIGURES = ("mean_bounded_slowdown", "mean_wait_s", "p99_wait_s", "max_wait_s")


def at_load(file: TraceFile, load: float) -> TraceFile:
    lines = []
    for line in file.lines:
        words = line.split()
        if words and not words[0].startswith(";"):
            line = " ".join([words[0], str(int(float(words[1]) / load)), *words[2:]])
        lines.append(line)
    return TraceFile(file.path, lines)


def of_reference(reference: str, file: TraceFile) -> Summary:
    with tempfile.NamedTemporaryFile("w", suffix=".swf", errors="replace") as copy:
        copy.write("\n".join(file.lines))
        copy.flush()
        command = [sys.executable, reference, copy.name, "--policy", "predictive"]
        return Summary(**json.loads(subprocess.check_output(command)))


def print_row(trace: str, policy: str, ratios: Sequence[float]) -> None:
    print(f"| {trace} | {policy} | {' | '.join(f'{each:.2f}' for each in ratios)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="+")
    parser.add_argument("--reference", help="a Python script that takes TRACE --policy predictive")
    parser.add_argument("--policy", type=Backfill, action="append", help="default: predictive")
    parser.add_argument("--load", type=float, default=1.0, help="as a multiple of the trace's own")
    args = parser.parse_args()

    print("| Trace | Policy | Bounded slowdown | Mean wait | p99 wait | Longest wait |")
    print("|---|---|--:|--:|--:|--:|")
    ratios = defaultdict(list)
    for path in args.traces:
        file = at_load(TraceFile.open(path), args.load)
        trace = read_swf(file)
        if trace.machine is None:
            sys.exit(f"{path} has no MaxProcs")
        easy = replay(trace, trace.machine.under(Backfill.EASY)).summary()
        summaries = {
            str(policy): replay(trace, trace.machine.under(policy)).summary()
            for policy in args.policy or [Backfill.PREDICTIVE]
        }
        if args.reference:
            summaries["reference"] = of_reference(args.reference, file)
        for policy, summary in summaries.items():
            ratios[policy].append(
                [getattr(summary, name) / getattr(easy, name) for name in FIGURES]
            )
            print_row(Path(path).name, policy, ratios[policy][-1])
    for policy, rows in ratios.items():
        print_row("Geometric mean", policy, [geometric_mean(c) for c in zip(*rows, strict=True)])


if __name__ == "__main__":
    main()
