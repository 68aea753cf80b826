import pytest

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.config.from_slurm.conversion import convert
from quarterdeck.engine.core.cluster import Backfill, Billing, PreemptMode, Slicing, Switch

FILES = {
    "slurm.conf": """\
ClusterName=lab
SlurmctldHost=head(10.0.0.1)
KillWait=45
Licenses=ansys*4,matlab
MailProg=/usr/bin/mail
Prolog=/etc/slurm/prolog.d/*
MaxMemPerCPU=8000   # for all
PriorityType=priority/multifactor
PriorityWeightAge=2000 PriorityWeightFairshare=50000
PriorityDecayHalfLife=14-0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
Include /etc/slurm/nodes/%c.conf
NodeSet=fast Feature=ib
PartitionName=DEFAULT MaxTime=2-0 DefaultTime=60 State=UP
PartitionName=cpu Nodes=c[01-02],\\
c[03-04] Default=YES
PartitionName=gpu Nodes=g[1-2] PriorityTier=10 PreemptMode=OFF AllowGroups=ml \\
    TRESBillingWeights="CPU=1.0, Mem=0.25G,GRES/gpu=8,License/ansys=2"
PartitionName=idle Nodes=fast,g[1-2] MaxTime=INFINITE PriorityTier=0 GraceTime=120
PartitionName=gone Nodes=""
""",
    "nodes/lab.conf": """\
NodeName=DEFAULT Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=64000
NodeName=c[01-02] Feature=IB,avx512 State=UNKNOWN
NodeName=DEFAULT RealMemory=131072
NodeName=c[03-04] NodeAddr=10.0.0.[13-14] CPUs=8 Gres=fpga:2,mps:100
NodeName=g1 Gres=gpu:3 MemSpecLimit=1024
NodeName=g2 Gres=gpu:A100:2,gpu:t4:1 Weight=20
NodeName=spare
NodeName=cloud[1-9] State=CLOUD
""",
    "gres.conf": """\
NodeName=g1 Name=gpu Type=t4 File=/dev/nvidia2
NodeName=g1 Name=gpu Type=v100 File=/dev/nvidia[0-1]
""",
    "topology.conf": """\
SwitchName=leaf1 Nodes=c[01-04],spare
SwitchName=leaf2 Nodes=g[1-2]
SwitchName=leaf3 Nodes=cloud[1-9]
SwitchName=spine1 Switches=leaf[1-3]
SwitchName=spine2 Switches=leaf[1-3]
""",
}


@pytest.fixture
def converted(tmp_path):
    def converted(files=FILES, change=str.encode):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(change(text))
        return convert(str(tmp_path / "slurm.conf"))

    return converted


def test_gang_scheduling_becomes_time_slices_where_sharing_is_forced(converted):
    ways = ("FORCE", "force:2", "FORCE:1", "YES", "NO")
    lines = [f"PartitionName=p{at} Nodes=n1 OverSubscribe={way}" for at, way in enumerate(ways)]
    text = "\n".join(["PreemptMode=GANG", "SchedulerTimeSlice=45", "NodeName=n1", *lines])
    partitions = converted({"slurm.conf": text}).cluster.partitions
    assert [each.slicing for each in partitions] == [Slicing(45, 4), Slicing(45, 2), *[None] * 3]


def test_nodes_get_their_defaults_addresses_and_gpus_in_the_order_of_the_devices(converted):
    nodes = {node.name: node for node in converted().cluster.nodes}
    assert list(nodes) == ["c01", "c02", "c03", "c04", "g1", "g2"]
    first, other = nodes["c01"], nodes["c04"]
    assert (first.cpus, first.memory_mib, first.features) == (32, 64000, ("ib", "avx512"))
    assert (other.host, other.cpus, other.memory_mib) == ("10.0.0.14", 8, 131072)
    assert other.gres == (("fpga", 2),)
    assert (nodes["g1"].gpus, nodes["g1"].memory_mib) == (("v100", "v100", "t4"), 130048)
    assert (nodes["g2"].gpus, nodes["g2"].weight) == (("a100", "a100", "t4"), 20)


def test_partitions_keep_their_limits_and_preempt_the_lower_tiers_on_their_nodes(converted):
    cpu, gpu, idle = converted().cluster.partitions
    assert (cpu.name, len(cpu.nodes), cpu.max_time_s, cpu.default_time_s) == (
        "cpu",
        4,
        172800,
        3600,
    )
    assert (idle.nodes, idle.max_time_s) == (("c01", "c02", "g1", "g2"), None)
    assert gpu.billing == Billing(1, 0.25, 8)
    assert cpu.preemption.preempts == gpu.preemption.preempts == ("idle",)
    assert (idle.preemption.mode, idle.preemption.grace_s) == (PreemptMode.REQUEUE, 120)


