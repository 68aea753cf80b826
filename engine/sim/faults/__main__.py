"""`python -m quarterdeck.engine.sim.faults FIRST [LAST]` runs one seed, or a range of them."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from quarterdeck.engine.sim.faults.run import Run


def _try(seed: int) -> tuple[Counter[str], str | None]:
    run = Run(seed)
    try:
        run.run()
    except Exception as error:
        return run.faults, f"seed {seed}: {error!r}"
    return run.faults, None


def _tell(seed: int) -> None:
    """Print the run's events, and end with the traceback of any broken promise."""
    run = Run(seed)
    try:
        run.run()
    finally:
        for row in run.disk.read("SELECT time, label, node, text FROM events ORDER BY id"):
            print(*(each or "-" for each in row))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int, nargs="?")
    args = parser.parse_args()
    if args.last is None:
        _tell(args.first)
        return 0
    seeds, failed = range(args.first, args.last + 1), 0
    total: Counter[str] = Counter()
    with ProcessPoolExecutor() as pool:
        for faults, failure in pool.map(_try, seeds, chunksize=20):
            total += faults
            if failure:
                failed += 1
                print(failure, flush=True)
    print(", ".join(f"{count:,} {kind}" for kind, count in total.most_common()))
    print(f"{len(seeds) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
