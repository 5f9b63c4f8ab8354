"""What Zeus's pages ask of a simulated cluster, and say about it."""

import json

from netgame.status.zeus import ZeusStatus
from tests.games import Yard


def test_only_the_map_makes_positions_flow(startCluster):
    cluster = startCluster(Yard)
    cluster.join("ada")
    zeus = cluster.zeus
    pages = ZeusStatus(zeus, dict.fromkeys(zeus.config.worlds, [])).pages()
    sent = []
    cluster.network.taps.append(lambda sender, receiver, kind, data: sent.append(data))

    def positionsFlow():
        sent.clear()
        cluster.advance(1)
        return any(data.startswith(b'{"type":"positions"') for data in sent)

    def namesOnTheMap():
        shards = json.loads(pages["/positions.json"]().body)
        return [each["name"] for shard in shards.values() for each in shard]

    for path in pages.keys() - {"/positions.json"}:
        assert pages[path]().code == 200
    assert not positionsFlow()

    assert namesOnTheMap() == []
    assert positionsFlow()
    assert namesOnTheMap() == ["ada"]

    cluster.advance(6)
    assert not positionsFlow()
    assert namesOnTheMap() == []
