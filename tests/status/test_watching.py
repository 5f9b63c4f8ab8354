"""What Zeus's pages ask of a simulated cluster, and say about it."""

import json

from netgame.status.zeus import ZeusStatus
from tests.games import Yard


def test_only_the_map_makes_positions_flow(startCluster):
    cluster = startCluster(Yard)
    cluster.join("ada")
    zeus = cluster.zeus
    pages = ZeusStatus(zeus, dict.fromkeys(zeus.config.worlds, [])).pages()

    def reported():
        cluster.advance(1)
        return [each.name for link in zeus._greeted() for each in link.positions]

    for path in pages.keys() - {"/positions.json"}:
        assert pages[path]().code == 200
    assert reported() == []

    pages["/positions.json"]()
    assert reported() == ["ada"]
    assert [
        each["name"] for shard in json.loads(pages["/positions.json"]().body).values() for each in shard
    ] == ["ada"]

    cluster.advance(5)
    assert reported() == []