def test_the_clusters_own_settings_and_its_network_are_converted(converted):
    cluster = converted().cluster
    assert (cluster.name, cluster.kill_wait_s) == ("lab", 45)
    assert dict(cluster.licenses) == {"ansys": 4, "matlab": 1}
    assert cluster.jobs.mail_command == ("/usr/bin/mail",)
    assert cluster.scheduling.backfill is Backfill.CONSERVATIVE
    weights = cluster.priority.weights
    assert (weights.age, weights.fair_share, weights.qos) == (2000, 50000, 0)
    assert cluster.priority.half_life_s == 14 * 86400
    assert cluster.switches[1:] == (
        Switch("leaf2", ("g1", "g2"), ()),
        Switch("spine1", (), ("leaf1", "leaf2")),
    )


def test_all_that_is_left_out_is_listed_with_its_line(converted):
    conversion = converted()
    expected = [
        ("lab.conf:4", "mps"),
        ("lab.conf:7", "spare"),
        ("lab.conf:8", "CLOUD"),
        ("slurm.conf:6", "Prolog"),
        ("slurm.conf:7", "MaxMemPerCPU"),
        ("slurm.conf:18", "license/ansys"),
        ("slurm.conf:18", "AllowGroups"),
        ("slurm.conf:21", "gone"),
        ("topology.conf:5", "second way"),
    ]
    for sentence, (place, word) in zip(conversion.left_out, expected, strict=True):
        assert sentence.startswith(f"{place}: ")
        assert word in sentence
        assert sentence in conversion.text
    assert conversion.not_needed == ("SlurmctldHost",)


@pytest.mark.parametrize(
    ("file", "line", "meant"),
    [
        ("slurm.conf", "KilWait=10", "KillWait"),
        ("slurm.conf", "maxmempercpus=10", "MaxMemPerCPU"),
        ("slurm.conf", "SlurmctldHots=head", "SlurmctldHost"),
        ("slurm.conf", "PriorityFavourSmall=NO", "PriorityFavorSmall"),
        ("slurm.conf", "PartitonName=p Nodes=a Default=YES", "PartitionName"),
        ("slurm.conf", "NodeName=b RealMemroy=100", "RealMemory"),
        ("slurm.conf", "NodeName=b CPU=4", "CPUs"),
        ("slurm.conf", "PartitionName=p Nodes=a MaxTim=10", "MaxTime"),
        ("slurm.conf", "PartitionName=p Node=a", "Nodes"),
        ("slurm.conf", "NodeSet=s Featuer=ib", "Feature"),
        ("gres.conf", "Name=gpu Typ=t4", "Type"),
        ("topology.conf", "SwitchName=s Nodse=a", "Nodes"),
    ],
)
def test_a_misspelt_key_is_listed_with_the_nearest(converted, file, line, meant):
    files = {"slurm.conf": "NodeName=a", file: f"NodeName=a\n{line}"}
    (offer,) = (each for each in converted(files).left_out if "did you mean" in each)
    assert offer.startswith(f"{file}:2: ")
    assert offer.endswith(f"did you mean {meant}?")


@pytest.mark.parametrize("line", ["NodeNmae=b CPUs=4 RealMemory=100", "PartitonName=p Nodes=a"])
def test_the_keys_after_a_misspelt_first_one_are_not_blamed(converted, line):
    (sentence,) = converted({"slurm.conf": f"NodeName=a\n{line}"}).left_out
    assert "did you mean" in sentence


@pytest.mark.parametrize(
    "line",
    [
        "PriorityWeightTRES=cpu=1",
        "PriorityWeightMoon=1",
        "WaitTime=5",
        "DefMemPerGPU=100",
        "NodeName=b CoreSpecCount=1",
        "PartitionName=p Nodes=a MinNodes=2",
    ],
)
def test_a_key_that_slurm_has_or_may_come_to_have_is_not_called_misspelt(converted, line):
    (sentence,) = converted({"slurm.conf": f"NodeName=a\n{line}"}).left_out
    assert sentence.endswith("has no counterpart")


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.lower().encode(),
        lambda text: text.replace("Time=", "Time = ").replace(" Nodes", "\tNodes").encode("utf-16"),
    ],
)
def test_the_way_it_was_saved_or_typed_makes_no_difference(converted, change):
    assert converted(change=change).cluster == converted().cluster


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ClusterName=x", "declares no node"),
        ("NodeNmae=a CPUs=2", "slurm.conf:1: NodeNmae .*; did you mean NodeName"),
        ("\nNodeName=a CPUs=many", 'slurm.conf:2: CPUs: "many" is not a usable count'),
        ("Inclde other.conf", "slurm.conf:1: .* did you mean Include"),
        ("{% if x %}", "slurm.conf:1: .* is not KEY=VALUE; .* not a template"),
        ("NodeName=g1 Name=gpu File=/dev/nvidia0", "is a gres.conf"),
        ("Include slurm.conf", "slurm.conf:1: the Include lines never end"),
        ("Include more.conf", 'there is no file "more.conf"'),
        ("NodeName=a[1-2]\nNodeName=a2", "slurm.conf:2: a2 is also on slurm.conf:1"),
        ("NodeName=a[1-3] NodeAddr=b[1-2]", "3 nodes have 2 addresses"),
        ("NodeName=a/b", "can't name a node"),
    ],
)
def test_a_fault_is_named(converted, text, words):
    with pytest.raises(InvalidError, match=words):
        converted({"slurm.conf": text})
