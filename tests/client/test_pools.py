import tomllib
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import quarterdeck as qd
from quarterdeck.client.pools import PoolSettings
from quarterdeck.engine.runtime.pools.declaring import KEYS

ELASTIC = {"cpus": 1, "start": "false", "stop": "true"}


@pytest.fixture
def file(shared_deck):
    return Path(shared_deck.home.cluster_file)


def test_pools_are_added_to_the_cluster_file_and_each_that_exists_is_removed(cluster, file):
    before = tomllib.loads(file.read_text())
    settings = {"idle_timeout": timedelta(minutes=2), "price": np.float32(1.5), "budget": None}
    cluster.pools.add("elastic", "east", names=["e1", "e2"], **ELASTIC, **settings)
    cluster.pools.add("elastic", names="w1", features=[], max_nodes=np.int64(1), **ELASTIC)
    pools = {each["name"]: each for each in cluster.pools}
    assert pools.keys() == {"east", "elastic"}
    assert (pools["east"]["max_nodes"], pools["east"]["price"]) == (2, 1.5)
    assert cluster.pools["east"]["max_nodes"] == 2
    assert ("east" in cluster.pools, "eest" in cluster.pools) == (True, False)
    with pytest.raises(qd.NotFoundError, match="did you mean east"):
        cluster.pools["eest"]
    assert tomllib.loads(file.read_text())["pools"][0]["idle_timeout"] == "120s"
    with pytest.raises(qd.QuarterdeckError, match="north"):
        cluster.pools.remove("east", "north", "elastic")
    assert list(cluster.pools) == []
    assert tomllib.loads(file.read_text()) == before


def test_the_keywords_are_the_commands_options():
    assert PoolSettings.__optional_keys__ == {*KEYS, "options"}


def test_pools_that_are_added_at_once_are_all_kept(cluster, file):
    def add(name):
        cluster.pools.add("elastic", name, names=f"{name}1", **ELASTIC)

    names = list("abcdef")
    with ThreadPoolExecutor(len(names)) as threads:
        list(threads.map(add, names))
        assert sorted(each["name"] for each in cluster.pools) == names
        list(threads.map(cluster.pools.remove, names))
    assert "pools" not in tomllib.loads(file.read_text())


@pytest.mark.parametrize(
    ("provider", "settings", "error", "words"),
    [
        ("manual", {"max_node": 2}, TypeError, "did you mean 'max_nodes'"),
        ("manual", {"idle_timeout": 5}, TypeError, "needs a unit"),
        ("manual", {"cpus": [1]}, TypeError, "can't be a list"),
        ("manual", {"cpus": True}, TypeError, "can't be a bool"),
        ("manual", {"cpus": 0}, qd.InvalidError, "cpus"),
        ("manul", {}, qd.InvalidError, "manual"),
        ("pbs", {"cpus": 1, "options": ["-N", "my job"]}, qd.InvalidError, "-N"),
    ],
)
def test_a_bad_pool_leaves_the_file_as_it_was(cluster, file, provider, settings, error, words):
    before = file.read_bytes()
    with pytest.raises(error, match=words):
        cluster.pools.add(provider, **settings)
    assert file.read_bytes() == before


def test_the_file_of_another_host_or_of_a_shared_cluster_is_left_to_the_command(
    cluster, tmp_path, monkeypatch
):
    monkeypatch.setattr(cluster._connection, "host", "login1")
    with pytest.raises(qd.UnsupportedError, match="on login1; run `qdeck pool` there"):
        cluster.pools.add("manual")
    (tmp_path / "run").mkdir()
    with qd.Cluster(home=tmp_path) as shared, pytest.raises(qd.DeniedError, match="sudo qdeck"):
        shared.pools.add("manual")
    assert not (tmp_path / "cluster.toml").exists()
