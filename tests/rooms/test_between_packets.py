"""What a window finds when a frame falls between two packets, or the line breaks between them."""

import pytest

from netgame import Location, RefusalCode, Rooms, events
from netgame.ex0 import Ex0
from netgame.testing import TWO_SHARDS, Network, SimulatedServer

from .arena import Arena, Score, Steer, Town, refusals

JITTERY = {"roundTrip": 0.3, "jitter": 0.04, "loss": 0.1}
CELLAR = {
    "worlds": {"overworld": {}, "cellar": {}},
    "shards": TWO_SHARDS["shards"] | {"carol": {"address": "127.0.0.1:25103", "region": {"world": "cellar"}}},
    "portals": [{"from": {"world": "overworld", "y": [900, None]}, "to": {"world": "cellar"}}],
}


class Wide(Town):
    rooms, viewRadius = {}, 200


def everSeen(scene, seconds, condition):
    seen = []
    scene.network.checks.append(lambda: seen.append(condition()))
    scene.advance(seconds)
    return any(seen)


@pytest.mark.parametrize("seed", range(6))
def test_an_avatar_always_has_a_team(loggedErrors, seed):
    class Teams(Town):
        teams = ("red", "blue")

        def teamRequested(self, player, team):
            player.send(Score(0))
            player.joinTeam(team)

    server = SimulatedServer(Network(seed), Teams)
    ann = server.join(team=None, **JITTERY)

    ann.joinTeam(1)

    assert not everSeen(server, 3, lambda: any(each.team is None for each in ann.players))
    assert ann.avatar.team == 1


def test_a_long_stay_in_the_menu_is_no_stall(startServer):
    server = startServer(Arena)
    ann = server.join(**JITTERY)
    server.advance(3)

    ann.createRoom("duel")

    assert not everSeen(server, 3, lambda: ann.stalled and not ann.loading) and ann.room


def test_a_request_is_over_when_a_reconnect_leads_into_its_room(startServer):
    server = startServer(Arena)
    ann = server.join(roundTrip=0.3, patient=True)
    ann.createRoom("duel")
    server.advance(0.2)

    server.network.reset(ann.process, "server")
    server.runUntil(lambda: ann.received(events.RoomEntered))

    assert not everSeen(server, 20, lambda: ann.searching) and not refusals(ann)


def test_a_room_that_closes_while_its_level_loads_refuses_the_search(startServer):
    class Levelled(Arena):
        rooms = {"duel": Rooms(2, level="pitch.txt")}

    server = startServer(Levelled)
    ann = server.join(roundTrip=0.3)
    ann.createRoom("duel")
    server.runUntil(lambda: server.rooms)
    server.advance(0.1)

    next(iter(server.rooms.values())).room.close("over")
    server.advance(5)

    assert refusals(ann) == [RefusalCode.ROOM_CLOSED] and ann.inMenu
    assert not ann.received(events.RoomEntered) + ann.received(events.RoomLeft)


@pytest.mark.parametrize("version", [1, 3])
def test_a_request_to_watch_waits_for_the_game(startServer, version):
    server = startServer(Ex0)
    ann = server.connect(version=version, roundTrip=0.3)

    ann.joinTeam(0)
    ann.joinTeam(None)
    server.advance(8)

    assert ann.inGame and ann.onServer.team is None


def test_a_change_of_world_ends_when_the_player_is_put_back(startCluster):
    cluster = startCluster(Wide, CELLAR)
    ann = cluster.join(roundTrip=0.3, patient=True)
    player, seen = ann.onServer, len(ann.events)
    player.sendTo(Location("cellar", 0, 0))
    cluster.runUntil(lambda: not player.present)

    cluster.kill("alice")
    cluster.advance(1)
    cluster.start("alice")
    cluster.advance(15)

    moves = [
        each for each in ann.events[seen:] if isinstance(each, events.WorldChanging | events.WorldEntered)
    ]
    assert moves == [events.WorldChanging("cellar"), events.WorldEntered("overworld")]


def test_portals_stay_through_a_crossing_that_is_hidden(startCluster):
    cluster = startCluster(Wide, CELLAR)
    ann = cluster.join(roundTrip=0.3)
    ann.onServer.teleport(-5, 0)
    cluster.runUntil(lambda: ann.world.portals)

    ann.setInput(Steer(1))

    assert not everSeen(cluster, 5, lambda: not ann.world.portals) and ann.quietTransfers == 1
