"""Few handshakes at a time: sshd drops those beyond its MaxStartups, which is 10 by default."""

from __future__ import annotations

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Hashable

HANDSHAKES = 8
_STALLED_AFTER_S = 2.0


class Gates:
    def __init__(self) -> None:
        self._slots: defaultdict[Hashable, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(HANDSHAKES)
        )

    @contextlib.asynccontextmanager
    async def turn(self, address: Hashable, gateway: Hashable | None = None) -> AsyncIterator[None]:
        async with self._slots[address], self._through(gateway):
            yield

    @contextlib.asynccontextmanager
    async def _through(self, gateway: Hashable | None) -> AsyncIterator[None]:
        """A handshake that stalls gives up its slot, or dead hosts would keep live ones out."""
        with contextlib.ExitStack() as slot:
            if gateway is not None:
                await self._slots[gateway].acquire()
                slot.callback(self._slots[gateway].release)
                timer = asyncio.get_running_loop().call_later(_STALLED_AFTER_S, slot.close)
                slot.callback(timer.cancel)
            yield
