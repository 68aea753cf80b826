"""A cluster whose engine and nodes each have a network namespace, and links that can be cut.

Nothing is changed in the machine's own namespace. It needs root, iproute2 and nftables.
"""

import contextlib
import os
import signal
import subprocess

from quarterdeck.engine.api.client import EngineClient
from support import needs
from support.deck import QDECK, Deck
from support.sshd import Site
from support.waiting import wait_for

# Either way the node's words are lost. With "reset" the engine learns so when it next speaks.
_CUTS = {
    "drop": ("iifname eth0 drop", "oifname eth0 drop"),
    "reset": (
        "iifname eth0 meta l4proto tcp reject with tcp reset",
        "oifname eth0 tcp flags & rst == 0 drop",
    ),
}


class Namespace:
    def __init__(self, role):
        needs.root()
        self._ip, self._nft = needs.program("ip", "iproute2"), needs.program("nft", "nftables")
        self.name = f"qdeck-{os.urandom(4).hex()}-{role}"
        self.prefix = [self._ip, "netns", "exec", self.name]
        if subprocess.run([self._ip, "netns", "add", self.name]).returncode:
            needs.missing("the right to make a network namespace")

    def ip(self, words):
        subprocess.run([self._ip, "-n", self.name, *words.split()], check=True)

    def nft(self, script):
        subprocess.run([*self.prefix, self._nft, "-f", "-"], input=script, text=True, check=True)

    def pids(self):
        listing = subprocess.check_output([self._ip, "netns", "pids", self.name])
        return [int(pid) for pid in listing.split()]

    def close(self):
        """Whatever runs in it was started by us."""

        def emptied():
            pids = self.pids()
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not pids

        try:
            wait_for(emptied, what=f"{self.name} to be empty")
        finally:
            subprocess.run([self._ip, "netns", "delete", self.name], check=True)


class Fleet:
    """`with Fleet(...)` gives a running cluster of the nodes n1, n2 and so on."""

    def __init__(self, folder, nodes, cpus):
        self.deck, self._site = Deck(folder), Site(folder / "site")
        self.deck.env["HOME"] = str(self._site.home)
        self.names = [f"n{number}" for number in range(1, nodes + 1)]
        self._agents = folder / "agents"
        self.deck.configure(
            f'kill_wait = "1s"\n[[nodes]]\nnames = "n[1-{nodes}]"\ncpus = {cpus}\n'
            f'agent_dir = "{self._agents}"\n'
        )
        self._nodes = {}

    def __enter__(self):
        with contextlib.ExitStack() as cleanup:
            self._engine = cleanup.enter_context(contextlib.closing(Namespace("engine")))
            for number, name in enumerate(self.names, 1):
                node = cleanup.enter_context(contextlib.closing(Namespace(name)))
                self._engine.ip(f"link add {name} type veth peer name eth0 netns {node.name}")
                for side, device, last in ((self._engine, name, 1), (node, "eth0", 2)):
                    side.ip(f"address add 10.0.{number}.{last}/24 dev {device}")
                    side.ip(f"link set {device} up")
                self._site.host(name, address=f"10.0.{number}.2", prefix=node.prefix)
                self._nodes[name] = node
            cleanup.callback(self._site.close)
            up = self.qdeck("up")
            assert up.returncode == 0, up.stdout + up.stderr
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def qdeck(self, *words):
        """Run a command in the engine's namespace, where it may start the engine."""
        return subprocess.run(
            [*self._engine.prefix, QDECK, *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            cwd=self.deck.work,
            env=self.deck.env,
            timeout=180,
        )

    def ask(self, request):
        """Raises EngineStoppedError rather than start an engine outside its namespace."""
        with contextlib.closing(EngineClient(self.deck.home, start=False)) as client:
            return client.ask(request)

    def agent_pid(self, name):
        """None unless the node's agent is alive."""
        for file in self._agents.glob(f"*/{name}/agent.pid"):
            text = file.read_text().strip()
            if text.isdigit() and int(text) in self._nodes[name].pids():
                return int(text)
        return None

    def cut(self, name, how):
        inward, outward = _CUTS[how]
        self._nodes[name].nft(
            "table inet cut {\n"
            f"chain inward {{ type filter hook input priority 0; {inward}; }}\n"
            f"chain outward {{ type filter hook output priority 0; {outward}; }}\n"
            "}\n"
        )

    def mend(self, name):
        self._nodes[name].nft("delete table inet cut\n")
