import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.engine.runtime.dial import host_keys
from quarterdeck.engine.runtime.dial.host_keys import UnknownHostKeyError
from support.sshd import fingerprint, make_key, public


def openssh_accepts(site, host):
    command = ["ssh", "-F", site.config, "-i", site.key, "-oIdentitiesOnly=yes", "-oBatchMode=yes"]
    command += [f"-oUserKnownHostsFile={site.known_hosts}", "-oStrictHostKeyChecking=yes"]
    return subprocess.run([*command, host, "true"], stdin=subprocess.DEVNULL).returncode == 0


@pytest.mark.parametrize(
    "options",
    [(), ("HashKnownHosts yes",), ("HostKeyAlias Rack7",)],
    ids=["plain", "hashed", "alias"],
)
async def test_an_unknown_key_is_refused_until_trusted(site, probe, failure, options):
    host = site.host("far", *options, trusted=False)
    site.known_hosts.write_text("a line with no end")
    error = await failure("far")
    assert fingerprint(host.host_key) in error.cause
    assert "`qdeck init far`" in error.remedy
    assert "Accepted publickey" not in host.log

    error.new.trust()
    await probe("far")
    assert openssh_accepts(site, "far")
    assert (host.address in site.known_hosts.read_text()) == (not options)


@pytest.mark.parametrize("file", ["/dev/null", "none", "~/.ssh/missing"])
async def test_no_setting_turns_the_check_off(site, probe, failure, file):
    site.host("far", "StrictHostKeyChecking no", f"UserKnownHostsFile {file}", trusted=False)
    (await failure("far")).new.trust()
    await probe("far")


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa"])
async def test_a_changed_key_is_never_offered_for_trust(site, failure, kind):
    host = site.host("far")
    host.stop()
    make_key(host.host_key, kind=kind)
    host.start()
    error = await failure("far")
    assert "CHANGED" in error.cause
    assert fingerprint(host.host_key) in error.cause
    assert not isinstance(error, UnknownHostKeyError)

    subprocess.run(shlex.split(error.remedy.split("`")[1]), check=True, capture_output=True)
    assert isinstance(await failure("far"), UnknownHostKeyError)


async def test_another_ports_key_is_not_a_changed_one(site, failure):
    site.host("far", trusted=False)
    site.known_hosts.write_text(f"127.0.0.1 {public(site.key).read_text()}")
    assert isinstance(await failure("far"), UnknownHostKeyError)


async def test_the_named_files_are_read_whatever_else_they_hold(site, probe, tmp_path):
    file = tmp_path / "known hosts"
    host = site.host("far", f'UserKnownHostsFile ~/.ssh/missing "{file}"', trusted=False)
    entry = f"{host.known_as} {public(host.host_key).read_text()}"
    file.write_bytes(b"\xef\xbb\xbfbroken\r\n@odd a b\r\n|1|x y\xff\r\n" + entry.encode())
    await probe("far")


async def test_a_host_with_several_keys_shows_the_known_one(site, probe, tmp_path):
    other = make_key(tmp_path / "ecdsa", kind="ecdsa")
    host = site.host("far", trusted=False, settings=f"HostKey {other}")
    site.known_hosts.write_text(f"{host.known_as} {public(other).read_text()}")
    await probe("far")


async def test_a_revoked_key_is_refused(site, failure):
    host = site.host("far")
    with site.known_hosts.open("a") as file:
        file.write(f"@revoked * {public(host.host_key).read_text()}")
    assert "revoked" in (await failure("far")).cause


async def test_a_certificate_from_a_known_authority_is_enough(site, probe, failure, tmp_path):
    authority, key = make_key(tmp_path / "ca"), make_key(tmp_path / "signed", kind="ecdsa")
    sign = ["ssh-keygen", "-q", "-s", authority, "-h", "-I", "far", "-n", "127.0.0.1", public(key)]
    subprocess.run(sign, check=True)
    site.host("far", trusted=False, settings=f"HostKey {key}\nHostCertificate {key}-cert.pub")
    assert isinstance(await failure("far"), UnknownHostKeyError)
    site.known_hosts.write_text(f"@cert-authority * {public(authority).read_text()}")
    await probe("far")


@given(st.binary() | st.text("@|1*[]:, \n#revoked ssh-ed25519=").map(str.encode))
def test_junk_in_known_hosts_vouches_for_nothing(junk):
    assert not any(host_keys._parse(junk).match("far", "", None)[:2])
