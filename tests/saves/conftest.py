import pytest

from tests.zeus.conftest import logged  # noqa: F401

ONE_SHARD = {
    "spawn": {"world": "overworld"},
    "shards": {"alice": {"address": "127.0.0.1:25101", "region": {"world": "overworld"}}},
}


@pytest.fixture(params=["alone", "cluster"])
def start(request, startServer, startCluster):
    """Starts a game on a lone server, and again on a cluster. Both must give the same results."""

    def start(game, protocol=None):
        if request.param == "alone":
            return startServer(game, protocol)
        return startCluster(game, ONE_SHARD, protocols=(protocol,) if protocol else ())

    return start


@pytest.fixture
def raised(loggedErrors):
    """Takes the classes of the errors logged so far."""

    def take():
        kinds = {type(error) for error in loggedErrors}
        loggedErrors.clear()
        return kinds

    return take
