"""The Nodes view: what each node has, what it has given out, and how it is."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text

from quarterdeck.engine.api.maps import MapNodes, Metric
from quarterdeck.engine.api.nodes import (
    NODE_KEYS,
    SERVING,
    DeclareLost,
    ListNodes,
    NodeRow,
    NodeState,
    NodeWindow,
    Problem,
)
from quarterdeck.engine.api.text import listed, memory, plural
from quarterdeck.engine.api.timeline import Grouping
from quarterdeck.tui import cells
from quarterdeck.tui.cells import dash, gauge, joined, known, node_state, plain, reading
from quarterdeck.tui.places import JobNodes, Listed, Node, Place
from quarterdeck.tui.screens.dialogs import Confirm
from quarterdeck.tui.views.machines.health import troubles
from quarterdeck.tui.views.machines.heat_map import Flag
from quarterdeck.tui.views.machines.mapped import MappedView
from quarterdeck.tui.views.machines.metrics import OF_NODES, brief, throughput
from quarterdeck.tui.views.machines.view import NO_NODES, NODE_FILTER_HINT
from quarterdeck.tui.views.power.plot import drawn, source
from quarterdeck.tui.widgets.columns import Column
from quarterdeck.tui.widgets.page import Page, facts
from quarterdeck.tui.widgets.table import Table

_DRAINED, _AWAY = Flag("⊘", "warn", "drained"), Flag("✗", "bad", "out of reach")
_FLAGS: dict[str, Flag] = {
    NodeState.DRAINING: _DRAINED,
    NodeState.DRAINED: _DRAINED,
    NodeState.UNREACHABLE: _AWAY,
    NodeState.NEEDS_LOGIN: _AWAY,
    NodeState.CONNECTING: Flag("◌", "muted", "connecting"),
}
_OUT_OF_REACH = (NodeState.UNREACHABLE, NodeState.NEEDS_LOGIN, NodeState.CONNECTING)


def _cpus(node: NodeRow) -> Text:
    return gauge(node.cpus_allocated, node.cpus, f"{node.cpus_allocated}/{node.cpus}", "accent")


def _load(node: NodeRow) -> Text:
    overloaded = known(node.load) and node.load > 1.25 * (node.cpus or node.load)
    return reading(node.load, "{:.1f}".format, "warn" if overloaded else "")


def _memory(node: NodeRow) -> Text:
    given = memory(node.memory_allocated_mib) if node.memory_allocated_mib else "0"
    words = f"{given}/{memory(node.memory_mib or 0)}"
    return gauge(node.memory_allocated_mib, node.memory_mib, words, "special")


def _gpus(node: NodeRow) -> Text:
    if not node.gpus:
        return dash() if node.gpus is None else Text("none", "muted")
    pips = cells.meter(node.gpus_allocated, node.gpus, min(node.gpus, 8), "info")
    return Text.assemble(pips, " ", plain(",".join(node.gpu_models)))


def _heat(node: NodeRow) -> Text:
    return cells.temperature(node.temperature_c)


def _health(node: NodeRow) -> Text:
    if failing := sum(not problem.passing for problem in node.problems):
        return Text(f"✗ {failing} failing", "bad")
    if node.problems:
        return Text("◐ recovering", "warn")
    return dash() if node.checks_passing is None else Text("✓ ok", "good")


def _flow(inward: float | None, outward: float | None) -> Text:
    if not (known(inward) and known(outward)):
        return dash()
    return Text.assemble(
        f"{brief(inward):>4}", ("↓", "muted"), f"{brief(outward):>5}", ("↑", "muted")
    )


def _rates(**bytes_per_s: float | None) -> Text:
    named = ((way.rstrip("_"), rate) for way, rate in bytes_per_s.items())
    rates = [Text.assemble(throughput(r), (f" {way}", "muted")) for way, r in named if known(r)]
    return joined(rates, " ") or dash()


def _note(node: NodeRow) -> Text:
    messages = [" ".join(filter(None, (each.gpu, each.check))) for each in node.problems]
    if trouble := node.reason or "; ".join((*messages, *node.warnings)):
        return plain(trouble, "warn")
    if len(node.jobs) > 1:
        return Text.assemble(f"{len(node.jobs)} jobs ", plain(" ".join(node.jobs[:20]), "muted"))
    return Text.assemble("job ", plain(node.jobs[0], "muted")) if node.jobs else Text()


_COLUMNS: list[Column[NodeRow]] = [
    Column("NODE", lambda node: plain(node.name, "bold"), least=16, most=32, key="name"),
    Column("STATE", lambda node: node_state(node.state), key="state"),
    Column("HEALTH", _health, rank=7, key="health"),
    Column(
        "PARTITIONS",
        lambda node: plain(",".join(node.partitions), "muted"),
        rank=11,
        extra=True,
        key="partition",
    ),
    Column("CPUS", _cpus, rank=1, key="cpus_used"),
    Column("LOAD", _load, rank=8, right=True, key="load"),
    Column("MEMORY", _memory, rank=6, key="mem_used"),
    Column("GPUS", _gpus, least=14, rank=5, key="gpus_used"),
    Column("HEAT", _heat, rank=3, right=True, key="temp"),
    Column(
        "POWER",
        lambda node: drawn(node.power_w, node.power_estimated),
        rank=4,
        right=True,
        key="watts",
    ),
    Column(
        "NET B/s",
        lambda node: _flow(node.network_in_bytes_per_s, node.network_out_bytes_per_s),
        rank=9,
        key="net",
        right=True,
    ),
    Column(
        "FILES B/s",
        lambda node: _flow(node.disk_read_bytes_per_s, node.disk_write_bytes_per_s),
        rank=10,
        key="disk",
        right=True,
    ),
    Column("JOBS / TROUBLE", _note, least=14, most=48, rank=2),
]


class NodeTable(Table[NodeWindow, NodeRow]):
    NAME = "Nodes"
    NOUN = "node"
    KEYS = NODE_KEYS
    MARKS = True
    FILTER_HINT = NODE_FILTER_HINT

    def listing(self) -> ListNodes:
        return ListNodes()

    def key(self, row: NodeRow) -> str:
        return row.name

    def when_empty(self) -> list[str]:
        return NO_NODES


class NodePane(Page):
    def __init__(self, table: NodeTable) -> None:
        super().__init__()
        self._table = table

    def title(self) -> Text:
        if (node := self._table.selected) is None:
            return Text()
        partitions = node.partitions and plain(", ".join(node.partitions), "muted")
        return joined((plain(node.name, "bold"), node_state(node.state), partitions or None))

    def status(self) -> Text:
        node = self._table.selected
        if node is None or node.checks_passing is None:
            return Text()
        passing = Text(f"{plural(node.checks_passing, 'check')} passing", "muted")
        return joined((_health(node), passing))

    def lines(self, width: int) -> Sequence[Text]:
        if (node := self._table.selected) is None:
            return []
        told = list(troubles(node.drained, node.problems, self.app.now))
        in_reach = node.state in (NodeState.DRAINING, NodeState.DRAINED, *SERVING)
        untold = "; ".join(
            filter(None, (None if told and in_reach else node.reason, *node.warnings))
        )
        jobs = plain(f"job{'s' * (len(node.jobs) > 1)} {listed(node.jobs, 30)}")
        odd_gpus = (
            Text(f"{count} {words}", "warn")
            for count, words in ((node.gpus_idle, "idle"), (node.gpus_closed, "closed"))
            if count
        )
        basis = Text(" ") + source(node.power_estimated, self.app.summary)
        power = drawn(node.power_w, node.power_estimated)
        return facts(
            (
                ("Trouble", plain(untold, "warn") if untold else None),
                *told,
                ("Runs", jobs if node.jobs else Text("nothing", "muted")),
                ("CPUs", _cpus(node)),
                ("Load", _load(node)),
                ("Memory", _memory(node)),
                ("Mem in use", reading(node.memory_used_mib, memory)),
                ("GPUs", joined((_gpus(node), *odd_gpus)) if node.gpus else None),
                ("GPU heat", _heat(node) if node.gpus else None),
                ("Power", power + basis if known(node.power_w) else power),
                (
                    "Network",
                    _rates(in_=node.network_in_bytes_per_s, out=node.network_out_bytes_per_s),
                ),
                (
                    "Files",
                    _rates(read=node.disk_read_bytes_per_s, written=node.disk_write_bytes_per_s),
                ),
                ("Isolation", plain(node.isolation)),
            ),
            width,
        )


class NodesView(MappedView[NodeRow]):
    def __init__(self) -> None:
        table = NodeTable(_COLUMNS)
        super().__init__(table, NodePane(table), OF_NODES, _FLAGS)

    def map_listing(self, metric: Metric) -> MapNodes:
        return MapNodes(metric=metric)

    def node_of(self, row: NodeRow) -> str:
        return row.name

    def is_closed(self, row: NodeRow) -> bool:
        return row.state not in SERVING

    def problems_of(self, row: NodeRow) -> Sequence[Problem]:
        return [problem for problem in row.problems if problem.gpu is None]

    def jobs_of(self, row: NodeRow) -> Sequence[str]:
        return row.jobs

    def reveal(self, place: Place) -> None:
        if isinstance(place, Node):
            self.table.look_up("", place.name)
        elif isinstance(place, JobNodes):
            self.show_job(place.id, Grouping.NODE)
        else:
            super().reveal(place)

    def can_node_gpus(self) -> bool:
        return bool((node := self.table.selected) and node.gpus)

    def do_node_gpus(self) -> None:
        self.app.go(Listed("gpus", f"node:{self._take_node()}"))

    def can_lost(self) -> bool:
        node = self.table.selected
        return node is not None and (bool(self.table.marked) or node.state in _OUT_OF_REACH)

    async def do_lost(self) -> None:
        names = self._take_targets()
        lines = [
            plain(listed(names, 12), "bold"),
            Text("Jobs there become NODE_FAIL, and are requeued if they allow it."),
            Text("If a node is not really off, a job may then run twice at once.", "warn"),
        ]
        question, request = f"Declare {self._called(names)} lost?", DeclareLost(tuple(names))
        await self.app.push_screen(Confirm(question, lines, lambda _: self._send(request)))
