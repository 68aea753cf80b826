"""Bringing back what a job fetches, into the folder that it was submitted from."""

from __future__ import annotations

import asyncio
import os
import shutil
import tarfile
from functools import partial
from pathlib import Path, PurePosixPath

from quarterdeck.agents.messages import Ended, ReadResult
from quarterdeck.engine.runtime.agent_link import AgentLink


async def bring_back(link: AgentLink, ended: Ended, folder: str, spare_dir: str) -> str:
    """Return what went wrong, for the job's record, or "". Raises LinkError if worth a retry."""
    packed = Path(spare_dir, f"{ended.attempt}-{os.urandom(4).hex()}.tar")
    keep = False
    try:
        packed.parent.mkdir(exist_ok=True)
        if problem := await _download(link, ended, packed):
            return f"its files stay on the node: {problem}"
        keep = True
        await asyncio.to_thread(unpack, packed, Path(folder))
        keep = False
    except (OSError, tarfile.TarError) as error:
        if keep:
            return f"its files could not be put in {folder} ({error}), and are in {packed}"
        return f"its files stay on the node: {error}"
    finally:
        if not keep and packed.parent.is_dir():
            packed.unlink(missing_ok=True)
    return ""


def unpack(packed: Path, folder: Path) -> None:
    """Only files and folders, only below `folder`, and each file whole or not at all."""
    with tarfile.open(packed) as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            if name.is_absolute() or ".." in name.parts:
                raise tarfile.TarError(f"{member.name!r} lies outside the folder")
            target = folder / name
            if member.isdir():
                target.mkdir(parents=True, exist_ok=True)
            elif member.isfile():
                _write(archive, member, target)


async def _download(link: AgentLink, ended: Ended, packed: Path) -> str:
    with packed.open("wb") as file:
        # The agent may delete the files once their last byte is read, so have the room first.
        if shutil.disk_usage(packed).free < ended.result_bytes:
            return f"{packed.parent} has no room for them"
        while (offset := file.tell()) < ended.result_bytes:
            answer = await link.call(partial(ReadResult, attempt=ended.attempt, offset=offset))
            if answer.error or not answer.data:
                return answer.error or "they were cut short"
            file.write(answer.data)
    return ""


def _write(archive: tarfile.TarFile, member: tarfile.TarInfo, target: Path) -> None:
    source = archive.extractfile(member)
    assert source is not None
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".qdeck-{os.urandom(6).hex()}")
    try:
        with draft.open("wb") as file:
            shutil.copyfileobj(source, file)
            file.flush()
            os.fsync(file.fileno())
        draft.chmod(member.mode & 0o777)
        os.utime(draft, (member.mtime, member.mtime))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
