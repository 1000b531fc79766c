import pytest
from hypothesis import HealthCheck, settings

import minihop

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def local():
    """Real processes and sockets, with two tasktrackers so that spills are pushed from one to the other."""
    with minihop.local(2, trackers=2) as engine:
        yield engine


@pytest.fixture
def inline():
    with minihop.inline() as engine:
        yield engine


@pytest.fixture(params=["inline", "local"])
def engine(request):
    return request.getfixturevalue(request.param)
