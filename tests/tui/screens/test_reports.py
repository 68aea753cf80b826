import json

import pandas as pd
import pytest

from quarterdeck.engine.api.reports import Question, Subject
from quarterdeck.engine.api.workplace import Workplace
from quarterdeck.engine.reports.report import make_report
from support.backends import still_demo
from support.console import console


async def test_history_opens_reports_by_subject_grouping_and_period(home):
    backend = still_demo("gpu-lab")
    hours = make_report(backend, Question(Subject.USE)).total.core_hours
    async with console(backend, home, (100, 30)) as user:
        await user.press("7", "U")
        await user.see("Use by user", f"{hours:,.1f}", "These figures are simulated")
        await user.press("tab", "b")
        await user.see("Waits by account", "MEDIAN", "qdeck report waits --by account")
        await user.press("p", "p", "p", "p")
        await user.see("No job ran in this period (last-month)")
    backend.close()


async def test_the_capacity_report_names_what_jobs_waited_for(small, home):
    for _ in range(12):
        small.submit("--gpus=1 --time=20", run_s=600)
    small.run(7200)
    async with console(small, home) as user:
        await user.type(":report capacty", "enter")
        await user.see("did you mean capacity?")
        await user.type(":report capacity", "enter")
        await user.see("The bottleneck is GPUs.", "as it is", "FULL WHILE JOBS WAITED", "12 recent")
        await user.type("/nobody", "enter")
        await user.see("The bottleneck is GPUs.", "the jobs of all users and accounts")


@pytest.fixture
def shared(small):
    for user in ("alice", "bob"):
        small.submit("--time=20", run_s=600, user=user)
    small.run(3600)
    return small


async def test_a_report_is_narrowed_by_user_and_stays_so_for_the_next(shared, home):
    async with console(shared, home, (80, 24)) as user:
        await user.type(":report", "enter")
        await user.see("Use by user", "alice", "bob")
        await user.type("/alise", "enter")
        await user.see("did you mean alice?")
        await user.press("/", "ctrl+u", *"alice", "enter")
        await user.see("only user alice", "qdeck report use --by user --user alice")
        assert "bob" not in user.screen
        await user.press("tab")
        await user.see("Waits by user", "only user alice")


async def test_dates_are_checked_in_the_form_and_give_way_to_the_next_period(shared, home):
    async with console(shared, home) as user:
        await user.type(":report", "enter")
        await user.see("Use by user")
        await user.press("/", "tab", "tab", "tab", "tab", *"march", "enter")
        await user.see("Not narrowed", '"march" is not a period; write it as')
        await user.press("ctrl+u", *"1990", "tab", *"1989", "enter")
        await user.see("Not narrowed", "1990 is not before 1989")
        await user.press("tab", "ctrl+u", *"1991", "enter")
        await user.see("No job ran in this period (since 1990 until 1991)")
        await user.press("p")
        await user.see("Use by user", "alice")


@pytest.mark.parametrize("ending", ["csv", "JSON", "parquet"])
async def test_the_report_that_is_shown_is_saved(shared, home, tmp_path, ending):
    file = tmp_path / f"bob.{ending}"
    async with console(shared, home, workplace=Workplace(str(tmp_path), {})) as user:
        await user.type(":report", "enter")
        await user.see("Use by user")
        await user.type("/bob", "enter")
        await user.see("only user bob")
        await user.type(f"s{file.name}", "enter")
        await user.see(f"Saved {file}")
    if ending == "JSON":
        table = pd.DataFrame(json.loads(file.read_text())["rows"])
    else:
        table = getattr(pd, f"read_{ending}")(file)
    assert list(table.user) == ["bob"]


async def test_saving_names_a_bad_place_and_asks_before_it_replaces_a_file(shared, home, tmp_path):
    (file := tmp_path / "use-by-user.csv").write_text("mine")
    (tmp_path / "folder.csv").mkdir()
    async with console(shared, home, workplace=Workplace(str(tmp_path), {})) as user:
        await user.type(":report", "enter")
        await user.see("Use by user")
        await user.press("s")
        for name, words in (
            ("a.xlsx", "a.xlsx names no format; end it in .csv"),
            ("none/a.csv", "there is no folder"),
            ("folder.csv", "report.csv"),
            ("", "again to replace it"),
        ):
            await user.press("ctrl+u", *name, "enter")
            await user.see("Not saved", words)
        assert file.read_text() == "mine"
        await user.press("enter")
        await user.see(f"Saved {file}")
    assert "alice" in file.read_text()
