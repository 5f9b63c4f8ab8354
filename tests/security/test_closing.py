"""The last packets on real sockets, where closing with data unread would reset the connection."""

import sys

import pytest

from netgame import Client, DisconnectCode, Host, events
from tests.games import Letter, Yard
from tests.processes import freePort, waitFor


@pytest.mark.parametrize("ending", ["client.close(); os._exit(0)", ""], ids=["close", "exit"])
@pytest.mark.parametrize("address", ["127.0.0.1:{tcp}", "ws://127.0.0.1:{web}"])
def test_the_last_message_of_a_program_with_unread_data_arrives(processes, address, ending):
    web = freePort()
    with Host(Yard, 0, websocket=f"tcp:{web}") as host:
        script = f"""if True:
            import os, time, netgame, tests.games as games
            client = netgame.Client(games.Yard, {address.format(tcp=host.address.port, web=web)!r})
            while not client.me.state:
                client.poll()
            time.sleep(0.3)
            client.send(games.Letter("x" * 200_000, []))
            {ending}"""
        program = processes.start(sys.executable, "-c", script)

        def chatter():
            for player in host.world.playing:
                player.tell("x" * 200)
            return host.world.game.letters

        assert waitFor(chatter, host)
        waitFor(lambda: not host.world.players, host)
        assert program.wait() == 0


def test_what_a_server_sends_before_a_kick_reaches_a_client_that_is_still_sending():
    with Host(Yard, 0) as host, Client(Yard, host.address) as client:
        waitFor(lambda: client.me.state, client)
        [player], seen = host.world.playing, []
        for _ in range(4):
            player.send(Letter("x" * 200_000, []))
        player.kick("enough")

        def hasEnded():
            client.send(Letter("x" * 100_000, []))
            seen.extend(client.poll())
            return seen and isinstance(seen[-1], events.Disconnected)

        waitFor(hasEnded)

    assert sum(isinstance(each, Letter) for each in seen) == 4
    assert (seen[-1].reason, seen[-1].code) == ("enough", DisconnectCode.DISMISSED)
