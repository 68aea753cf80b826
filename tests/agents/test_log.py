from quarterdeck.agents import log


def test_the_log_rotates_and_keeps_the_latest_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "_path", str(tmp_path / "agent.log"))
    for number in range(50):
        log.log(f"{'x' * 100_000} {number}")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["agent.log", "agent.log.1"]
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 2.5 * log.MAX_BYTES
    assert (tmp_path / "agent.log").read_text().endswith(" 49\n")
