import asyncio
import socket
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.engine.runtime.dial import gates, route
from quarterdeck.engine.runtime.dial.route import find_route
from support import needs
from support.sshd import make_key
from support.waiting import wait_for


@pytest.fixture
def dns(monkeypatch):
    """No lookup leaves this machine. A name with "slow" in it hangs until the test ends."""
    over, lookup = threading.Event(), socket.getaddrinfo

    def answer(host, *more, **named):
        if host == "127.0.0.1" or named.get("flags") == socket.AI_NUMERICHOST:
            return lookup(host, *more, **named)
        if "slow" in host:
            over.wait()
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", answer)
    yield
    over.set()


async def test_a_name_that_does_not_exist(failure, dns):
    assert (await failure("nowhere")).cause == "there is no host named nowhere"


async def test_a_port_that_refuses(site, failure):
    port = site.dead_host("far").getsockname()[1]
    error = await failure("far")
    assert error.cause == f"127.0.0.1 port {port} refused the connection"
    assert not error.needs_login


async def test_a_host_that_never_speaks(site, failure):
    site.dead_host("far", "ConnectTimeout 1", listening=True)
    assert "timed out: no login within 1 s" in (await failure("far")).cause


async def test_a_host_that_hangs_up(site, failure):
    server = await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1")
    async with server:
        site.alias("far", server.sockets[0].getsockname()[1])
        assert "hung up" in (await failure("far")).cause


async def test_a_bad_config_is_named_with_its_line(site, failure):
    site.config.write_text("Host far\n  Hostnme 127.0.0.1\n")
    assert f"{site.config}: line 2: Bad configuration option" in (await failure("far")).cause


async def test_jump_hosts_in_a_circle(site, failure):
    site.config.write_text("Host a\n ProxyJump b\nHost b\n ProxyJump a\n")
    assert "circle" in (await failure("a")).cause


def test_the_config_is_read_as_ssh_reads_it(site):
    (site.ssh / "more").write_text("Host *\r\n  IdentityFile=~/keys/%h-%r\r\n")
    site.config.write_text(
        "Include more\nHost far\n  HostName %h.test  # It's a comment.\n  User u01\n"
        "  ProxyJump u02@one:2201,[::1]:2202\nMatch host one\n  ConnectTimeout 3\n"
    )
    far = find_route("far", None)
    assert far.identity_files == (f"{site.home}/keys/far.test-u01",)
    assert far.known_hosts_files[0] == str(site.known_hosts)
    assert far.jump.address == "::1 port 2202"
    first = far.jump.jump
    assert (first.user, first.address, first.timeout_s) == ("u02", "one port 2201", 3)


@given(
    st.none() | st.from_regex(r"[a-z@.]+", fullmatch=True),
    st.from_regex(r"[a-z0-9.-]+", fullmatch=True) | st.ip_addresses().map(str),
    st.none() | st.integers(1, 65535).map(str),
)
def test_a_jump_reads_back(user, host, port):
    text = f"[{host}]" if ":" in host else host
    text = (f"{user}@" if user else "") + text + (f":{port}" if port else "")
    assert route._JUMP.fullmatch(text).groups() == (user, host, port)


async def test_hosts_share_one_connection_to_their_jump_host_and_close_it(site, probe):
    jump = site.host("jump")
    hosts = [site.host(name, "ProxyJump jump") for name in "abc"]
    await asyncio.gather(*map(probe, "abc"))
    assert jump.log.count("Accepted publickey") == 1
    assert all(f"target 127.0.0.1 port {host.port}" in jump.log for host in hosts)
    await asyncio.to_thread(wait_for, lambda: not jump.connections())
    await probe("a")


async def test_a_chain_of_jump_hosts(site, probe):
    outer, inner = site.host("outer"), site.host("inner")
    far = site.host("far", "ProxyJump outer,inner")
    await probe("far")
    assert f"target 127.0.0.1 port {inner.port}" in outer.log
    assert f"target 127.0.0.1 port {far.port}" in inner.log


async def test_each_failure_at_the_jump_host_says_so(site, dialer, probe, failure):
    key = make_key(site.ssh / "locked", "sesame")
    jump = site.host("jump", f"IdentityFile {key}", key=key, trusted=False)
    site.host("far", "ProxyJump jump")
    site.dead_host("dead", "ProxyJump jump")

    error = await failure("far")
    assert error.cause.startswith(f"at the jump host jump, the host key of {jump.known_as}")
    assert "`qdeck init far`" in error.remedy
    error.new.trust()
    error = await failure("far")
    assert error.cause.startswith("at the jump host jump, login")
    assert error.locked_keys == (str(key),)
    dialer.passphrases[str(key)] = "sesame"
    assert "the jump host jump can't reach 127.0.0.1" in (await failure("dead")).cause

    jump.stop()
    assert "refused" in (await failure("far")).cause
    jump.start()
    await probe("far")


async def test_a_jump_host_that_does_not_forward(site, failure):
    site.host("jump", settings="AllowTcpForwarding no")
    site.dead_host("far", "ProxyJump jump")
    assert "AllowTcpForwarding" in (await failure("far")).remedy


async def test_a_proxy_command_runs_in_a_shell_and_is_quoted_when_it_fails(site, probe, failure):
    socat = needs.program("socat", "socat")
    far = site.host("far", f"ProxyCommand {socat} - TCP:%h:%p 2>~/ran")
    await probe("far")
    assert (site.home / "ran").exists()
    site.alias("bad", far.port, "ProxyCommand sh -c 'echo no ticket for %n >&2'")
    assert (await failure("bad")).cause == "its ProxyCommand ended: no ticket for bad"


@pytest.mark.parametrize("options", [(), ("ProxyJump jump",)], ids=["direct", "jump"])
async def test_many_nodes_at_one_address_stay_under_max_startups(site, probe, options):
    site.host("jump")
    # sshd counts a handshake until a moment after we know it to be over.
    far = site.host("far", *options, settings="MaxStartups 16")
    await asyncio.gather(*(probe("far") for _ in range(24)))
    assert "past MaxStartups" not in far.log


async def test_eight_handshakes_pass_a_gateway_at_once(monkeypatch):
    monkeypatch.setattr(gates, "_STALLED_AFTER_S", 600)
    gate, inside, counts = gates.Gates(), set(), []

    async def handshake(address):
        async with gate.turn(address, "jump"):
            inside.add(address)
            await asyncio.sleep(0)
            counts.append(len(inside))
            inside.remove(address)

    await asyncio.gather(*map(handshake, range(30)))
    assert max(counts) == 8


async def test_dead_hosts_and_slow_names_hold_up_nobody(site, probe, dns):
    site.host("jump")
    site.host("far", "ProxyJump jump")
    for number in range(10):
        site.dead_host(f"mute{number}", "ProxyJump jump", "ConnectTimeout 600", listening=True)
    site.alias("slow*", 22, "ConnectTimeout 600", address="%h")
    names = [*(f"mute{number}" for number in range(10)), *(f"slow{n}" for n in range(40))]
    stuck = [asyncio.create_task(probe(name)) for name in names]
    await probe("far")
    assert not any(task.done() for task in stuck)
    for task in stuck:
        task.cancel()
    await asyncio.wait(stuck)
