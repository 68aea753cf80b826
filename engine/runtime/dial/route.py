"""What the user's ssh config says about a host.

OpenSSH reads it for us (`ssh -G`, which connects to nothing). asyncssh's own reader refuses
trailing comments, skips the system's config and misspelt options, and expands `%h` too early in
included files, so a host that works with `ssh` might not work with us.
"""

from __future__ import annotations

import hashlib
import os
import pwd
import re
import socket
import subprocess
from collections import defaultdict

from msgspec import Struct

from quarterdeck.engine.api.text import visible
from quarterdeck.engine.runtime.pipe import DialError

CONNECT_TIMEOUT_S = 15
"""Unless the config has a ConnectTimeout."""
_READ_TIMEOUT_S = 30
_MOST_JUMPS = 8
_FAMILIES = {"inet": socket.AF_INET, "inet6": socket.AF_INET6}
_JUMP = re.compile(r"(?:(?P<user>.+)@)?\[?(?P<host>.+?)\]?(?::(?P<port>\d+))?")


class Algorithms(Struct, frozen=True):
    kex: tuple[str, ...]
    host_key: tuple[str, ...]
    cipher: tuple[str, ...]
    mac: tuple[str, ...]


class Route(Struct, frozen=True):
    """Paths are absolute, and tokens such as %h are filled in."""

    alias: str
    hostname: str
    port: int
    user: str
    family: int
    bind_address: str | None
    timeout_s: int
    jump: Route | None
    proxy_command: str | None
    proxy_template: str | None
    """The ProxyCommand as written. Hosts that share it probably share a gateway."""
    host_key_alias: str | None
    known_hosts_files: tuple[str, ...]
    """New keys go in the first."""
    hash_known_hosts: bool
    identity_files: tuple[str, ...]
    certificate_files: tuple[str, ...]
    identities_only: bool
    identity_agent: str | None
    """None stands for SSH_AUTH_SOCK, and "" for no agent."""
    algorithms: Algorithms

    @property
    def address(self) -> str:
        return f"{self.hostname} port {self.port}"


def find_route(destination: str, config: str | None) -> Route:
    """`destination` is `host` or `user@host`. This blocks."""
    return _route(destination, _config_option(config), [], _MOST_JUMPS)


def _route(destination: str, config: list[str], options: list[str], jumps_left: int) -> Route:
    said = _ask_ssh([*config, *options, "--", destination])
    alias = destination.rpartition("@")[2]

    def value(option: str) -> str | None:
        return said[option][0] if said[option] and said[option][0] != "none" else None

    def fill(text: str) -> str:
        return _fill_tokens(text, alias, said)

    def paths(option: str) -> tuple[str, ...]:
        return tuple(_path(fill(path)) for path in said[option] if path != "none")

    jumps, proxy = value("proxyjump"), value("proxycommand")
    return Route(
        alias=alias,
        hostname=said["hostname"][0],
        port=int(said["port"][0]),
        user=said["user"][0],
        family=_FAMILIES.get(said["addressfamily"][0], socket.AF_UNSPEC),
        bind_address=value("bindaddress"),
        timeout_s=int(value("connecttimeout") or 0) or CONNECT_TIMEOUT_S,
        jump=_last_jump(fill(jumps), config, jumps_left) if jumps else None,
        proxy_command=proxy and fill(proxy),
        proxy_template=proxy,
        host_key_alias=value("hostkeyalias"),
        known_hosts_files=(
            # Keys are always checked, so a config that discards them gets the usual file.
            *(_file_list(value("userknownhostsfile")) or [_path("~/.ssh/known_hosts")]),
            *_file_list(value("globalknownhostsfile")),
        ),
        hash_known_hosts=value("hashknownhosts") == "yes",
        identity_files=paths("identityfile"),
        certificate_files=paths("certificatefile"),
        identities_only=value("identitiesonly") == "yes",
        identity_agent=_agent(said["identityagent"]),
        algorithms=Algorithms(
            *(
                tuple(said[option][0].split(","))
                for option in ("kexalgorithms", "hostkeyalgorithms", "ciphers", "macs")
            )
        ),
    )


