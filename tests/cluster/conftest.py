import pytest

from tests.support.cluster import Deployment
from tests.support.jetstream import NatsCluster


@pytest.fixture
def nats(tmp_path, request):
    with NatsCluster(tmp_path / "nats", config=getattr(request, "param", "")) as server:
        yield server


@pytest.fixture
def deployment(mosquitto, nats, compiled_kernels):
    with Deployment(mosquitto, nats, "--partitions", 4, "--lease-seconds", 2) as started:
        yield started
