import json

import pytest

from quarterdeck.engine.api.reports import Subject

HOUR = 3600
CLUSTER = '[[nodes]]\nnames = "n[1-4]"\ngpus = ["a100"]'


@pytest.fixture
def site(site_at):
    site = site_at("2027-03-01 20:00", CLUSTER)
    site.submit("-c4", "ana", run_s=6 * HOUR)
    site.submit("-J '\x1b[2J'", "ben", run_s=HOUR, exit_code=1)
    site.until("2027-03-02 12:00")
    return site


def test_a_table_has_its_period_and_a_total(site, qdeck_report):
    assert qdeck_report(site, "--by", "Day,user", "--since", "2027-03").out.splitlines() == [
        "Use by day and user, 2027-03-01 to 2027-03-02 12:00, Europe/Berlin",
        "DAY         USER  JOBS  CORE H  GPU H  GiB H",
        "2027-03-01  ana      1    16.0    0.0    0.0",
        "2027-03-01  ben      1     1.0    0.0    0.0",
        "2027-03-02  ana      1     8.0    0.0    0.0",
        "total                2    25.0    0.0    0.0",
    ]


def test_a_heading_names_the_last_day_that_counts(site, qdeck_report):
    for period, words in (("2027-02", "2027-02-01 to 2027-02-28"), ("yesterday", "2027-03-01")):
        heading = qdeck_report(site, "--period", period).out.splitlines()[0]
        assert heading == f"Use by user, {words}, Europe/Berlin"


def test_a_name_that_no_job_has_is_noted(site, qdeck_report, tmp_path):
    printed = qdeck_report(site, "-u", "ANA,benn", "--csv", "-o", tmp_path / "use.csv")
    assert "the user 'benn'; did you mean ben?" in printed.err
    assert "ANA" not in printed.err
    assert (tmp_path / "use.csv").read_text().splitlines()[1:] == ['"ana",1,24,0,0']


def test_short_waits_are_not_plotted_in_hours(site_at, qdeck_report):
    site = site_at("2027-03-01 00:00", CLUSTER)
    for _ in range(2):
        site.submit("-N4 -c4", run_s=600)
    site.run(HOUR)
    assert "MEAN, minutes" in qdeck_report(site, "waits", "--plot").out


@pytest.mark.parametrize("subject", Subject)
def test_each_report_in_each_form_with_jobs_and_without(site, qdeck_report, subject):
    for form in ((), ("--plot",), ("--plot", "--by=week"), ("--csv",)):
        printed = qdeck_report(site, subject, "--by=name", *form).out
        assert printed
        assert form == ("--csv",) or "\x1b" not in printed
    assert "No job ran then." in qdeck_report(site, subject, "--period=2020").out
    assert json.loads(qdeck_report(site, subject, "--period=2021", "--json").out)["rows"] == []


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("wiats", "did you mean waits?"),
        ("--by acount", "did you mean account?"),
        ("--by day,month", "one kind of period"),
        ("--time-zone Europe/Berln", "did you mean Europe/Berlin?"),
        ("--since 2027-03 --until 2027-01", "is not before"),
        ("-o bill.xlsx", "end it in .csv"),
        ("-o no/such/bill.csv", "there is no folder no/such"),
        ("--json -o bill.csv", "one form, not csv and json"),
        ("--period 2030", "2030 has not begun"),
        ("--period 2027-03-01T08:00", "is a moment"),
        ("use --prices p.toml", "is for the chargeback report"),
        ("capacity -p mian", "did you mean main?"),
        ("capacity --more lots", "write it as 25%"),
        ("capacity --period 2020", "no job ran"),
    ],
)
def test_a_mistake_is_named(site, qdeck_report, words, said):
    assert said in qdeck_report(site, *words.split(), code=2).err


@pytest.mark.parametrize(
    ("options", "scarce", "added"),
    [("-c4", "cpus", 16), ("--mem 12G", "memory", 65536), ("--gpus 1", "gpus", 4)],
)
def test_capacity_finds_what_is_scarce(site_at, qdeck_report, options, scarce, added):
    site = site_at("2027-03-01 00:00", CLUSTER)
    for _ in range(8):
        site.submit(f"-t 60 {options}", run_s=HOUR - 1)
    site.run(2 * HOUR)
    report = json.loads(qdeck_report(site, "capacity", "--more", "100%", "--json").out)
    tried = {each["more_of"]: each for each in report["simulated"]}
    assert report["bottleneck"] == scarce
    assert tried[None]["mean_wait_s"] == report["mean_wait_s"] == (HOUR - 1) / 2
    assert (tried[scarce]["added"], tried[scarce]["mean_wait_s"]) == (added, 0)
    fullest = max(report["resources"], key=lambda each: each["held_percent"])
    assert fullest["resource"] == scarce


def test_a_slow_replay_is_cut_short_and_every_trial_has_the_same_runs(
    site_at, qdeck_report, monkeypatch
):
    site = site_at("2027-03-01 00:00", CLUSTER)
    for _ in range(8):
        site.submit("-t 60 -c4", run_s=HOUR - 1)
        site.run(1)
    site.run(2 * HOUR)
    monkeypatch.setattr("quarterdeck.engine.sim.replay.capacity.FIRST_REPLAY_CPU_S", -1)
    report = json.loads(qdeck_report(site, "capacity", "--json").out)
    assert {each["jobs"] for each in report["simulated"]} == {1}
    assert report["mean_wait_s"] == 0


def test_capacity_says_what_it_leaves_out_and_when_its_replay_is_unlike_the_past(
    site_at, qdeck_report
):
    site = site_at("2027-03-01 00:00", f"{CLUSTER}\n[[qos]]\nname = 'one'\nlimits.running = 1")
    for _ in range(5):
        site.submit("--qos one", run_s=HOUR)
    site.submit("--hold")
    site.run(2 * HOUR + 60)
    waiting, unlike = json.loads(qdeck_report(site, "capacity", "--json").out)["notes"]
    assert "2 jobs still waiting" in waiting
    assert "far from the real ones" in unlike
    past = qdeck_report(site, "capacity", "--until", "2027-03-01T00:30", "--json")
    assert json.loads(past.out)["notes"] == []


def test_an_idle_cluster_has_no_bottleneck(site, qdeck_report):
    assert "There is no bottleneck" in qdeck_report(site, "capacity").out


def test_a_mean_wait_of_under_a_second_is_no_bottleneck(site_at, qdeck_report):
    site = site_at("2027-03-01 00:00", CLUSTER)
    for _ in range(5):
        site.submit("-c4", run_s=2)
    site.run(HOUR)
    report = json.loads(qdeck_report(site, "capacity", "--more", "100%", "--json").out)
    assert 0 < report["simulated"][0]["mean_wait_s"] < 1
    assert report["bottleneck"] is None
