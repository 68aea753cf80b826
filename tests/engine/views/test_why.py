import pytest

from quarterdeck.client.queries import options_for
from quarterdeck.engine.api.jobs import Explain
from quarterdeck.engine.api.reservations import Reserve
from quarterdeck.engine.api.spec import Repeat, ReservationSpec, When
from quarterdeck.engine.api.submission import Fits, Preview
from quarterdeck.engine.api.summary import Watch
from quarterdeck.engine.slurm.editing import read_edit
from support.simulated import START, Simulated

ONE = '[[nodes]]\nnames = "n1"\n'
SCARCE = (
    'licenses = ["ansys:1"]\n[[nodes]]\nnames = "a1"\ngres = ["fpga:1"]\ngpus = "t4:1"\n'
    '[[nodes]]\nnames = "b[1-2]"\n'
)


def preview(sim, options):
    return sim.ask(Preview(sim.spec(options)))


def preempting(mode):
    return Simulated(
        f'{ONE}[[partitions]]\nname = "lo"\npreempt_mode = "{mode}"\ngrace = "2m"\n'
        '[[partitions]]\nname = "hi"\npreempts = ["lo"]'
    )


def reserve(sim, nodes, in_s, for_s, **more):
    start = When(in_s, relative=True)
    sim.ask(Reserve(ReservationSpec("class", nodes, start, for_s, users=("u02",), **more)))


def test_a_preview_waits_out_the_delay_of_a_dependency_that_is_met():
    sim = Simulated()
    options = f"-d after:{sim.submit(run_s=10)}+5"
    sim.run(60)
    told, job = preview(sim, options), sim.submit(options)
    sim.run(600)
    assert told.text.startswith("Starts about")
    assert told.start - START == sim.started_at(job) == 300


def test_the_limit_that_why_suggests_is_that_of_fits_and_still_works_a_minute_later():
    sim = Simulated()
    sim.submit("--exclusive -t 60"), sim.submit("-N 2 --exclusive -t 10")
    assert "--time=58m " in sim.why(sim.submit("-t 90"))
    assert options_for(sim.ask(Fits()).rows[0])[-1] == "58m"
    sim.run(60)
    assert sim.states(sim.submit("-t 58m")) == ["RUNNING"]


@pytest.mark.parametrize(
    ("mode", "words", "wait_s"),
    [("suspend", "Starts now, by suspending 1.", 0), ("cancel", "It would preempt 1 now", 120)],
)
def test_a_preview_says_whom_a_job_would_preempt_and_preempts_nobody(mode, words, wait_s):
    sim = preempting(mode)
    victim = sim.submit("-c 4 -t 60", stop_s=10**6)
    told = preview(sim, "-p hi -c 2 -t 5")
    assert words in told.text
    assert sim.states(victim) == ["RUNNING"]
    urgent = sim.submit("-p hi -c 2 -t 5")
    sim.run(200)
    assert told.start - START == sim.started_at(urgent) == wait_s


def test_a_preview_promises_no_preemption_where_there_is_no_victim():
    sim = preempting("cancel")
    sim.submit("-p hi -c 4 -t 60")
    told = preview(sim, "-p hi -t 5")
    assert (told.start - START, "preempt" in told.text) == (3600, False)


def test_a_preemptor_is_told_of_its_victims_grace_and_offered_nothing_smaller():
    sim = preempting("cancel")
    victim = sim.submit("-c 3 -t 60", stop_s=10**6)
    why = sim.why(sim.submit("-p hi -c 4 -t 5"))
    assert f"It has preempted {victim}, whose grace time ends" in why
    assert "would start now" not in why


def test_suspension_is_named_by_the_victim_by_those_behind_it_and_in_the_summary():
    sim = preempting("suspend")
    victim, urgent = sim.submit("-c 4 -t 60"), sim.submit("-p hi -c 4 -t 5")
    behind = sim.why(sim.submit("-c 4 -t 5"))
    assert f"It is suspended for job {urgent}," in sim.why(victim)
    assert f"{victim} may stay suspended" in behind
    assert "predicted" not in behind
    summary = sim.ask(Watch())
    assert (summary.jobs_running, summary.jobs_suspended, summary.jobs_pending) == (1, 1, 1)


def test_fits_lists_each_gpu_model_and_all_the_nodes_that_could_be_had():
    sim = Simulated(f'{ONE}gpus = ["a100:2", "t4:1"]\n[[nodes]]\nnames = "n[2-3]"')
    gaps = sim.ask(Fits()).rows
    assert {(gap.nodes, gap.gpus, gap.gpu_model) for gap in gaps} == {
        (1, 3, None),
        (1, 2, "a100"),
        (1, 1, "t4"),
        (3, 0, None),
    }
    for gap in gaps:
        assert preview(sim, " ".join(options_for(gap))).text == "Starts now."


