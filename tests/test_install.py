"""Quarterdeck installed outside the checkout, as users get it."""

import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

from support import needs
from support.terminal import converse

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that the checkout gets no build files."""
    git = needs.program("git", "git")
    copy = tmp_path_factory.mktemp("repository") / "quarterdeck"
    litter = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "tests")
    shutil.copytree(ROOT, copy, symlinks=True, ignore=litter)
    run(git, "init", "-q", cwd=copy)
    run(git, "add", ".", cwd=copy)
    run(git, "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm.", cwd=copy)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_a_job_and_the_demo(source, repository, deck, tmp_path):
    wanted = f"git+file://{repository}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", repository)
        (wanted,) = (tmp_path / "dist").glob("*.whl")
    venv = tmp_path / "venv"
    python = venv / "bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wanted)
    # The dependencies are lent by path, which does not bring the checkout's editable install.
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "lent.pth").write_text("\n".join(site.getsitepackages()))
    where = run(python, "-c", "import quarterdeck.engine as e; print(e.__file__)", cwd=deck.work)
    assert where.startswith(str(packages))

    qdeck = str(venv / "bin/qdeck")
    run(qdeck, "submit", "--wait", "--", "hostname", cwd=deck.work, env=deck.env)
    assert (deck.work / "slurm-1.out").read_text() == run("hostname")
    status, screen = converse(
        [qdeck, "demo"],
        lambda screen: "q" if "SIMULATED" in screen and "running" in screen else None,
        cwd=deck.work,
        env={**deck.env, "TERM": "xterm"},
    )
    assert status == 0, screen
