"""The real engine on simulated nodes, set up by a cluster file and fed sbatch's options."""

import shlex
import tempfile
from pathlib import Path

from quarterdeck.agents.messages import GpuInfo, Inventory
from quarterdeck.engine.api import requests
from quarterdeck.engine.config.reader import read_cluster
from quarterdeck.engine.sim.node import Fate
from quarterdeck.engine.sim.world import World
from quarterdeck.engine.slurm.submission import read_submission

START = 1_800_000_000


class Simulated:
    """Nodes have 4 CPUs and 16 GiB, and the GPUs that the file declares."""

    def __init__(self, cluster_file='[[nodes]]\nnames = "n[1-2]"'):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "cluster.toml")
            path.write_text(cluster_file)
            cluster = read_cluster(str(path))
        inventories = {
            node.name: Inventory(
                node.name, 4, 16384, tuple(GpuInfo(n, m, m) for n, m in enumerate(node.gpus or ()))
            )
            for node in cluster.nodes
        }
        self.launches = []
        self.world = World(cluster, inventories, self._fate, START)
        self.nodes = self.world.nodes

    @property
    def elapsed(self):
        return self.world.now - START

    def ask(self, request, user="u01"):
        return self.world.ask(request, user)

    def spec(self, options="", run_s=10**9, exit_code=0):
        environ = {"RUN_S": str(run_s), "EXIT_CODE": str(exit_code)}
        arguments = [*shlex.split(options), "--wrap=true"]
        return read_submission(arguments, cwd="/work", environ=environ).spec

    def submit(self, options="", run_s=10**9, exit_code=0, user="u01"):
        return self.ask(requests.Submit(self.spec(options, run_s, exit_code)), user).id

    def do(self, kind, *names, **more):
        outcome = self.ask(kind(names, **more))
        assert not outcome.errors, outcome.errors

    def run(self, seconds):
        self.world.run_until(self.world.now + seconds)

    def show(self, job):
        return self.ask(requests.Describe(job))

    def row(self, job):
        return self.show(job).row

    def states(self, *jobs):
        return [self.row(job).state for job in jobs]

    def started_at(self, job):
        start = self.row(job).start_time
        return None if start is None else start - START

    def why(self, job):
        return self.ask(requests.Explain(job)).text

    def _fate(self, launch):
        self.launches.append(launch)
        return Fate(int(launch.environment["RUN_S"]), int(launch.environment["EXIT_CODE"]))
