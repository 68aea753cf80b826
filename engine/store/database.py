"""The SQLite connection: opening it safely, and one transaction at a time."""

from __future__ import annotations

import contextlib
import sqlite3
import zlib
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec

from quarterdeck.engine.api.errors import StoreError, UnavailableError
from quarterdeck.engine.store import schema

T = TypeVar("T")

REMEDY_FOR_DAMAGE = "run `qdeck restore BACKUP`, or move its folder away to start afresh"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class WriteError(UnavailableError):
    """Nothing since the last commit was stored."""


class Database:
    """Writes join the open transaction, and reads see them. Only `commit` reports a failure."""

    def __init__(self, connection: sqlite3.Connection, path: str) -> None:
        self.connection, self.path = connection, path
        self._failure: sqlite3.Error | None = None

    @classmethod
    def connect(cls, path: str) -> Database:
        try:
            # The demo calls in from several threads, under a lock of its own.
            return cls(sqlite3.connect(path, isolation_level=None, check_same_thread=False), path)
        except sqlite3.Error as error:
            raise StoreError(f"{path} can't be opened ({error})", "check its permissions") from None

    @property
    def has_writes(self) -> bool:
        return self.connection.in_transaction or self._failure is not None

    def read(self, sql: str, *values: object) -> list[Any]:
        try:
            return self.connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def write(self, sql: str, *values: object) -> None:
        if self._failure is None:
            try:
                if not self.connection.in_transaction:
                    self.connection.execute("BEGIN IMMEDIATE")
                self.connection.execute(sql, values)
            except sqlite3.Error as error:
                self._failure = error

    def commit(self) -> None:
        try:
            if self._failure is not None:
                raise self._failure
            self.connection.commit()
        except sqlite3.Error as error:
            self.roll_back()
            explained = self._explain(error)
            raise (
                explained if isinstance(explained, StoreError) else WriteError(*explained.args)
            ) from None

    def roll_back(self) -> None:
        self._failure = None
        with contextlib.suppress(sqlite3.Error):
            self.connection.rollback()

    def check_format(self) -> int:
        """Refuse what is not a store, or is one from a newer release."""
        if self.read("PRAGMA application_id")[0][0] != schema.APPLICATION_ID:
            raise self.damaged("it is empty, or not a Quarterdeck store")
        version: int = self.read("PRAGMA user_version")[0][0]
        if version > schema.FORMAT:
            raise StoreError(
                f"{self.path} has format {version}, and this release reads up to {schema.FORMAT}",
                "upgrade Quarterdeck",
            )
        return version

    def migrate(self, version: int, migrations: Sequence[str] = schema.MIGRATIONS) -> None:
        """Bring the format up to date, each step whole or not at all."""
        for reached, script in enumerate(migrations[version:], version + 1):
            try:
                self.connection.executescript(
                    f"BEGIN; {script}; PRAGMA user_version = {reached};"
                    f"PRAGMA application_id = {schema.APPLICATION_ID}; COMMIT"
                )
            except sqlite3.Error as error:
                self.roll_back()
                raise self._explain(error) from None

    def unpack(self, body: bytes, kind: type[T]) -> T:
        try:
            return msgspec.msgpack.decode(zlib.decompress(body), type=kind)
        except (zlib.error, msgspec.DecodeError, TypeError) as error:
            raise self.damaged(str(error)) from None

    def damaged(self, how: str) -> StoreError:
        return StoreError(
            f"{self.path} is damaged ({how}), and was left as it is", REMEDY_FOR_DAMAGE
        )

    def _explain(self, error: sqlite3.Error) -> StoreError | UnavailableError:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
            return self.damaged(str(error))
        return UnavailableError(
            f"{self.path} can't be written ({error}), so no new work is taken; running jobs go on",
            "free some space on its disk, or make it writable",
        )


def pack(value: object) -> bytes:
    """zlib is here for its checksum as much as for the size."""
    return zlib.compress(msgspec.msgpack.encode(value), 1)
