"""Settings of a node that may harm jobs. Each check gives a warning with its remedy, or None."""

from __future__ import annotations

import contextlib
import os
import pwd
import re
from pathlib import Path

_LOGIND_FOLDERS = ("usr/lib/systemd", "usr/local/lib/systemd", "run/systemd", "etc/systemd")
"""A later one overrides an earlier one."""
_NETWORK_FILE_SYSTEMS = frozenset(
    (
        *("nfs", "nfs4", "cifs", "smb3", "afs", "lustre", "gpfs", "beegfs", "ceph", "panfs"),
        *("wekafs", "fuse.sshfs", "fuse.glusterfs", "fuse.ceph-fuse"),
    )
)


def killed_at_logout(root: Path, user: str | None = None) -> str | None:
    user = user or _user()
    if not (root / "run/systemd/system").is_dir():
        return None
    settings = _logind_settings(root)
    if user in settings.get("KillExcludeUsers", ["root"]):
        return None
    if only := settings.get("KillOnlyUsers"):
        killed = user in only
    else:
        answer = settings.get("KillUserProcesses") or ["no"]
        killed = answer[-1].lower() in ("yes", "true", "on", "1")
    if not killed or os.path.exists(root / "var/lib/systemd/linger" / user):
        return None
    return (
        "logind ends this user's processes at logout (KillUserProcesses), so jobs die with the "
        f"SSH connection; run `loginctl enable-linger {user}`, or have {user} added to "
        "KillExcludeUsers in logind.conf"
    )


def network_folder(root: Path, folder: str) -> str | None:
    kind, longest = "", -1
    for line in _lines(root / "proc/self/mounts"):
        _, escaped, mounted_kind, *_ = line.split(" ")
        point = re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), escaped).rstrip("/")
        if f"{folder}/".startswith(f"{point}/") and len(point) >= longest:
            kind, longest = mounted_kind, len(point)
    if kind not in _NETWORK_FILE_SYSTEMS:
        return None
    return (
        f"the agent's folder {folder} is on a network file system ({kind}), so jobs stall when "
        "it does; set agent_dir to a folder on the node's own disk"
    )


def _logind_settings(root: Path) -> dict[str, list[str]]:
    """Each setting's words. Repeats add to them, and an empty value clears them."""
    folders = [root / name for name in _LOGIND_FOLDERS]
    main = [folder / "logind.conf" for folder in folders if os.path.exists(folder / "logind.conf")]
    drop_ins = {path.name: path for each in folders for path in each.glob("logind.conf.d/*.conf")}
    settings: dict[str, list[str]] = {}
    for path in (*main[-1:], *(drop_ins[name] for name in sorted(drop_ins))):
        for line in _lines(path):
            key, _, value = line.partition("=")
            key, words = key.strip(), value.split()
            settings[key] = settings.get(key, []) + words if words else []
    return settings


def _user() -> str:
    with contextlib.suppress(KeyError):
        return pwd.getpwuid(os.getuid()).pw_name
    return str(os.getuid())


def _lines(path: Path) -> list[str]:
    try:
        return [line for line in path.read_text(errors="replace").split("\n") if line]
    except OSError:
        return []
