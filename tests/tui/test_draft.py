import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.tui.draft import ENTRIES, read_draft

PARTITIONS = ("main", "gpu")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("SBATCH_")]:
        monkeypatch.delenv(name)
    return tmp_path


def spec_of(**typed):
    return read_draft(typed, PARTITIONS).submission.spec


def test_each_field_reaches_the_job():
    spec = spec_of(
        command="A=1 /usr/bin/python3 train.py | tee log",
        time="2h",
        cpus="4",
        memory="16G",
        gpus="a100:2",
        nodes="3",
        partition="gpu",
        array="0-9%2",
    )
    asked = spec.resources
    assert (spec.name, spec.time_limit_s, spec.partition) == ("python3", 7200, "gpu")
    assert (asked.cpus_per_task, asked.memory_mib, asked.nodes) == (4, 16384, 3)
    assert (asked.gpu_model, asked.gpus_per_node, spec.array.throttle) == ("a100", 2, 2)
    assert "A=1 /usr/bin/python3 train.py | tee log" in spec.script


def test_a_field_overrides_the_script_and_an_empty_one_does_not(folder):
    (folder / "my job.sh").write_text("#!/bin/sh\n#SBATCH -J fold -t 10 -c 2\ntrue\n")
    spec = spec_of(script="my job.sh", cpus="8")
    assert (spec.name, spec.time_limit_s, spec.resources.cpus_per_task) == ("fold", 600, 8)
    assert spec_of(script="'my job.sh' a 'b c'").arguments == ("a", "b c")


def test_further_options_reach_the_job_and_a_field_overrides_them():
    spec = spec_of(command="true", time="2h", more="--qos high -t 5 -J 'a b' -d afterok:12")
    assert (spec.qos, spec.time_limit_s, spec.name) == ("high", 7200, "a b")
    assert spec.dependencies[0].job == "12"


@pytest.mark.parametrize("more", ["qos=high", "--qos", "--time=soon", "--test-only", "-J 'a", "--"])
def test_a_wrong_further_option_is_refused_beside_its_field(more):
    assert list(read_draft({"command": "true", "more": more}, PARTITIONS).problems) == ["more"]


def test_every_wrong_field_is_named_at_once():
    wrong = dict.fromkeys(("time", "cpus", "memory", "gpus", "nodes", "partition", "array"), "?")
    reading = read_draft({"command": "true", **wrong}, PARTITIONS)
    assert reading.submission is None
    assert set(reading.problems) == set(wrong)


@pytest.mark.parametrize("script", ["absent.sh", "pipe", ".", "'open", "--help", "''"])
def test_what_is_not_a_script_is_refused_beside_its_field(folder, script):
    os.mkfifo(folder / "pipe")
    assert list(read_draft({"script": script}, PARTITIONS).problems) == ["script"]


@given(st.dictionaries(st.sampled_from([entry.name for entry in ENTRIES]), st.text(max_size=8)))
def test_anything_typed_gives_a_job_or_a_reason(typed):
    reading = read_draft({"command": "true", **typed}, PARTITIONS)
    if typed.get("command", "true").strip():
        assert (reading.submission is None) == bool(reading.problems)
    assert set(reading.problems) <= {entry.name for entry in ENTRIES}
