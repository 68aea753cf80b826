"""From each kind of work that can be submitted to its Submit."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from quarterdeck.client.calls import Function
from quarterdeck.client.connection import Connection, warn
from quarterdeck.client.graph import Command, Graph, Variant, kind_of, tasks_of, words_of
from quarterdeck.client.options import Options, Path, for_functions, spec_of
from quarterdeck.client.sweeps import Sweep
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.spec import ArraySpec, JobSpec, TaskBatch, Work
from quarterdeck.engine.api.submission import Submit
from quarterdeck.engine.tasks import builder, tables, templates
from quarterdeck.engine.tasks.builder import TaskList


class Order(NamedTuple):
    """All that `submit` was given beside the work."""

    sweep: Sweep
    variants: Sequence[Variant]
    throttle: int | None
    keep_open: bool
    options: Options


def for_work(
    connection: Connection, work: Command | Path | Function | Graph, order: Order
) -> Submit:
    if isinstance(work, Function):
        return _for_function(connection, work, order)
    if isinstance(work, Graph):
        return _for_graph(connection, work, order)
    return _for_program(connection, work, order)


def _for_program(connection: Connection, work: Command | Path, order: Order) -> Submit:
    """A command, or the path of a job script."""
    if not isinstance(work, str | os.PathLike):
        words = words_of(work)
        return _for_words(connection, ["--", *words], words, order)
    path = os.fspath(work)
    if not os.path.exists(path):
        raise InvalidError(
            f"there is no job script {path!r}", "a command is a list, such as ['echo', 'hello']"
        )
    path = os.path.join(os.curdir, path) if path.startswith("-") else path
    return _for_words(connection, [path], (), order)


def _for_function(connection: Connection, function: Function, order: Order) -> Submit:
    if any(variant.command for variant in order.variants):
        raise InvalidError("a function's variants can differ only in their needs", "drop `command`")
    spec = _spec_without_script(connection, order, function.name)
    if order.keep_open and order.sweep.is_empty:
        tasks = TaskList(TaskBatch(0), columns=tables.table(function.required(), []).columns)
    else:
        tasks = order.sweep.calls(function)
    if order.variants:
        tasks = tasks.replace(kinds=(kind_of(spec.resources, {}, order.variants, str),))
    return _request(for_functions(spec, connection, order.options.get("python")), tasks, order)


def _for_graph(connection: Connection, graph: Graph, order: Order) -> Submit:
    if order.sweep or order.variants:
        raise InvalidError("a graph lists its own tasks", "give values and variants to its `add`")
    spec = _spec_without_script(connection, order, "graph")
    tasks = tasks_of(graph, spec.resources)
    if tasks.batch.calls:
        spec = for_functions(spec, connection, order.options.get("python"))
    return _request(spec, tasks, order)


def for_executor(connection: Connection, max_workers: int | None, options: Options) -> Submit:
    order = Order(Sweep(None, None, None), (), max_workers, True, options)
    spec = _spec_without_script(connection, order, "executor")
    spec = spec.replace(work=(spec.work or Work()).replace(tethered=True))
    spec = for_functions(spec, connection, options.get("python"))
    return _request(spec, TaskList(TaskBatch(0)), order)


def _spec_without_script(connection: Connection, order: Order, name: str) -> JobSpec:
    spec = spec_of(connection, order.options, ["--", "true"], name)
    return spec.replace(script="", command=name)


def _for_words(
    connection: Connection, words: Sequence[str], command: Sequence[str], order: Order
) -> Submit:
    """With no command, it is the spec's script, which gets its values as variables."""
    spec, sweep = spec_of(connection, order.options, words), order.sweep
    has_tasks = spec.array and (order.throttle is not None or not connection.slurm)
    if not (sweep or order.keep_open or order.variants or spec.work or has_tasks):
        return Submit(spec)
    values_to_come = order.keep_open and sweep.is_empty
    made = [tables.Table(templates.names_in(command), [])] if values_to_come else sweep.tables()
    holes = templates.Placeholders(tables.columns_of(made))
    template = holes.command(command)
    warn(templates.shell_warnings(template))
    kinds = (kind_of(spec.resources, {}, order.variants, holes.template),) if order.variants else ()
    spec = spec.replace(script="") if command else spec
    if spec.array and not (sweep or order.keep_open):  # Its indices are those of an --array.
        work = (spec.work or Work()).replace(command=template, kinds=kinds)
        return Submit(_throttled(spec, order).replace(work=work))
    return _request(spec, sweep.commands(made, template, holes.used).replace(kinds=kinds), order)


def _request(spec: JobSpec, tasks: TaskList, order: Order) -> Submit:
    work = (spec.work or Work()).replace(open=order.keep_open)
    return builder.request_for(_throttled(spec, order).replace(work=work), tasks)


def _throttled(spec: JobSpec, order: Order) -> JobSpec:
    if order.throttle is None:
        return spec
    if order.throttle < 1:
        raise InvalidError(
            f"no task could run, with at most {order.throttle} at once", "give 1 or more"
        )
    return spec.replace(array=(spec.array or ArraySpec(())).replace(throttle=order.throttle))
