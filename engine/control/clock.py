"""Time, as the daemon or the simulator supplies it."""

from __future__ import annotations

from typing import Protocol


class Clock(Protocol):
    def now(self) -> int:
        """Unix time, for records and plans. It may be stepped either way."""

    def steady_s(self) -> float:
        """Never stepped. Whatever ends a job or a link is timed by this."""
