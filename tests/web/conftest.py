import pytest

from predinf_stream import processes
from tests.support.site import Site, daily_cycle


@pytest.fixture
def site():
    with Site() as empty:
        yield empty


@pytest.fixture(scope="session")
def home():
    """Streams of each sort. Tests only look at it."""
    with Site() as site:
        site.feed("hall/door", processes.golden_mean().sample(3000, seed=1))
        site.feed("even", processes.even().sample(3000, seed=1))
        site.feed("attic/temperature", daily_cycle(1500), every=60)
        site.feed("tank/level", [*daily_cycle(1500), 90.0, 91.0], every=60)
        site.feed("new", ["on", "off", "on"])
        site.call(site.engine.ingest, "lamp/set", b"ON", False, 0.0)
        yield site
