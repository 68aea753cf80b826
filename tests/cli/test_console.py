import os
import pty
from pathlib import Path

import pytest

from support.waiting import wait_for


@pytest.fixture
def terminal():
    """The user's end, which never blocks, and the program's."""
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    with open(ours, "r+b", buffering=0) as screen, open(theirs):
        yield screen, theirs


@pytest.mark.parametrize(("words", "title"), [([], b"marmot"), (["demo", "CFD"], b"cfd")])
def test_the_console_opens_and_closes(deck, start, terminal, words, title):
    deck.configure(Path(deck.home.cluster_file).read_text().replace('"test"', '"marmot"'))
    screen, theirs = terminal
    console = start(*words, stdin=theirs, stdout=theirs, stderr=theirs)
    shown = bytearray()

    def drawn():
        shown.extend(screen.read(1 << 16) or b"")
        return shown

    wait_for(lambda: title in drawn(), 60, "the cluster's name")
    screen.write(b"q")
    wait_for(lambda: drawn() and console.poll() is not None, 60, "the console to close")
    assert console.returncode == 0
    assert os.path.exists(deck.home.store_file) == (not words)


def test_a_bad_cluster_file_is_a_plain_error_before_the_console_opens(deck, start, terminal):
    deck.configure("name = \n")
    screen, theirs = terminal
    console = start(stdin=theirs, stdout=theirs)
    assert "cluster.toml" in console.communicate()[1]
    assert (console.returncode, screen.read(1)) == (2, None)
