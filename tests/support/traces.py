"""Small traces of our own, and the public ones where a machine has them."""

import random
from pathlib import Path

import pytest

from quarterdeck.engine.sim.replay.swf import read_swf
from quarterdeck.engine.sim.replay.trace_file import TraceFile

SHARED = Path(__file__).parents[3] / "shared"


def swf_line(job, submit, run_s, cpus, limit_s, user=1, allocated=-1):
    return (
        f"{job} {submit} -1 {run_s} {allocated} -1 -1 {cpus} {limit_s} -1 1 {user} 1 -1 -1 -1 -1 -1"
    )


def swf_text(size, jobs):
    """Each job is (submit, run_s, cpus, limit_s) and maybe a user. They are numbered from 1."""
    lines = (swf_line(number, *job) for number, job in enumerate(jobs, 1))
    return "\n".join([f"; MaxProcs: {size}", *lines, ""])


def swf_trace(size, jobs):
    return read_swf(TraceFile("made.swf", swf_text(size, jobs).split("\n")))


def habitual_jobs(count, size, seed):
    """Users who each run much the same job again and again, under one generous limit."""
    rng = random.Random(seed)
    habits = [(round(30 * 2.2**user), rng.randint(1, size * 2 // 3)) for user in range(8)]
    gap_s = sum(run_s * cpus for run_s, cpus in habits) / len(habits) / size / 0.75
    jobs, time = [], 0
    for _ in range(count):
        user = rng.randrange(len(habits))
        run_s, cpus = habits[user]
        time += round(rng.expovariate(1 / gap_s))
        jobs.append((time, round(run_s * rng.uniform(0.7, 1.3)), cpus, 4 * 3600, user))
    return jobs


def shared(pattern):
    """The public data is not part of the project, so its absence is never a failure."""
    return next(SHARED.glob(pattern), None) or pytest.skip(f"needs ../shared/{pattern}")
