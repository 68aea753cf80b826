import asyncio
import socket
import subprocess

import pytest

from quarterdeck.engine.runtime.dial import keys
from support import needs
from support.sshd import USER, make_key, public
from support.waiting import wait_for


@pytest.fixture
def ssh_agent(tmp_path_factory):
    """Returns the socket of an agent that holds the keys that it is given."""
    path = tmp_path_factory.mktemp("agent") / "socket"
    command = [needs.program("ssh-agent", "openssh-client"), "-D", "-a", path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:

        def holding(*files):
            wait_for(path.exists)
            subprocess.run(["env", f"SSH_AUTH_SOCK={path}", "ssh-add", "-q", *files], check=True)
            return str(path)

        yield holding
        process.terminate()


async def test_a_key_that_is_not_authorized_needs_login(site, failure, tmp_path):
    site.host("far", key=make_key(tmp_path / "other"))
    error = await failure("far")
    assert f"login as {USER} at 127.0.0.1 was denied" in error.cause
    assert "ssh-copy-id" in error.remedy
    assert (error.needs_login, error.locked_keys) == (True, ())


async def test_the_user_in_the_host_name_counts(site, probe, failure):
    site.host("far", "User no-such-user")
    assert "login as no-such-user" in (await failure("far")).cause
    await probe(f"{USER}@far")


async def test_a_locked_key_is_named_and_unlocked_once(site, dialer, probe, failure, monkeypatch):
    key = str(make_key(site.key, "sésame"))
    site.host("far")
    for dialer.passphrases in ({}, {key: "wrong"}):
        error = await failure("far")
        assert (error.needs_login, error.locked_keys) == (True, (key,))

    unlocked, unlock = [], keys.unlock
    monkeypatch.setattr(keys, "unlock", lambda *given: unlocked.append(given) or unlock(*given))
    dialer.passphrases[key] = "sésame"
    await asyncio.gather(probe("far"), probe("far"), probe("far"))
    assert len(unlocked) == 1


async def test_an_old_rsa_key_in_pem_can_be_unlocked(site, dialer, probe, failure):
    key = make_key(site.ssh / "id_rsa", kind="rsa")
    lock = ["ssh-keygen", "-p", "-m", "PEM", "-N", "sesame", "-f", key]
    subprocess.run(lock, check=True, capture_output=True)
    site.host("far", key=key)
    dialer.passphrases[str(key)] = "wrong"
    assert (await failure("far")).locked_keys == (str(key),)
    dialer.passphrases[str(key)] = "sesame"
    await probe("far")


async def test_a_locked_key_does_not_stop_an_open_one(site, probe):
    make_key(site.ssh / "id_ecdsa", "sesame", kind="ecdsa")
    site.host("far")
    await probe("far")


async def test_a_damaged_key_file_is_named(site, failure):
    site.host("far")
    site.key.write_text("not a key")
    assert f"{site.key} (not a private key)" in (await failure("far")).cause


async def test_the_latest_agent_socket_is_used(site, dialer, probe, failure, ssh_agent, tmp_path):
    key = make_key(tmp_path / "elsewhere")
    site.host("far", key=key)
    dialer.auth_sock = str(tmp_path / "gone")
    assert (await failure("far")).needs_login
    dialer.auth_sock = ssh_agent(key)
    await probe("far")


async def test_an_agent_that_hangs_is_passed_over(site, dialer, probe, tmp_path, monkeypatch):
    site.host("far")
    monkeypatch.setattr(keys, "_AGENT_TIMEOUT_S", 0.2)
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as mute:
        mute.bind("mute")
        mute.listen()
        dialer.auth_sock = "mute"
        await probe("far")


async def test_the_named_key_goes_before_a_crowded_agents(
    site, probe, failure, ssh_agent, tmp_path
):
    crowd = [make_key(tmp_path / f"key{number}") for number in range(8)]
    agent = f"IdentityAgent {ssh_agent(*crowd)}"
    crowd[-1].unlink()
    host = site.host("far", agent, key=crowd[-1])
    assert "too many keys" in (await failure("far")).cause

    for name, file in (("private", crowd[-1]), ("public", public(crowd[-1]))):
        site.alias(name, host.port, agent, f"IdentityFile {file}")
        await probe(name)
    site.alias("only", host.port, agent, "IdentitiesOnly yes")
    assert "none of your keys" in (await failure("only")).cause


async def test_a_users_certificate_is_shown(site, probe, tmp_path):
    authority = make_key(tmp_path / "ca")
    sign = ["ssh-keygen", "-q", "-s", authority, "-I", "me", "-n", USER, public(site.key)]
    subprocess.run(sign, check=True)
    site.host("far", key=authority, settings=f"TrustedUserCAKeys {public(authority)}")
    await probe("far")


async def test_aes_gcm_comes_first_unless_the_config_forbids_it(site, probe):
    plain, strict = site.host("plain"), site.host("strict", "Ciphers aes256-ctr")
    await asyncio.gather(probe("plain"), probe("strict"))
    assert "cipher: aes128-gcm@openssh.com" in plain.log
    assert "cipher: aes256-ctr" in strict.log
