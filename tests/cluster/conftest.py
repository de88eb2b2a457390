import pytest

from tests.cluster.servers import start_redis


@pytest.fixture
def hosts(muster):
    """The command, pointed at a Redis server of its own on which nothing runs yet."""
    _, port = start_redis(muster)
    muster.environment["MUSTER_BROKER"] = f"redis://127.0.0.1:{port}/0"
    return muster
