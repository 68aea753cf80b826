"""Adding a [[pools]] table to the cluster file, and taking one out. All else stays as written."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from quarterdeck.engine.api.errors import InvalidError, NotFoundError, QuarterdeckError
from quarterdeck.engine.api.replacing import write_whole
from quarterdeck.engine.api.written import read_plain
from quarterdeck.engine.config.document import FILE_BYTES, Document
from quarterdeck.engine.config.lines import find_lines
from quarterdeck.engine.config.reader import cluster_from
from quarterdeck.engine.core.cluster import Cluster
from quarterdeck.engine.core.names import unknown
from quarterdeck.wire.saved import decode_saved, encode_like, mark_of

_HEADING = """\
# This file is yours to edit, and `qdeck reload` applies it.
# It has no [[nodes]], so no job runs on this machine. `qdeck init HOST…` adds some.
"""
_NO_POOLS = "pools = []  # With neither this nor a [[pools]] table, the file needs [[nodes]].\n"


class PoolFile:
    def __init__(self, path: str) -> None:
        self.path, self._real = path, Path(os.path.realpath(path))
        self.existed = os.path.lexists(path)
        self._content = read_plain(path, FILE_BYTES) if self.existed else b""
        self._text = decode_saved(self._content)

    @classmethod
    @contextlib.contextmanager
    def held(cls, path: str) -> Iterator[PoolFile]:
        """Read it, and keep others from it meanwhile, if its file system can lock a folder."""
        folder = os.path.dirname(os.path.realpath(path))
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):
                os.makedirs(folder, exist_ok=True)
                stack.callback(os.close, lock := os.open(folder, os.O_RDONLY))
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield cls(path)

    def adding(self, keys: Mapping[str, object]) -> bytes:
        """The file's new contents."""
        text = re.sub(r"(?im)^pools *= *\[ *\].*\n?", "", self._text) or _HEADING
        text = text.rstrip("\n") + "\n\n[[pools]]\n"
        lines = (f"{key} = {json.dumps(keys[key], ensure_ascii=False)}\n" for key in keys)
        content = self._encode(text + "".join(lines))
        try:
            self._read(content)
        except InvalidError as error:
            place = re.match(rf"{re.escape(self.path)}:(\d+): ", error.cause)
            if place and int(place[1]) >= text.count("\n"):  # A line that was never written.
                raise InvalidError(error.cause[place.end() :], error.remedy) from None
            raise
        return content

    def removing(self, name: str) -> bytes:
        before = self._read(self._content) if self.existed else Cluster("", (), ())
        names = [pool.name.lower() for pool in before.pools]
        if name.lower() not in names:
            raise NotFoundError(*unknown("pool", name, [pool.name for pool in before.pools]))
        index = names.index(name.lower())
        pools = before.pools[:index] + before.pools[index + 1 :]
        text = self._without_table(index)
        for attempt in (text, _NO_POOLS + text):
            with contextlib.suppress(InvalidError):
                if self._read(content := self._encode(attempt)) == replace(before, pools=pools):
                    return content
        raise InvalidError(
            f"{self.path} would not read back without {name}, so it is left as it was",
            "take the pool out by hand, and run `qdeck reload`",
        )

    @contextlib.contextmanager
    def changed_to(self, content: bytes) -> Iterator[None]:
        """If the block refuses it, the file goes back. After other errors it may be in use."""
        self._write(content)
        try:
            yield
        except InvalidError:
            self._write(self._content) if self.existed else self._real.unlink()
            raise
        except QuarterdeckError as error:
            cause = f"{self.path} is changed, but may not be applied yet: {error.cause}"
            raise type(error)(cause, error.remedy) from None

    def _without_table(self, index: int) -> str:
        """Comments just above the next table are that table's."""
        lines, own, others = self._text.split("\n"), list[int](), list[int]()
        for place, line in find_lines(self._text).items():
            is_own = len(place) > 1 and (str(place[0]).lower(), place[1]) == ("pools", index)
            (own if is_own else others).append(line - 1)
        start = min(own)
        end = min((line for line in others if line > max(own)), default=len(lines))
        while lines[end - 1].lstrip().startswith("#"):
            end -= 1
        return "\n".join(lines[:start] + lines[end:])

    def _read(self, content: bytes) -> Cluster:
        return cluster_from(Document(self.path, content))

    def _encode(self, text: str) -> bytes:
        """In the way that the file was saved."""
        return mark_of(self._content) + encode_like(text, self._content)

    def _write(self, content: bytes) -> None:
        try:
            self._real.parent.mkdir(parents=True, exist_ok=True)
            write_whole(self.path, content)
        except OSError as error:
            cause = f"can't write {self.path}: {error.strerror}"
            raise InvalidError(cause, "do this as a user who may write its folder") from None
