"""Repeating what a user wrote, inside a one-line message."""

from __future__ import annotations

from quarterdeck.engine.api.text import visible

_MOST_CHARS = 60


def quoted(text: str) -> str:
    return f'"{visible(text[:_MOST_CHARS])}{"…" if len(text) > _MOST_CHARS else ""}"'
