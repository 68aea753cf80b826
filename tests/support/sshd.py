"""Real OpenSSH servers for tests, and a user's ~/.ssh that names them."""

import contextlib
import os
import pwd
import shlex
import signal
import socket
import subprocess
from pathlib import Path

from support import needs
from support.agent import children_of
from support.waiting import wait_for

USER = pwd.getpwuid(os.getuid()).pw_name


def make_key(path, passphrase="", kind="ed25519"):
    keygen = needs.program("ssh-keygen", "openssh-client")
    for old in (path, public(path)):
        old.unlink(missing_ok=True)
    subprocess.run([keygen, "-q", "-t", kind, "-N", passphrase, "-C", "", "-f", path], check=True)
    return path


def public(key):
    return Path(f"{key}.pub")


def fingerprint(key):
    listing = subprocess.run(["ssh-keygen", "-lf", public(key)], capture_output=True, text=True)
    return listing.stdout.split()[1]


def with_tmpfs(folder, size="16m"):
    """A command prefix under which `folder` is an empty disk that nobody else sees."""
    needs.root()
    mount = shlex.join(["mount", "-t", "tmpfs", "-o", f"size={size}", "none", str(folder)])
    prefix = [
        needs.program("unshare", "util-linux"),
        "-m",
        "sh",
        "-c",
        f'{mount} && exec "$@"',
        "-",
    ]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        needs.missing("the right to make a mount namespace")
    return prefix


def held_port():
    """A bound socket, whose port sshd may listen on too, and which nobody else is given."""
    sock = socket.socket()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sock.bind(("127.0.0.1", 0))
    return sock


class Sshd:
    """It lets in the user who runs the tests, with a HOME of its own.

    `settings` are more lines of sshd_config, `shell` stands in for the login shell, and `prefix`
    is a command that executes sshd, such as `ip netns exec NAME`.
    """

    def __init__(
        self, folder, key, *, address="127.0.0.1", prefix=(), settings="", shell=None, path=None
    ):
        self.folder, self.address = Path(folder), address
        self.home = self.folder / "home"
        self.home.mkdir(parents=True)
        self.host_key = make_key(self.folder / "host_key")
        self._log = self.folder / "log"
        self._command = [*prefix, needs.program("sshd", "openssh-server"), "-D", "-E", self._log]
        self._process, self._held = None, held_port()
        self.port = self._held.getsockname()[1]
        (self.folder / "authorized_keys").write_text(public(key).read_text())
        forced = f'ForceCommand exec {shell} -c "$SSH_ORIGINAL_COMMAND"' if shell else ""
        (self.folder / "sshd_config").write_text(
            f"{settings}\n{forced}\n"
            f'HostKey "{self.host_key}"\n'
            f'AuthorizedKeysFile "{self.folder}/authorized_keys"\n'
            f'SetEnv "HOME={self.home}" "PATH={path or os.environ["PATH"]}"\n'
            f"ListenAddress {address}\n"
            "PidFile none\nLogLevel DEBUG1\nStrictModes no\nUsePAM no\nPermitUserRC no\n"
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        )

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    @property
    def pid(self):
        return self._process.pid

    @property
    def known_as(self):
        return f"[{self.address}]:{self.port}"

    def start(self):
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # Debian's service makes it, and sshd insists.
        self._log.write_text("")
        self._process = subprocess.Popen(
            [*self._command, "-f", self.folder / "sshd_config", "-p", str(self.port)],
            stdin=subprocess.DEVNULL,
        )
        wait_for(lambda: "Server listening" in self.log or self._process.poll() is not None, 60)
        assert self._process.poll() is None, f"sshd did not start: {self.log}"

    def connections(self):
        """The process ids of the connections that it serves."""
        return children_of(self._process.pid)

    def stop(self):
        if self._process and self._process.poll() is None:
            for pid in self.connections():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self._process.kill()
            self._process.wait()

    def close(self):
        self.stop()
        self._held.close()


class Site:
    """A user's home folder, whose ssh config gains an alias for each host that is started."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.home = self.folder / "user"
        self.ssh = self.home / ".ssh"
        self.ssh.mkdir(parents=True)
        self.key = make_key(self.ssh / "id_ed25519")
        self.config, self.known_hosts = self.ssh / "config", self.ssh / "known_hosts"
        self.config.touch(0o600)
        self.known_hosts.touch()
        self._cleanup = contextlib.ExitStack()

    def host(self, name, *options, trusted=True, key=None, **server):
        """Start a host. `options` are more lines for its entry in the ssh config."""
        sshd = Sshd(self.folder / name, key or self.key, **server)
        self._cleanup.callback(sshd.close)
        sshd.start()
        self.alias(name, sshd.port, *options, address=sshd.address)
        if trusted:
            _append(self.known_hosts, f"{sshd.known_as} {public(sshd.host_key).read_text()}")
        return sshd

    def alias(self, name, port, *options, address="127.0.0.1"):
        lines = [*options, f"HostName {address}", f"Port {port}", "GlobalKnownHostsFile none"]
        _append(self.config, f"Host {name}\n" + "".join(f"  {line}\n" for line in lines))

    def dead_host(self, name, *options, listening=False):
        """One that refuses connections, or else takes them and never speaks."""
        sock = self._cleanup.enter_context(socket.socket())
        sock.bind(("127.0.0.1", 0))
        if listening:
            sock.listen(128)
        self.alias(name, sock.getsockname()[1], *options)
        return sock

    def close(self):
        self._cleanup.close()


def _append(path, text):
    with path.open("a") as file:
        file.write(text)
