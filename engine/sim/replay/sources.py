"""From the words of a command line to a trace, and to the clusters that are to run it."""

from __future__ import annotations

import os
from collections.abc import Sequence

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.home import Home
from quarterdeck.engine.api.text import listed
from quarterdeck.engine.config.document import Document
from quarterdeck.engine.config.reader import cluster_from
from quarterdeck.engine.core.week import DAY_S
from quarterdeck.engine.sim.replay.history import hardware_found, read_history
from quarterdeck.engine.sim.replay.machine import Machine
from quarterdeck.engine.sim.replay.sacct import is_sacct, read_sacct
from quarterdeck.engine.sim.replay.sample import record_sample, sample_machine
from quarterdeck.engine.sim.replay.swf import read_swf
from quarterdeck.engine.sim.replay.trace import Trace
from quarterdeck.engine.sim.replay.trace_file import TraceFile
from quarterdeck.engine.sim.samples import describe_samples, load_sample

HISTORY = "history"
SAMPLE_DAYS = 3


def open_trace(
    source: str, home: Home, *, now: int, days: int | None, seed: int, has_cluster: bool
) -> Trace:
    """A file of that name comes before the history and the samples."""
    if _is_file(source):
        file = TraceFile.open(source)
        trace = read_sacct(file, as_pool=not has_cluster) if is_sacct(file) else read_swf(file)
        if days and trace.jobs:
            since = trace.jobs[-1].submit_time - days * DAY_S
            trace.jobs[:] = [job for job in trace.jobs if job.submit_time >= since]
    elif source.lower() == HISTORY:
        if home.shared and not os.access(home.state_dir, os.X_OK):
            raise InvalidError("a shared cluster's history is its admins'", "run this with sudo")
        trace = read_history(home.store_file, now - days * DAY_S if days else 0)
    elif source.lower() in describe_samples():
        span_s = (days or SAMPLE_DAYS) * DAY_S
        trace = record_sample(source.lower(), load_sample(source), span_s, seed)
    else:
        raise InvalidError(
            f"there is no file {source}",
            f'give an SWF trace, a sacct export, "{HISTORY}", or a sample: {_samples()}',
        )
    if not trace.jobs:
        why = listed((f"{reason}: {count:,}" for reason, count in trace.skipped.items()), 8)
        raise InvalidError(
            f"{trace.name} holds no job that has run" + (f" ({why})" if why else ""),
            "take another period",
        )
    return trace


def open_machines(clusters: Sequence[str], trace: Trace, home: Home) -> list[Machine]:
    """Each of `clusters` is a file or a sample. With none, the trace runs where it was recorded."""
    if clusters:
        return [_open_machine(cluster, trace, home) for cluster in dict.fromkeys(clusters)]
    if trace.machine is None:
        raise InvalidError(
            f"{trace.name} doesn't say how large its machine is",
            'add a line such as "; MaxProcs: 128", or give --cluster',
        )
    return [trace.machine]


def _open_machine(cluster: str, trace: Trace, home: Home) -> Machine:
    if not _is_file(cluster):
        if cluster.lower() in describe_samples():
            return sample_machine(cluster.lower(), load_sample(cluster))
        raise InvalidError(
            f"there is no file {cluster}", f"give a cluster file, or a sample: {_samples()}"
        )
    declared = cluster_from(Document.open(cluster))
    known = dict(trace.machine.found) if trace.machine else {}
    unsized = {node.name for node in declared.nodes if not (node.cpus and node.memory_mib)}
    if unsized - known.keys():
        known = hardware_found(home.store_file) | known
    return Machine.declared(cluster, declared, known)


def _is_file(path: str) -> bool:
    """A pipe counts."""
    return os.path.exists(path) and not os.path.isdir(path)


def _samples() -> str:
    return ", ".join(describe_samples())
