import pytest

from quarterdeck.engine.core.cluster import NodeConfig, SshSettings
from quarterdeck.engine.runtime.dial.dialer import Dialer
from quarterdeck.engine.runtime.pipe import DialError
from support.deck import Deck
from support.sshd import Site


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Site(tmp_path / "site")
    monkeypatch.setenv("HOME", str(site.home))
    for name in ("SSH_AUTH_SOCK", "SSH_ASKPASS", "SSH_ASKPASS_REQUIRE"):
        monkeypatch.delenv(name, raising=False)
    yield site
    site.close()


@pytest.fixture
def deck(tmp_path, site):
    """A cluster with no file yet, whose user has the site's ~/.ssh."""
    deck = Deck(tmp_path)
    yield deck
    deck.close()


@pytest.fixture
def agents(tmp_path):
    return tmp_path / "agents"


@pytest.fixture
def dialer(site):
    return Dialer(SshSettings())


@pytest.fixture
def probe(dialer, agents):
    async def probe(host, **settings):
        settings.setdefault("agent_dir", str(agents))
        return (await dialer.probe(NodeConfig("n1", host, **settings))).inventory

    return probe


@pytest.fixture
def failure(probe):
    async def failure(host, **settings):
        with pytest.raises(DialError) as raised:
            await probe(host, **settings)
        assert raised.value.remedy
        assert str(raised.value).isprintable()
        return raised.value

    return failure
