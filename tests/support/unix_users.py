"""Real Unix users and real sudo, which exist only inside a private mount namespace.

Its /etc, /usr/local, /var/lib, /var/tmp, /run, /srv and /home are its own. It needs root.
"""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import quarterdeck
from support import needs, private_host
from support.agent import all_pids
from support.waiting import wait_for

USERS = ("alice", "bob", "carol")
SERVICE = "quarterdeck"
GROUP = "lab"
"""Alice and Carol are in it."""

_PATH = f"{Path(sys.executable).parent}:/usr/sbin:/usr/bin:/sbin:/bin"
_CONNECT = "import socket, sys; socket.socket(fileno=int(sys.argv[1])).connect(sys.argv[2])"


class Host:
    """Paths are as they are inside. `host / path` is the same file, for the test to use."""

    def __init__(self, users=USERS, reachable=()):
        """`reachable` are folders outside that every user must be able to read."""
        needs.root()
        needs.program("sudo", "sudo")
        self._nsenter = needs.program("nsenter", "util-linux")
        self._setpriv = needs.program("setpriv", "util-linux")
        unshare = [needs.program("unshare", "util-linux"), "-m", "--propagation", "private"]
        needed = (sys.prefix, sys.base_prefix, Path(quarterdeck.__file__).parents[1], *reachable)
        self._holder = subprocess.Popen(
            [*unshare, sys.executable, "-I", private_host.__file__, *map(os.path.realpath, needed)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        if self._holder.stdout.readline() != b"ready\n":
            self._holder.communicate()
            needs.missing("the right to make a mount namespace, with overlays")
        self._namespace = os.readlink(f"/proc/{self._holder.pid}/ns/mnt")
        # The kernel's limits and signals go by number, so no two hosts share one.
        self._first_id = 1_000_000 + self._holder.pid * 100
        self.uids = {"root": 0}
        self.gid = self._first_id + 99
        self._append("/etc/group", f"{GROUP}:x:{self.gid}:alice,carol\n")
        for name in (SERVICE, *users):
            self.add_user(name)
        self._append("/etc/hosts", f"127.0.0.1 {socket.gethostname()}\n")
        self.write("/etc/sudoers.d/tests", "Defaults !fqdn, !syslog\n", mode=0o440)

    def __truediv__(self, path):
        """An absolute link below it is followed outside, so read those with `run`."""
        return Path(f"/proc/{self._holder.pid}/root{path}")

    def add_user(self, name):
        """With a group of their own, and a home that is closed to others."""
        uid = self.uids[name] = self._first_id + len(self.uids)
        self._append("/etc/passwd", f"{name}:x:{uid}:{uid}::/home/{name}:/bin/sh\n", name)
        self._append("/etc/shadow", f"{name}:*:20000:0:99999:7:::\n", name)
        self._append("/etc/group", f"{name}:x:{uid}:\n", name)
        self.mkdir(f"/home/{name}", name, 0o700)

    def mkdir(self, path, owner="root", mode=0o755):
        (self / path).mkdir()
        self._give(path, owner, mode)

    def write(self, path, text, owner="root", mode=0o644):
        (self / path).write_text(text)
        self._give(path, owner, mode)

    def as_user(self, user, *command, cwd=None, env=None):
        """The words that run it in their home, with a login's variables and `env`."""
        home = "/" if user == "root" else f"/home/{user}"
        login = {"PATH": _PATH, "HOME": home, "USER": user, "LOGNAME": user, "LANG": "C.UTF-8"}
        variables = [f"{name}={value}" for name, value in {**login, **(env or {})}.items()]
        uid = self.uids[user]
        return [
            *(self._nsenter, f"--mount=/proc/{self._holder.pid}/ns/mnt"),
            *(self._setpriv, f"--reuid={uid}", f"--regid={uid}", "--init-groups"),
            *("env", "-i", f"--chdir={cwd or home}", *variables),
            *map(str, command),
        ]

    def start(self, user, *command, cwd=None, env=None, **options):
        """`options` are Popen's."""
        options.setdefault("stdin", subprocess.DEVNULL)
        words = self.as_user(user, *command, cwd=cwd, env=env)
        return subprocess.Popen(words, umask=0o022, **options)

    def run(self, user, *command, check=True, input=None, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self.start(user, *command, text=True, **pipes, **options) as process:
            try:
                said = process.communicate(input, timeout=120)
            finally:
                process.kill()
        assert not check or process.returncode == 0, f"{user}: {command}: {''.join(said)}"
        return subprocess.CompletedProcess(command, process.returncode, *said)

    def connect(self, user, path):
        """A socket for the test, whose peer is told by the kernel that it is that user's."""
        connection = socket.socket(socket.AF_UNIX)
        number = connection.fileno()
        self.run(user, sys.executable, "-ISc", _CONNECT, number, path, pass_fds=[number])
        return connection

    def pids(self):
        """Whatever runs inside was started by us."""
        found = []
        for pid in all_pids():
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/{pid}/ns/mnt") == self._namespace:
                    found.append(pid)
        return [pid for pid in found if pid != self._holder.pid]

    def close(self):
        def emptied():
            pids = self.pids()
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not pids

        try:
            wait_for(emptied, what="the private host to be empty")
        finally:
            self._holder.communicate()

    def _give(self, path, owner, mode):
        os.chown(self / path, self.uids[owner], self.uids[owner])
        (self / path).chmod(mode)

    def _append(self, path, line, replacing=None):
        """The machine may have a user of that name already."""
        lines = (self / path).read_text().splitlines(keepends=True)
        kept = [each for each in lines if each.partition(":")[0] != replacing]
        (self / path).write_text("".join([*kept, line]))
