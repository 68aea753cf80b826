import subprocess

import pytest

from support.deck import QDECK


@pytest.fixture
def start(deck):
    """Start a `qdeck` command that goes on in the background."""
    started = []

    def start(*words, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"cwd": deck.work, "env": deck.env, "text": True, **pipes, **options}
        started.append(subprocess.Popen([QDECK, *words], **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def gate(deck):
    """Shell text that holds a job until the test calls `gate.open()`."""

    class Gate:
        wait = "until [ -e gate ]; do sleep 0.1; done"
        open = (deck.work / "gate").touch

    return Gate
