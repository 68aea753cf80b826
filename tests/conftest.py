import pytest
from hypothesis import HealthCheck, settings

from support.deck import Deck

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def deck(tmp_path):
    """A cluster with one local node of two CPUs, until the test configures another."""
    deck = Deck(tmp_path)
    deck.local_nodes()
    yield deck
    deck.close()