def _last_jump(jumps: str, config: list[str], jumps_left: int) -> Route:
    earlier, _, last = jumps.rpartition(",")
    jump = _JUMP.fullmatch(last.removeprefix("ssh://"))
    if not jump or not jumps_left:
        raise DialError(
            f"the ssh config's ProxyJump through {visible(last)} goes round in a circle",
            "give the first jump host `ProxyJump none`",
        )
    given = (("-J", earlier), ("-l", jump["user"]), ("-p", jump["port"]))
    options = [word for option in given if option[1] for word in option]
    return _route(jump["host"], config, options, jumps_left - 1)


def _ask_ssh(arguments: list[str]) -> defaultdict[str, list[str]]:
    try:
        done = subprocess.run(
            ["ssh", "-G", "-T", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_READ_TIMEOUT_S,
            start_new_session=True,
        )
    except FileNotFoundError:
        raise DialError(
            "there is no `ssh` on this machine to read the ssh config",
            "install OpenSSH's client (the package openssh-client)",
        ) from None
    except subprocess.TimeoutExpired:
        raise DialError(
            f"reading the ssh config took more than {_READ_TIMEOUT_S} s",
            "look at its `Match exec` and `CanonicalizeHostname` lines",
        ) from None
    if done.returncode:
        complaint = os.fsdecode(done.stderr).strip().partition("\n")[0].strip()
        raise DialError(
            f"ssh refuses its config or the host's name: {visible(complaint)}",
            f"mend that, and check with `ssh -G {visible(arguments[-1])}`",
        )
    said = defaultdict(list)
    for line in os.fsdecode(done.stdout).splitlines():
        option, _, value = line.partition(" ")
        said[option].append(value)
    return said


def _fill_tokens(text: str, alias: str, said: defaultdict[str, list[str]]) -> str:
    """As ssh_config(5) lists them under TOKENS, for the options that `ssh -G` leaves unfilled."""
    here = socket.gethostname()
    host, port, user = (said[option][0] for option in ("hostname", "port", "user"))
    tokens = {
        "%": "%",
        "C": hashlib.sha1(os.fsencode(here + host + port + user)).hexdigest(),
        "d": os.path.expanduser("~"),
        "h": host,
        "i": str(os.getuid()),
        "k": (said["hostkeyalias"] or [alias])[0],
        "L": here.partition(".")[0],
        "l": here,
        "n": alias,
        "p": port,
        "r": user,
        "u": pwd.getpwuid(os.getuid()).pw_name,
    }
    return re.sub("%(.)", lambda token: tokens.get(token[1], token[0]), text)


def _agent(said: list[str]) -> str | None:
    if not said or said[0] in ("SSH_AUTH_SOCK", "$SSH_AUTH_SOCK"):
        return None
    return "" if said[0] == "none" else _path(said[0])


def _file_list(text: str | None) -> list[str]:
    """`ssh -G` joins them with spaces, which a name may hold too."""
    files = re.split(" (?=[/~])", text) if text else []
    return [_path(file) for file in files if file != os.devnull]


# ssh takes the home folder from the password database. We follow $HOME, as for all other files.


def _ssh_folders() -> tuple[str, str]:
    """The one that ssh would use, and the one that we do."""
    return os.path.join(pwd.getpwuid(os.getuid()).pw_dir, ".ssh/"), os.path.expanduser("~/.ssh/")


def _config_option(config: str | None) -> list[str]:
    theirs, ours = _ssh_folders()
    if config is None and os.path.realpath(theirs) != os.path.realpath(ours):
        config = ours + "config" if os.path.exists(ours + "config") else os.devnull
    return [] if config is None else ["-F", config]


def _path(text: str) -> str:
    theirs, ours = _ssh_folders()
    if text.startswith(theirs):
        text = ours + text.removeprefix(theirs)
    # The engine has no working folder to speak of, so a relative path starts at home.
    return os.path.join(os.path.expanduser("~"), os.path.expanduser(os.path.expandvars(text)))
