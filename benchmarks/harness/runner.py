"""Run one benchmark in a process of its own, which may fail or hang without harm to the next."""

from __future__ import annotations

import contextlib
import datetime
import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from benchmarks.harness.catalog import Benchmark
from benchmarks.harness.child import News, Order
from benchmarks.harness.figures import Figure, Result
from benchmarks.harness.setting import ROOT

_CLEANING_UP_S = 60


def run(benchmark: Benchmark, order: Order, show: Callable[[Figure], None]) -> Result:
    began_s, figures, trouble = time.monotonic(), [], ""
    with tempfile.TemporaryDirectory(prefix="qb", ignore_cleanup_errors=True) as scratch:
        order = replace(order, setting=replace(order.setting, scratch=scratch))
        for news in _follow(order, limit_s=60 * (5 + 3 * benchmark.minutes)):
            if isinstance(news, Figure):
                figures.append(news)
                show(news)
            else:
                trouble = trouble or news
    today, took_s = datetime.date.today().isoformat(), round(time.monotonic() - began_s)
    return Result(*benchmark.description(), _machine(), today, took_s, tuple(figures), trouble)


def _follow(order: Order, limit_s: float) -> Iterator[News]:
    foreign = ("QDECK_", "SLURM_", "SBATCH_", "SSH_AUTH_SOCK", "PYTHONDONTWRITEBYTECODE")
    variables = {key: value for key, value in os.environ.items() if not key.startswith(foreign)}
    variables["QDECK_HOME"] = order.setting.scratch  # Never the user's own cluster.
    variables["PYTHONPATH"] = f"{ROOT}:{ROOT}/tests"
    deadline_s = time.monotonic() + limit_s
    # A file rather than a pipe, which a process that the benchmark left behind would hold open.
    with tempfile.NamedTemporaryFile() as written, open(written.name, "rb") as lines:
        words = msgspec.json.encode(order).decode(), str(written.fileno())
        child = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.harness.child", *words],
            env=variables,
            cwd=order.setting.scratch,
            stdin=subprocess.DEVNULL,
            pass_fds=[written.fileno()],
            start_new_session=True,
        )
        try:
            rest, ended = b"", False
            while not ended and time.monotonic() < deadline_s:
                time.sleep(0.25)
                ended = child.poll() is not None
                *whole, rest = (rest + lines.read()).split(b"\n")
                yield from (msgspec.json.decode(line, type=News) for line in whole)
            if not ended:
                yield f"Failed: it had not ended after {limit_s / 60:.0f} minutes"
            elif child.returncode:
                yield f"Failed: it exited with {child.returncode}"
        finally:
            _end(child)
            _end_strays(order.setting.scratch)


def _end(child: subprocess.Popen[bytes]) -> None:
    child.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(_CLEANING_UP_S)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()


def _end_strays(scratch: str) -> None:
    """Engines and agents leave the benchmark's session, but their variables name its folder."""
    ours = re.compile(b"HOME=" + re.escape(os.fsencode(scratch)) + b"[/\0]")
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if ours.search(Path(f"/proc/{pid}/environ").read_bytes()):
                os.kill(int(pid), signal.SIGKILL)


def _machine() -> str:
    cpus = Path("/proc/cpuinfo").read_text()
    model = found[1] if (found := re.search(r"model name\s*: (.*)", cpus)) else platform.machine()
    gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{'a virtual machine' if ' hypervisor' in cpus else 'a machine'} with "
        f"{len(os.sched_getaffinity(0))} cores ({model}), {gib:.0f} GiB and "
        f"Python {platform.python_version()}"
    )
