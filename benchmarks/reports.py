"""Reports over 1,000,000 jobs, and how quickly jobs start meanwhile.

The ledger is filled with a year of seeded jobs that each have a name of their own, and that keep a
cluster of 100 nodes about 85% busy. Each report is one run of the whole command, while ten real
jobs are submitted a second. The peer sums one column by user, from the same jobs in a CSV file.
"""

from __future__ import annotations

import csv
import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

from benchmarks.harness.figures import Figure, at_most, under
from benchmarks.harness.setting import Setting
from benchmarks.rigs.cluster import QDECK, Shell
from quarterdeck.engine.api.client import EngineClient
from quarterdeck.engine.api.home import Home
from quarterdeck.engine.api.jobs import Describe
from quarterdeck.engine.api.ledger import PAGE_ENTRIES, Entry, ends
from quarterdeck.engine.api.reports import Subject
from quarterdeck.engine.api.spec import JobSpec
from quarterdeck.engine.api.submission import Submit
from quarterdeck.engine.store.files import open_store

YEAR_S = 365 * 86400
NODE = 'memory = "512G"\ngpus = "h100:4"\n'
PARTITION = '[[partitions]]\nname = "p{}"\nnodes = "n[1-{}]"\n'
PEER = "import pandas, sys; print(pandas.read_csv(sys.argv[1]).groupby('user').run_s.sum())"


class Sizes(NamedTuple):
    jobs: int = 1_000_000
    nodes: int = 100
    reports: tuple[str, ...] = (
        *Subject,
        "chargeback --by account,user,month -o bill.csv",
        "chargeback --by job -o bill.parquet",
        "capacity",
    )


QUICK = Sizes(jobs=500, nodes=2)


def entries(count: int) -> Iterator[Entry]:
    dice, first = random.Random(1), int(time.time()) - YEAR_S - 2 * 86400
    for number in range(count):
        start, user = first + YEAR_S * number // count, dice.randrange(500)
        run_s, cpus, gpus = int(10 ** dice.uniform(1, 5)), 2 ** dice.randrange(8), dice.randrange(3)
        yield Entry(
            *(10**7 + number, 10**7 + number, f"job-{number}", f"u{user}", f"a{user % 40}"),
            *(f"p{number % 5}", "", start, start + run_s, run_s, 1, cpus, 2048 * cpus, 100 * gpus),
            *("h100" if gpus else "", 2 * run_s, 20_000 * cpus + 2_500_000 * gpus),
            *(dice.randrange(7200), *(dice.random() for _ in range(7))),
            **ends({dice.choice(["COMPLETED"] * 8 + ["FAILED", "TIMEOUT"]): 1}),
        )


def fill(home: Home, count: int, csv_file: str) -> None:
    os.makedirs(home.state_dir)
    store, rest = open_store(home.store_file), entries(count)
    with open(csv_file, "w") as file:
        table = csv.writer(file)
        table.writerow(Entry._fields)
        while page := list(islice(rest, PAGE_ENTRIES)):
            store.ledger.add(page)
            store.commit()
            table.writerows(page)
        file.flush()
        os.fsync(file.fileno())  # Or a commit would later wait while the kernel wrote it back.
    store.database.connection.close()


def starts_ms(client: EngineClient, going_on: Callable[[], bool]) -> list[float]:
    """From each of ten submissions a second until the engine says that the job has started."""
    times = []
    while going_on():
        began = time.perf_counter()
        job = client.ask(Submit(JobSpec("probe", "#!/bin/sh\n", "/tmp", stdout="/dev/null"))).id
        while client.ask(Describe(job)).row.start_time is None:
            pass
        times.append(1000 * (time.perf_counter() - began))
        time.sleep(0.1)
    return times


def timed(shell: Shell, client: EngineClient, *command: str) -> tuple[float, float]:
    """Its seconds, and the slowest start of a job meanwhile."""
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(shell.seconds, *command)
        slowest_ms = max(starts_ms(client, lambda: not running.done()))
        return running.result(), slowest_ms


def measure(sizes: Sizes, setting: Setting) -> Iterator[Figure]:
    shell = Shell(setting.folder)
    partitions = "".join(PARTITION.format(number, sizes.nodes) for number in range(5))
    shell.declare(sizes.nodes, 128, NODE + partitions)
    fill(shell.home, sizes.jobs, f"{setting.folder}/peer.csv")
    yield Figure("The ledger on disk", os.path.getsize(shell.home.store_file) / 2**20, "MiB")
    with shell.up() as client:
        _, calm_ms = timed(shell, client, "sleep", "3")
        peer_s, _ = timed(shell, client, sys.executable, "-c", PEER, "peer.csv")
        slowest_ms = 0.0
        for words in sizes.reports:
            seconds, start_ms = timed(
                shell, client, QDECK, "report", *words.split(), "--period=all"
            )
            slowest_ms = max(slowest_ms, start_ms)
            yield Figure(f"`{words}`", seconds, "s", under(5), {"pandas": peer_s})
    what, calm = "Slowest start of a job during a report", {"with no report": calm_ms}
    yield Figure(what, slowest_ms, "ms", at_most(100), calm)
