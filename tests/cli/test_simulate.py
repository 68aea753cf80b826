import json
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest

from support.deck import QDECK
from support.traces import habitual_jobs, swf_line, swf_text

JOBS = [(100, 50, 3, 60), (101, 20, 4, 20), (102, 30, 1, 40), (103, 0, 1, 40)]
EXPORT = """\
JobID|User|Partition|Submit|Start|End|Timelimit|AllocTRES
1|u01|gpu|1741078800|1741078800|1741078900|00:05:00|cpu=1,gres/gpu=2,node=1
2|u02|gpu|1741078810|1741078900|1741079000|00:05:00|cpu=1,gres/gpu=2,node=1
3|u02|gpu|1741078820|1741079000|1741079100|00:05:00|cpu=1,gres/gpu=8,node=1
"""


@pytest.fixture
def simulate(deck):
    (deck.work / "t.swf").write_text(swf_text(4, JOBS))
    (deck.work / "jobs.txt").write_text(EXPORT)
    for file, names in (("now.toml", "g1"), ("[b]more.toml", "g[1-2]")):
        (deck.work / file).write_text(f'[[nodes]]\nnames = "{names}"\ncpus = 4\ngpus = "a100:2"\n')
    return lambda *words, **options: deck.run("simulate", *words, **options)


def test_json_is_one_line_of_five_figures_and_notes_go_elsewhere(simulate):
    done = simulate("t.swf", "--policy", "easy", "--json")
    assert done.stdout == (
        '{"jobs": 3, "mean_wait_s": 16.3, "p99_wait_s": 49, "max_wait_s": 49, '
        '"mean_bounded_slowdown": 1.82}\n'
    )
    assert "1 job of the trace skipped: no run time" in done.stderr


def test_starts_are_in_the_traces_own_numbers_and_times(simulate, deck):
    assert simulate("t.swf", "--policy", "FCFS", "--starts").stdout == "1,100\n2,150\n3,170\n"
    assert not os.path.exists(deck.home.state_dir)


def test_cluster_files_are_compared_on_an_export(simulate):
    both = ("jobs.txt", "--cluster", "now.toml", "--cluster", "[b]more.toml")
    done = simulate(*both, "--json")
    figures = [(each["max_wait_s"], each["left_out"]) for each in json.loads(done.stdout)]
    assert figures == [(90, 1), (0, 1)]
    assert "on now.toml, 1 job left out" in done.stderr
    assert "partition gpu" in done.stderr
    table = simulate(*both).stdout
    assert all(
        words in table for words in ("Simulated: 3 jobs", "[b]more.toml", "GPU use", "×0.00")
    )


@pytest.mark.parametrize("trace", ["t.swf", "jobs.txt"])
def test_policies_are_plotted_together_without_colour_in_a_pipe(simulate, trace):
    shown = simulate(trace, "--policy", "all", "--plot").stdout
    assert all(words in shown for words in ("conservative", "Wait in", "CPU use in", "Fairness:"))
    assert "\x1b" not in shown


def test_a_legend_that_wraps_keeps_each_mark_with_its_name(simulate, deck):
    (deck.work / "a-cluster.toml").write_text((deck.work / "now.toml").read_text())
    shown = simulate("jobs.txt", "--policy", "all", "--cluster", "a-cluster.toml", "--plot").stdout
    entries = re.findall(r"\S (\w+) on a-cluster", shown)
    assert sorted(entries) == ["conservative", "easy", "fcfs", "predictive"]


def test_a_sample_gives_the_same_jobs_for_the_same_seed(simulate):
    words = ("gpu-lab", "--days", "1", "--starts", "--seed")
    first, again, other = (simulate(*words, seed).stdout for seed in "112")
    assert first == again != other


def test_the_clusters_own_history_is_replayed_whether_or_not_the_engine_runs(simulate, deck):
    deck.run("submit", "--wait", "--array=3-4", "--", "true")
    deck.run("cancel", deck.submit("--hold", "--", "true"))
    live = simulate("history", "--starts")
    assert [line.partition(",")[0] for line in live.stdout.split()] == ["1_3", "1_4"]
    assert "1 job of the trace skipped: never started" in live.stderr
    deck.run("down", "--agents")
    stored = Path(deck.home.store_file).read_bytes()
    (deck.work / "same.toml").write_text('[[nodes]]\nnames = "n1"\n')
    assert simulate("history", "--cluster", "same.toml", "--starts").stdout == live.stdout
    assert Path(deck.home.store_file).read_bytes() == stored


def test_a_terminal_is_shown_progress(deck):
    (deck.work / "t.swf").write_text(swf_text(8, habitual_jobs(300, 8, seed=1)))
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stderr:
        words, env = [QDECK, "simulate", "t.swf", "--json"], deck.env | {"TERM": "xterm"}
        with subprocess.Popen(
            words, cwd=deck.work, env=env, stdout=subprocess.PIPE, stderr=stderr
        ) as process:
            stderr.close()  # So that reading fails once the command has ended.
            seen = b""
            while b"100%" not in seen:
                seen += shown.read(4096)
            assert json.load(process.stdout)["jobs"] == 300
    assert b"easy on 8 CPUs" in seen


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("missing.swf", "there is no file missing.swf"),
        ("history", "no history yet"),
        ("now.toml", "now.toml:1: "),
        ("/dev/null", "holds no job"),
        ("sizeless.swf", "MaxProcs"),
        ("t.swf --policy best", "none of fcfs, easy"),
        ("t.swf --policy all --starts", "one policy"),
        ("t.swf --cluster missing.toml", "there is no file missing.toml"),
        ("t.swf --cluster sizeless.toml", "the size of far is unknown"),
        ("sizeless.swf --cluster now.toml", "no job ran on now.toml"),
    ],
)
def test_what_cannot_be_simulated_gets_one_line(simulate, deck, words, said):
    (deck.work / "sizeless.swf").write_text(swf_line(1, 0, 5, 64, 5))
    (deck.work / "sizeless.toml").write_text('[[nodes]]\nnames = "far"\n')
    done = simulate(*words.split(), check=False)
    assert (done.returncode != 0, done.stdout, done.stderr.count("\n")) == (True, "", 1)
    assert said in done.stderr
