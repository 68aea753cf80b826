"""A command that a fork of the forker runs must be as one that ran in the caller's process."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import quarterdeck
from support import needs
from support.agent import children_of, stat_fields
from support.emulator import Emulator
from support.slurm_commands import SlurmCommands
from support.waiting import wait_for


@pytest.fixture
def slurm(deck):
    deck.run("up")
    return SlurmCommands(deck)


def imports(slurm, name, *words, **options):
    """The command's result, and the modules that its launcher has imported."""
    command = [sys.executable, "-IS", "-X", "importtime", slurm.folder / name, *words]
    options = {"env": slurm.env, "stdin": subprocess.DEVNULL, **options}
    done = subprocess.run(command, capture_output=True, text=True, **options)
    return done, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def is_handed_over(slurm, **options):
    done, modules = imports(slurm, "sinfo", "-h", "-o", "%N", **options)
    assert (done.returncode, done.stdout) == (0, "n1\n"), done.stderr
    return "quarterdeck.cli.slurm.sinfo" not in modules and "typing" not in modules


def forkers(parent):
    def is_one(pid):
        try:
            return b"slurm.forker" in Path(f"/proc/{pid}/cmdline").read_bytes()
        except OSError:
            return False

    return list(filter(is_one, children_of(parent)))


def the_forker(deck):
    (forker,) = forkers(deck.json("status")["pid"])
    return forker


def has_gone(pid):
    return stat_fields(pid)[:1] in ([], ["Z"])


def test_a_forker_starts_at_the_first_call_and_ends_with_its_engine(deck, slurm):
    engine = deck.json("status")["pid"]
    assert forkers(engine) == []
    assert is_handed_over(slurm)
    forker = the_forker(deck)
    os.kill(engine, signal.SIGKILL)
    wait_for(lambda: has_gone(forker) and has_gone(engine))
    assert not is_handed_over(slurm)  # It has started another engine.
    assert is_handed_over(slurm)
    forker = the_forker(deck)
    deck.run("down")
    wait_for(lambda: has_gone(forker))


def test_a_command_has_its_callers_folder_variables_umask_and_descriptors(deck, slurm):
    (deck.work / "here").mkdir()
    script = r"""<(printf '#!/bin/sh\necho "$ODD" $(umask) ${PWD##*/}')"""
    (deck.work / "go").write_text(
        f"cd here; umask 027; ODD=$'\\xff a' sbatch --wait -Q -o log {script}\n"
        "srun --open-mode=append -o /dev/fd/7 echo seven 7>> log\n"
        "TZ=AAA-14 SLURM_TIME_FORMAT=%z sacct -nXP -j 1 -o start >> log\n"
    )
    slurm.run("bash -e go")
    assert (deck.work / "here/log").read_bytes() == b"\xff a 0027 here\nseven\n+1400\n"
    assert slurm.says("ulimit -f 0; srun -o big echo x") == (
        1,
        "srun: error: the tasks' output is being lost: File too large",
    )
    assert the_forker(deck)


def test_a_caller_with_other_rights_runs_its_command_itself(slurm):
    needs.root()
    assert not is_handed_over(slurm, extra_groups=[54321])
    assert is_handed_over(slurm)


def test_signals_reach_the_command_unless_ignored_and_a_killed_launcher_takes_it_along(deck, slurm):
    def start(line):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        process = subprocess.Popen(["sh", "-c", line], env=slurm.env, cwd=deck.work, **streams)
        assert process.stdout.readline().startswith(b"Submitted")
        return process

    wait = "exec sbatch --wait --hold --wrap true"
    with start(f"trap '' HUP; {wait}") as sbatch:
        sbatch.send_signal(signal.SIGHUP)
        sbatch.send_signal(signal.SIGTERM)
        assert sbatch.wait() == -signal.SIGTERM
    with start(wait) as sbatch:
        sbatch.kill()
        assert sbatch.stdout.read() == b""
    with start(wait) as sbatch:
        forker = the_forker(deck)
        wait_for(lambda: len(forkers(forker)) == 1)
        os.kill(forkers(forker)[0], signal.SIGKILL)
        assert sbatch.wait() == 137
    assert slurm.run("squeue -h -o %i").stdout.split() == ["1", "2", "3"]


def test_ctrl_z_stops_srun_and_in_the_background_it_leaves_the_terminal_alone(deck, slurm):
    shell = ["bash", "--norc", "--noediting", "-i"]
    with Emulator(shell, env={**slurm.env, "PS1": "> "}, cwd=deck.work) as terminal:
        terminal.type("srun sh -c 'echo up$((1 + 1)); read line; echo task got $line'\n")
        terminal.see("up2")
        (fork,) = forkers(the_forker(deck))
        terminal.type("\x1a")
        terminal.see("Stopped")
        wait_for(lambda: stat_fields(fork)[0] == "T")
        terminal.type("bg\n")
        wait_for(lambda: stat_fields(fork)[0] != "T")
        # While the shell waits for the file, a line lies in the terminal for anyone to take.
        terminal.type("until [ -e go ]; do sleep 0.1; done\necho shell$((2 + 1))\n")
        terminal.see("echo shell")
        slurm.run("squeue; touch go")
        terminal.see("shell3")
        terminal.type("fg\n")
        wait_for(lambda: stat_fields(terminal.process.pid)[5] != str(terminal.process.pid))
        terminal.type("this\n")
        terminal.see("task got this")


def test_a_script_that_is_typed_is_read_by_the_launcher_and_submitted_once(deck, slurm):
    with Emulator(["sh", "-c", "sbatch -H; read _"], env=slurm.env, cwd=deck.work) as terminal:
        terminal.type("#!/bin/sh\ntrue\n\x04")
        terminal.see("Submitted batch job 1")
    assert slurm.run("squeue -h -o %i").stdout == "1\n"


def test_an_upgrade_takes_effect_at_the_next_command(deck, tmp_path):
    copy = tmp_path / "site/quarterdeck"
    being_written = shutil.ignore_patterns("*.pyc.*")
    shutil.copytree(Path(quarterdeck.__file__).parent, copy, ignore=being_written)
    deck.env["PYTHONPATH"] = str(copy.parent)
    deck.run("up")
    slurm = SlurmCommands(deck)
    assert is_handed_over(slurm)
    with open(copy / "cli/slurm/sinfo.py", "a") as file:
        file.write("\nmain = lambda call: 42\n")
    done, modules = imports(slurm, "sinfo")
    assert (done.returncode, "typing" in modules) == (42, False)

    (copy / "cli/slurm/sacct.py").write_text("raise ImportError('half upgraded')\n")
    done, modules = imports(slurm, "sinfo")
    assert (done.returncode, "typing" in modules) == (42, True)
    wait_for(lambda: "half upgraded" in Path(deck.home.log_file).read_text())
