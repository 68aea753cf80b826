"""The promises about what really runs, on every node of each job."""

from __future__ import annotations

from collections import Counter

from quarterdeck.agents.messages.attempts import Cause, Launch
from quarterdeck.engine.core.state import State
from quarterdeck.engine.sim.faults.closures import check_gpus_in_use
from quarterdeck.engine.sim.faults.promises import require
from quarterdeck.engine.sim.faults.widths import Widths
from quarterdeck.engine.sim.node import SimulatedNode


class Processes:
    """It watches the nodes, and takes none of this from the engine."""

    def __init__(self, nodes: dict[str, SimulatedNode], widths: Widths) -> None:
        self._nodes, self._widths = nodes, widths
        self.launches: dict[int, dict[int, Launch]] = {}
        """By attempt and place, as are the endings."""
        self.endings: dict[int, dict[int, tuple[Cause, int | None]]] = {}
        self.released: set[int] = set()
        """The attempts in which something of the user's could run."""
        self.disowned: set[tuple[int, str]] = set()
        """Attempts and nodes on which they were running when someone wrongly declared it lost."""
        self._set_up: Counter[int] = Counter()
        self.changed = False

    def launched(self, launch: Launch, *, set_up: bool) -> None:
        number, places = launch.attempt, self.launches.setdefault(launch.attempt, {})
        require(launch.place not in places, f"attempt {number} is launched at most once")
        require(not (launch.script and launch.place), "only a job's first node runs its script")
        places[launch.place], self.changed = launch, True
        self._set_up[number] += set_up
        if set_up and launch.place == 0 and not launch.gated:
            self.proceeded(launch)

    def proceeded(self, launch: Launch) -> None:
        number = launch.attempt
        require(self._set_up[number] == len(launch.nodes), f"attempt {number} waits for all nodes")
        self.released.add(number)
        self.changed = True

    def ended(self, launch: Launch, cause: Cause, exit_code: int | None) -> None:
        self.endings.setdefault(launch.attempt, {})[launch.place] = cause, exit_code

    def is_disowned(self, attempt: int) -> bool:
        return any(each == attempt for each, _ in self.disowned)

    def check(self, stored: State) -> None:
        """Only a launch or a commit can break these, so call it after each."""
        self.changed = False
        self._widths.check(stored)
        working: dict[int, Launch] = {}
        tasks: dict[int, str] = {}
        for name, node in self._nodes.items():
            owned = {
                n: each for n, each in node.processes.items() if (n, name) not in self.disowned
            }
            if len(owned) == len(node.processes):
                check_gpus_in_use(node)
                memory_mib = sum(each.launch.memory_mib or 0 for each in owned.values())
                require(memory_mib <= node.found.memory_mib, f"{name} has the memory for its jobs")
            for number, process in owned.items():
                if not stored.attempt_on(name, number):
                    excused = process.launch.place or number not in self.released
                    require(
                        excused and number in stored.nodes[name].given_up,
                        f"attempt {number} ends with its job, or is due to once {name} is back",
                    )
                if number in self.released and self._widths.has_touched(process.launch):
                    working[number], lease = process.launch, node.leases.get(number)
                    if running := process if lease is None else lease.running:
                        tasks[number] = running.launch.label
        require(len({*tasks.values()}) == len(tasks), "a task never runs twice at once")
        licensed = sum("SLURM_JOB_LICENSES" in each.variables for each in working.values())
        require(licensed <= sum(n for _, n in stored.cluster.licenses), "no licence is used twice")
