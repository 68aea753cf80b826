"""A long queue is ranked in numpy, and must come out as sorting each job would have it."""

from random import Random

import pytest

from quarterdeck.engine.api.jobs import Cancel
from quarterdeck.engine.policy import queue as queue_module
from quarterdeck.engine.policy.queue import Queue
from support.simulated import Simulated


def in_order(survey):
    queue = Queue(survey)
    list(queue.fill())
    return [entry[3] for entry in queue.drain()]


@pytest.mark.parametrize("policy", ["easy", "predictive"])
def test_a_long_queue_comes_out_in_order_of_priority_as_it_changes(policy, monkeypatch):
    monkeypatch.setattr(queue_module, "_SHORT", 0)
    sim = Simulated(f'[scheduling]\nbackfill = "{policy}"\n[[nodes]]\nnames = "n[1-2]"')
    random, state = Random(1), sim.world.engine.state
    for _ in range(12):
        for _ in range(15):
            asks = f"-c {random.randint(2, 4)} -t {random.choice((10, 90))}"
            nice = f" --nice={random.choice((0, 0, 40))}"
            sim.submit(asks + nice, f"u{random.randrange(4)}", run_s=random.randint(30, 600))
            sim.run(random.randint(0, 40))
        job = state.jobs[random.choice(state.by_age)[1]]
        assert not sim.ask(Cancel((str(job.id),)), job.user).errors
        survey = sim.world.engine.scheduler.survey
        survey.turn_to(sim.world.now)
        entries = (survey.priorities.entry(state.jobs[n].terms, at, n) for at, n in state.by_age)
        assert in_order(survey) == [entry[3] for entry in sorted(entries)]
    assert len(state.by_age) > 100
