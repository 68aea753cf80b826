def states(deck, *words):
    return {node["name"]: node["state"] for node in deck.json("nodes", *words)}


def test_drain_and_resume_take_host_lists(deck):
    deck.local_nodes("n[1-3]")
    deck.run("up")
    deck.run("drain", "n[1-2]", "--reason", "new\ndriver")
    assert states(deck) == {"n1": "drained", "n2": "drained", "n3": "idle"}
    assert states(deck, "n[2-3]") == {"n2": "drained", "n3": "idle"}
    _, *rows = deck.run("nodes", "state:drained").stdout.splitlines()
    assert ["new␊driver" in row for row in rows] == [True, True]
    assert any("driver" in event["text"] for event in deck.json("events", "n1"))
    assert deck.run("resume", "n1", "n9", check=False).returncode == 1
    assert states(deck, "state:drained") == {"n2": "drained"}


def test_a_node_that_answers_cannot_be_declared_lost(deck):
    deck.run("up")
    done = deck.run("lost", "n1", check=False)
    assert (done.returncode, "n1" in done.stderr) == (1, True)


def test_a_node_that_is_out_of_reach_is_named_and_its_figures_are_unknown(deck):
    broken = '[[nodes]]\nnames = "bad"\nhost = "localhost"\nagent_dir = "/dev/null/agents"\n'
    deck.local_nodes(more=broken)
    assert "qdeck: bad: " in deck.run("up").stderr
    assert deck.run("nodes", "bad").stdout.splitlines()[1].split()[3:6] == ["0/-", "0M/-", "0/-"]
    assert deck.json("lost", "bad")["errors"] == []
