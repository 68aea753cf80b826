import codecs
from pathlib import Path

import pytest

from quarterdeck.engine.api.errors import InvalidError, NotFoundError, UnavailableError
from quarterdeck.engine.config.pool_file import PoolFile
from quarterdeck.engine.config.reader import read_cluster
from support.pools import CLOUD, FIXED, SLURM
from support.simulated import cluster_from


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SLURM + 'start = "up"', "start means nothing to a pool whose provider is slurm"),
        (SLURM + "budget = 5", "a budget needs a price"),
        (SLURM + 'options = "-p gpu --time=5"', "give it as the pool's time"),
        (SLURM + 'options = "-A \'lab"', "can't be split"),
        (SLURM + "max_node = 5", "did you mean max_nodes"),
        (SLURM + 'partitions = "gpu"', "there is no partition"),
        (SLURM + SLURM, "pool hpc is already declared"),
        ('kill_wait = "5m"' + SLURM + 'time = "5m"', "time leaves jobs none"),
        (CLOUD.replace('stop = "down"', ""), "stop is missing"),
        (CLOUD.replace("e[1-4]", "n1") + FIXED, r"n1 is also in \[\[nodes\]\]"),
        (SLURM.replace('"slurm"', '"lsf"'), '"slurm" or "pbs"'),
    ],
)
def test_a_fault_is_named_with_its_line(text, words):
    with pytest.raises(InvalidError, match=rf"cluster.toml:\d+: .*{words}"):
        cluster_from(text)


def change(path, content):
    with PoolFile(str(path)).changed_to(content):
        return read_cluster(str(path))


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
    ],
)
def test_adding_and_removing_a_pool_leaves_the_rest_as_it_was_saved(tmp_path, save):
    path, saved = tmp_path / "cluster.toml", save(f"# Mine.\n{FIXED}{CLOUD}# The end.\n")
    path.write_bytes(saved)
    keys = {"name": "hpc", "provider": "slurm", "setup": 'echo "a\\b"\nmodule load é'}
    cluster = change(path, PoolFile(str(path)).adding(keys))
    assert [pool.setup for pool in cluster.pools] == ["", keys["setup"]]
    change(path, PoolFile(str(path)).removing("HPC"))
    assert path.read_bytes() == saved


def test_a_file_of_pools_alone_never_makes_this_machine_a_node(tmp_path):
    path, keys = tmp_path / "new" / "cluster.toml", {"name": "hpc", "provider": "slurm"}
    for _ in range(2):
        assert change(path, PoolFile(str(path)).adding(keys)).nodes == ()
        assert change(path, PoolFile(str(path)).removing("hpc")).nodes == ()
    with pytest.raises(NotFoundError):
        PoolFile(str(path)).removing("hpc")


def test_a_change_that_the_engine_refuses_is_taken_back(tmp_path):
    Path(path := tmp_path / "cluster.toml").write_text(FIXED + SLURM)
    file = PoolFile(str(path))
    with pytest.raises(InvalidError), file.changed_to(file.removing("hpc")):
        raise InvalidError("no")
    assert path.read_text() == FIXED + SLURM


def test_a_file_that_cannot_be_written_says_so(tmp_path):
    (tmp_path / "home").write_text("no folder")
    file = PoolFile(str(tmp_path / "home" / "cluster.toml"))
    content = file.adding({"name": "hpc", "provider": "slurm"})
    with pytest.raises(InvalidError, match="can't write"), file.changed_to(content):
        pass


def test_a_change_that_the_engine_may_have_taken_stays_and_says_so(tmp_path):
    file = PoolFile(str(path := tmp_path / "cluster.toml"))
    content = file.adding({"name": "p", "provider": "manual"})
    changed = pytest.raises(UnavailableError, match=r"is changed, but may not .*: no answer; wait")
    with changed, file.changed_to(content):
        raise UnavailableError("no answer", "wait")
    assert path.read_bytes() == content
