"""A server in the player's own loop: failing to start, stalling and closing."""

import time

import pytest

from netgame import Client, Host, events
from tests.processes import freeAddress, freePort, waitFor
from tests.rooms.arena import Arena, Town


def test_host_that_cannot_start_leaves_its_ports_free():
    class Broken(Town):
        def start(self, world):
            raise ValueError("bad map")

    port, status = freePort(), freeAddress()
    with pytest.raises(ValueError, match="bad map"):
        Host(Broken, port, status=status)

    with Host(Town, port, status=status) as host:
        assert host.address.port == port


def test_host_that_has_closed_does_not_take_its_own_client_back():
    heard = []
    with Host(Arena) as host, Client(Arena, host.server) as client:
        waitFor(lambda: client.inMenu, client)
        host.close()

        waitFor(lambda: heard.extend(client.poll()) or len(heard) > 1)

    assert {type(each) for each in heard} == {events.Disconnected}


def test_long_frame_does_not_part_a_host_from_its_store(tmp_path, monkeypatch):
    clock = time.perf_counter
    with Host(Arena, store=tmp_path / "game.db") as host, Client(Arena, host.server) as client:
        waitFor(lambda: client.inGame, client)
        monkeypatch.setattr(time, "perf_counter", lambda: clock() + 16)

        client.createRoom("duel")

        answers = events.RoomEntered | events.RoomRefused
        found = waitFor(lambda: [each for each in client.poll() if isinstance(each, answers)])
        assert found == [events.RoomEntered(client.room.code)]