def test_a_job_that_fits_between_no_two_windows_waits_for_the_reservation():
    sim = Simulated()
    reserve(sim, ("n1", "n2"), 600, 3600, repeat=Repeat.DAILY)
    job = sim.submit("-t 23:30:00")
    assert sim.row(job).reason == "Reservation"
    assert "No gap around reservation class" in sim.why(job)


@pytest.mark.parametrize("scarce", ["-L ansys", "--gres=fpga:1", "--gpus=1"])
def test_the_holder_of_what_is_scarce_is_named_and_no_bystander(scarce):
    sim = Simulated(SCARCE)
    holder = sim.submit(f"{scarce} -w a1 -t 30")
    sim.submit("-w a1 -t 20"), sim.submit("-w b1 -c 4 -t 60"), sim.submit("-w b1 -c 4 -t 60")
    job, next_job = sim.submit(f"{scarce} -t 10"), sim.submit(f"{scarce} -t 10")
    why = sim.ask(Explain(job))
    assert why.blockers == (holder,)
    assert f"It waits for {holder} to end" in why.text
    assert "first in line" not in why.text + sim.why(next_job)
    assert f"Job {job} waits for the same resources" in sim.why(next_job)


def test_nodes_that_have_none_of_a_resource_are_not_said_to_lack_it():
    sim = Simulated(SCARCE)
    sim.submit("--gres=fpga:1")
    assert "1 node lacks free fpga" in sim.why(sim.submit("--gres=fpga:1"))


def test_a_job_behind_an_open_reservation_waits_for_that_and_not_for_jobs():
    sim = Simulated(ONE)
    reserve(sim, ("n1",), 0, 3600)
    sim.submit("--reservation=class -t 10", user="u02")
    why = sim.ask(Explain(sim.submit("-t 10")))
    assert "Reservation class is open" in why.text
    assert "It waits for reservation class to close" in why.text
    assert (why.blockers, "free now" in why.text) == ((), False)


def test_a_job_that_waits_for_one_switch_is_told_to_accept_more():
    leaves = {"s1": "n[1-2]", "s2": "n[3-4]"}
    sim = Simulated(
        '[[nodes]]\nnames = "n[1-4]"\n[[switches]]\nname = "top"\nswitches = ["s1", "s2"]\n'
        + "".join(f'[[switches]]\nname = "{s}"\nnodes = "{n}"\n' for s, n in leaves.items())
    )
    sim.submit("--exclusive -w n1 -t 10"), sim.submit("--exclusive -w n3 -t 10")
    job = sim.submit("--exclusive -N 2 --switches=1@2h -t 60")
    assert "It would start now with --switches=2" in sim.why(job)
    assert not sim.ask(read_edit([job, "--switches=2"], cwd="/work").request).errors
    assert sim.states(job) == ["RUNNING"]


def test_a_limit_names_the_reserved_job_that_it_counts_and_a_remedy():
    sim = Simulated('user_limits = { running = 1 }\n[[nodes]]\nnames = "n[1-2]"')
    sim.submit("-c 4 -t 10", user="u02")
    wide = sim.submit("-N 2 -c 3 -t 10")
    why = sim.why(sim.submit("-t 60"))
    assert f"the start that is reserved for {wide}" in why
    assert "`qdeck reload`" in why


def test_a_limit_that_is_kept_for_an_overdue_job_names_it_and_offers_nothing_smaller():
    sim = Simulated(f"user_limits = {{ cpus = 3 }}\n{ONE}")
    sim.submit("-t 30-0")
    overdue = sim.submit("-c 3 -t 10")
    sim.run(20 * 86400)
    why = sim.why(sim.submit("-t 10"))
    assert f"kept for job {overdue}" in why
    assert "would be within it" not in why


def test_a_preview_says_that_a_deadline_would_be_missed_or_a_limit_cut():
    sim = Simulated(ONE)
    sim.submit("-c 3 -t 60")
    missed = preview(sim, "-c 2 -t 10 --deadline=now+30minutes")
    assert missed.start is None
    assert "(in 1h), unless jobs end early" in missed.text
    assert "(in 20m), or it is given up" in missed.text
    cut = preview(sim, "-t 60 --time-min=10 --deadline=now+30minutes")
    assert cut.text == "Starts now. Its time limit would be cut from 1h to 30m."


def test_under_fcfs_a_deadline_does_not_take_a_preview_past_the_first_in_line():
    sim = Simulated(f'[scheduling]\nbackfill = "fcfs"\n{ONE}')
    sim.submit("-c 3 -t 10"), sim.submit("-c 4 -t 10")
    assert preview(sim, "-t 5 --deadline=now+60minutes").start == START + 1200


def test_the_tasks_that_a_job_depends_on_are_its_blockers_each_once():
    sim = Simulated(ONE)
    array = sim.submit("--array=1-3")
    job = sim.submit(f"-d afterok:{array}_1:{array}_2,afterany:{array}_2")
    assert sim.ask(Explain(job)).blockers == (f"{array}_1", f"{array}_2")
