from quarterdeck.engine.reports.loading import load


def test_a_job_that_ends_while_the_ledger_is_read_is_there_once(site_at, monkeypatch):
    site = site_at("2027-03-01 00:00", '[[nodes]]\nnames = "n1"')
    ended, ending, running = (site.submit(run_s=run_s) for run_s in (10, 100, 1000))
    site.run(50)
    ask = site.ask

    def slowly(query):
        reply = ask(query)
        site.run(100 * query.running)
        return reply

    monkeypatch.setattr(site, "ask", slowly)
    entries = load(site, 0, site.world.now + 1000, ("job", "run_s"))
    found = sorted(zip(map(str, entries.job), entries.run_s, strict=True))
    assert found == [(ended, 10), (ending, 100), (running, 50)]
