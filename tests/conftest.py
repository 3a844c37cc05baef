import os
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from tests.support.mosquitto import Mosquitto
from tests.support.programs import PREDINF, Child

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_sessionfinish(session):
    """CI installs every program that the tests need, so a skip there is a hole in the checks."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") == "true" and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nCI allows no skipped tests.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture
def start_mosquitto(tmp_path_factory):
    """A function that starts a broker, with the arguments of `Mosquitto`."""
    with ExitStack() as brokers:
        yield lambda *arguments, **options: brokers.enter_context(
            Mosquitto(tmp_path_factory.mktemp("mosquitto"), *arguments, **options)
        )


@pytest.fixture
def mosquitto(start_mosquitto):
    return start_mosquitto()


@pytest.fixture(scope="session")
def compiled_kernels():
    """Fills numba's cache, so that children do not each compile the kernels."""
    from predinf_service.engine import warm_up

    warm_up()


@pytest.fixture
def start_predinf(compiled_kernels):
    """A function that starts `predinf` as a `Child`. pytest shows its output if the test fails."""
    children = []

    def start(*arguments, **options):
        children.append(Child(*PREDINF, *arguments, **options))
        return children[-1]

    yield start
    for child in children:
        print(child.output)
        child.close()
