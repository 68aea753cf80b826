"""Skipping a test for what the machine lacks, unless QDECK_TEST_NO_SKIPS makes that a failure."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest


def missing(what):
    if os.environ.get("QDECK_TEST_NO_SKIPS"):
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")


def program(name, package):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    return path or missing(f"{name}, from the package {package}")


def root():
    if os.geteuid() != 0:
        missing("root")


def python38():
    """The oldest Python that agents support: QDECK_TEST_PYTHON38, on PATH, or pyenv's."""
    candidates = [
        os.environ.get("QDECK_TEST_PYTHON38"),
        shutil.which("python3.8"),
        *Path.home().glob(".pyenv/versions/3.8.*/bin/python3.8"),
    ]
    for candidate in filter(None, candidates):
        if subprocess.run([candidate, "-V"], capture_output=True).stdout.startswith(b"Python 3.8"):
            return str(candidate)
    return missing("Python 3.8 (set QDECK_TEST_PYTHON38)")
