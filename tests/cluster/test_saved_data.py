"""A player's data in a cluster: what is kept, and who may touch it during a transfer."""

import math

import pytest

from netgame import GameServerProtocol, PlayerAway
from netgame.ex0 import FORWARD, Ex0, Move
from netgame.testing import TWO_SHARDS
from tests.games import Letter, Yard

EAST = Move(FORWARD, False, math.pi / 2)


@pytest.fixture
def cluster(startCluster):
    return startCluster(Ex0)


def test_a_frozen_player_is_out_of_the_games_reach(startCluster):
    seen = []

    class Watching(GameServerProtocol):
        def transferStarted(self):
            with pytest.raises(PlayerAway):
                self.player.data["gold"] = 1
            seen.append(list(self.player.world.players))

    cluster = startCluster(Yard, protocols=(Watching,))
    cluster.join().onServer.teleport(5, 0)
    cluster.advance(0.5)
    assert seen == [[]]


def test_data_state_and_place_are_there_at_the_next_login_through_another_proxy(startCluster):
    cluster = startCluster(
        Yard, {"proxies": TWO_SHARDS["proxies"] | {"door": {"address": "127.0.0.1:25046"}}}
    )
    player = cluster.join("ann")
    player.onServer.data["quest"], player.onServer.state.gold = [1, 2], 7
    player.onServer.teleport(40, 3)
    cluster.advance(0.5)
    player.leave()

    again = cluster.join("ann", address="127.0.0.1:25046")
    assert (again.onServer.data, again.state.gold, again.state.x) == ({"quest": [1, 2]}, 7, 40)
    assert cluster.ownerOf(again) == "bob"


def test_a_guests_data_follows_it_and_is_deleted_when_it_leaves(cluster):
    guest = cluster.join("guest", version=1)
    guest.onServer.data["mark"] = 1
    guest.setInput(EAST)
    cluster.advance(3)
    assert cluster.ownerOf(guest) == "bob" and guest.onServer.data["mark"] == 1

    guest.leave()
    cluster.advance(1)
    assert not any(record.guest for record in cluster.disk.records.values())
    assert "mark" not in cluster.join("guest", version=1).onServer.data


def test_hooks_that_only_look_may_read_a_frozen_players_data(startCluster):
    class Cloaks(Yard):
        def sees(self, viewer, subject):
            return not subject.data.get("cloak") and "blind" not in viewer.data

        def introduce(self, viewer, player):
            viewer.send(Letter(player.data.get("title", ""), []))

    cluster = startCluster(Cloaks)
    walker, bystander = cluster.join(), cluster.join()
    cluster.pause("bob")
    walker.onServer.teleport(5, 0)
    cluster.advance(0.2)
    newcomer = cluster.join()
    cluster.advance(0.5)
    assert not walker.onServer.present and len(bystander.players) == len(newcomer.players) == 3


def test_a_change_to_a_frozen_players_state_is_reported(startCluster, loggedErrors):
    cluster = startCluster(Yard)
    player = cluster.join()
    cluster.pause("bob")
    player.onServer.teleport(5, 0)
    cluster.advance(0.5)
    player.onServer.state.gold += 1
    cluster.resume("bob")
    cluster.advance(0.5)
    assert isinstance(loggedErrors.pop(), PlayerAway) and cluster.ownerOf(player) == "bob"
