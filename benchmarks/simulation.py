"""How long `qdeck simulate` takes beside a reference simulator, and whether they agree.

Both are timed as whole commands, in turn. Under `fcfs` and `easy`, every job must start at the
same second in both, or this exits with 1.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import time
from itertools import zip_longest
from pathlib import Path

QDECK = str(Path(sys.executable).with_name("qdeck"))
EXACT = ("fcfs", "easy")


def timed(command: list[str]) -> tuple[float, list[str]]:
    began = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - began, done.stdout.splitlines()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", help="a Python script that takes TRACE --policy P --starts")
    parser.add_argument("traces", nargs="+")
    parser.add_argument("--policy", action="append", choices=[*EXACT, "predictive"])
    parser.add_argument("--repeat", type=int, default=3, help="runs to take the median of")
    args = parser.parse_args()

    print("| Trace | Policy | Jobs | qdeck, s | Reference, s | Ratio | Starts that differ |")
    print("|---|---|--:|--:|--:|--:|--:|")
    agreed = True
    for trace in args.traces:
        for policy in args.policy or ["easy", "predictive"]:
            words = [trace, "--policy", policy, "--starts"]
            commands = [QDECK, "simulate", *words], [sys.executable, args.reference, *words]
            rounds = [[timed(command) for command in commands] for _ in range(args.repeat)]
            ours_s, theirs_s = (
                statistics.median(s for s, _ in side) for side in zip(*rounds, strict=True)
            )
            (_, ours), (_, theirs) = rounds[0]
            differing = sum(one != other for one, other in zip_longest(ours, theirs))
            agreed &= policy not in EXACT or not differing
            print(
                f"| {Path(trace).name} | {policy} | {len(ours):,} | {ours_s:.1f} | {theirs_s:.1f} "
                f"| {ours_s / theirs_s:.1f} | {differing if policy in EXACT else '-'} |",
                flush=True,
            )
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
