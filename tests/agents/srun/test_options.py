import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.agents.srun import plan
from quarterdeck.agents.srun.options import SHORT_FORMS, TAKES_VALUE, StepError, parse

TWO_NODES = {"SLURM_JOB_NUM_NODES": "2", "SLURM_NTASKS": "8", "SLURMD_NODENAME": "n1"}


def count(line, job):
    return plan.task_count(parse(line.split())[0], job)


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("-n 2 -ln3", {"ntasks": "3", "label": ""}),
        ("--cpu_bind cores --unbuf", {"cpu-bind": "cores", "unbuffered": ""}),
        ("--exclusive -K", {"exclusive": "", "kill-on-bad-exit": ""}),
        ("--mem 4G -K1 --", {"mem": "4G", "kill-on-bad-exit": "1"}),
    ],
)
def test_options_end_at_the_command(line, options):
    assert parse([*line.split(), "app", "-n", "9"]) == (options, ["app", "-n", "9"])


@given(st.sampled_from(sorted(TAKES_VALUE)), st.text(min_size=1), st.lists(st.text()))
def test_every_spelling_of_a_value_means_the_same(name, value, arguments):
    spellings = [[f"--{name}", value], [f"--{name}={value}"]]
    if short := SHORT_FORMS[name]:
        spellings += [[f"-{short}", value], [f"-{short}{value}"]]
    for spelling in spellings:
        assert parse([*spelling, "app", *arguments]) == ({name: value}, ["app", *arguments])


@given(st.lists(st.text("-=nNwlr01²a ", max_size=5)))
def test_any_command_line_is_read_or_refused(arguments):
    with contextlib.suppress(StepError):
        assert 1 <= plan.task_count(parse(arguments)[0], {}) <= plan.MAX_TASKS


@pytest.mark.parametrize(
    ("line", "job", "tasks"),
    [
        ("", {}, 1),
        ("", {"SLURM_NTASKS": "4"}, 4),
        ("--ntasks-per-node=3 -N1-4", {}, 3),
        ("-n1", TWO_NODES, 1),
        ("-w n1 -n2", TWO_NODES, 2),
        ("-N1", {**TWO_NODES, "SLURM_NTASKS_PER_NODE": "4"}, 4),
    ],
)
def test_the_tasks_come_from_the_options_or_else_the_job(line, job, tasks):
    assert count(line, job) == tasks


@pytest.mark.parametrize(
    ("line", "named"),
    [
        *((line, "across nodes") for line in ("", "-N2", "-n2", "-w n2", "-w n1,n2", "-n1 -r1")),
        ("--ntasks-per-node=1", "across nodes"),
        ("-N1 -n2 --mpi=pmix", "mpirun"),
        ("--ntaks=1", "--ntasks"),
        ("--nt=1", "write it out"),
        ("-n0", "number of tasks"),
        ("-n", "needs a value"),
    ],
)
def test_a_step_is_refused_rather_than_run_differently(line, named):
    with pytest.raises(StepError, match=named):
        count(line, TWO_NODES)


@given(st.text().filter(lambda text: "\\" not in text), st.integers(0, 999))
def test_file_names_fill_in_fields_and_keep_the_rest(text, rank):
    task = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "1", "SLURM_PROCID": str(rank)}
    assert plan.file_name(f"{text.replace('%', '%%')}%J-%3t", task) == f"{text}7.1-{rank:03}"
