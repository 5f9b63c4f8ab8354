import pytest

from tests.saves.conftest import raised  # noqa: F401

WORLD = {"address": "127.0.0.1:25101", "region": {"world": "overworld"}}
#: Alice has the world and no rooms, so every way into a room from it is a transfer.
APART = {
    "shards": {
        "alice": WORLD,
        "bob": {"address": "127.0.0.1:25102", "rooms": 50},
        "carol": {"address": "127.0.0.1:25103", "rooms": 50},
    }
}
#: As a lone server with a store is.
TOGETHER = {"shards": {"alice": WORLD | {"rooms": 100}}}


@pytest.fixture(params=["alone", "one shard", "three shards"])
def start(request, startServer, startCluster):
    """Starts a game in each of three ways, which must all give the same results."""
    if request.param == "alone":
        return lambda game, protocol=None: startServer(game, protocol, maxRooms=100)
    config = TOGETHER if request.param == "one shard" else APART
    return lambda game, protocol=None: startCluster(game, config, protocols=(protocol,) if protocol else ())
