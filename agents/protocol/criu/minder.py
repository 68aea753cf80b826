"""The parent of a job under CRIU. To its keeper it is an ordinary rank, which saves with CRIU."""

from __future__ import annotations

import contextlib
import json
import os
import stat
import subprocess
import sys
from pathlib import Path
from typing import Iterator, Sequence

from quarterdeck.agents.enclosure import processes
from quarterdeck.agents.protocol import qdeck_job as job
from quarterdeck.agents.protocol.criu.support import rights
from quarterdeck.agents.protocol.program import Program

_ASK_EVERY_S = 0.5
_NOT_RESTORED = 125
_LENGTHS = "lengths.json"
_OF_ONE_ATTEMPT = ("TMPDIR", "SLURM_TMPDIR", "QDECK_SOCKET")
"""A restored program keeps its variables, and what these name would have gone."""


class CriuError(Exception):
    pass


def main() -> None:
    criu, script, *command = sys.argv[1:]
    processes.become_subreaper()  # CRIU exits, and leaves the restored program to us.
    try:
        folder = job.restore_folder()
        program = Program(_restore(criu, folder)) if folder else _start(script, command)
    except (CriuError, OSError) as error:
        print(f"qdeck: its checkpoint cannot be restored: {error}", file=sys.stderr)
        sys.exit(_NOT_RESTORED)
    while (code := program.poll(_ASK_EVERY_S)) is None:
        if job.should_save(None):
            with contextlib.suppress(CriuError, OSError), job.saving() as folder:
                _dump(criu, program.pid, folder)
    sys.exit(code)


def _start(script: str, command: Sequence[str]) -> Program:
    """A shell keeps its script open, so it reads a copy in memory, which CRIU saves with it."""
    if script in command:
        copy = os.memfd_create("script", flags=0)
        with open(copy, "wb", closefd=False) as file:
            file.write(Path(script).read_bytes())
        command = [f"/dev/fd/{copy}" if word == script else word for word in command]
    environment = {name: value for name, value in os.environ.items() if name not in _OF_ONE_ATTEMPT}
    return Program.start(command, environment, os.setsid)


def _dump(criu: str, pid: int, folder: Path) -> None:
    try:
        _run(criu, "dump", folder, "--leave-stopped", f"--tree={pid}")
        pids = [pid, *(each.pid for each in processes.descendants(of=pid))]
        lengths = {path: length for each in pids for path, length in _being_written(each)}
    finally:
        processes.wake_all(processes.descendants())
    (folder / _LENGTHS).write_text(json.dumps(lengths))


def _restore(criu: str, folder: Path) -> int:
    # CRIU refuses a file that has grown, and the program is about to write that part again.
    for path, length in json.loads((folder / _LENGTHS).read_text()).items():
        if os.path.getsize(path) > length:
            os.truncate(path, length)
    pid_file = Path(os.environ["TMPDIR"], "criu.pid")
    _run(criu, "restore", folder, "--restore-detached", f"--pidfile={pid_file}")
    return int(pid_file.read_text())


def _being_written(pid: int) -> Iterator[tuple[str, int]]:
    """The files that it has open to write, less logs that it only appends to, and their lengths."""
    # A zombie has none.
    with contextlib.suppress(FileNotFoundError, PermissionError, ProcessLookupError):
        for name in os.listdir(f"/proc/{pid}/fd"):
            found = os.stat(f"/proc/{pid}/fd/{name}")
            words = Path(f"/proc/{pid}/fdinfo/{name}").read_text().split()
            flags = int(words[words.index("flags:") + 1], 8)
            is_written = flags & os.O_RDWR or (flags & os.O_WRONLY and not flags & os.O_APPEND)
            if stat.S_ISREG(found.st_mode) and found.st_nlink and is_written:
                yield os.readlink(f"/proc/{pid}/fd/{name}"), found.st_size


def _run(criu: str, action: str, folder: Path, *options: str) -> None:
    # The cgroups are the attempt's, so a restored program must stay in the new one's.
    common = ("--manage-cgroups=ignore", "--file-locks", *rights())
    log = Path(os.environ["TMPDIR"], "criu.log")
    places = (f"--images-dir={folder}", f"--work-dir={log.parent}", f"--log-file={log.name}")
    ran = subprocess.run(
        [criu, action, *places, *common, *options],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    if ran.returncode:
        lines = log.read_text(errors="replace").splitlines() if log.exists() else []
        errors = (line.partition("): ")[2] for line in lines if "Error (" in line)
        raise CriuError(next(errors, f"criu {action} ended with code {ran.returncode}"))
