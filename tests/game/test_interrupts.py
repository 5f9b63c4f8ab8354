"""Ctrl-C and sys.exit come out of poll. A logged traceback would fail any of these."""

import signal
import sys
import time
from contextlib import ExitStack

import pytest
from twisted.internet.task import deferLater

from netgame import Client, GameClientProtocol, Host
from tests.games import Letter, Wave, Yard
from tests.processes import waitFor


class Stopping(Yard):
    """Calls `stop` once, in the hook that `where` names."""

    where = stop = None

    def reached(self, where):
        if where == Stopping.where:
            Stopping.where = None
            Stopping.stop()

    def tick(self, world):
        self.reached("tick")

    def joined(self, player):
        self.reached("joined")

    def left(self, player):
        self.reached("left")

    def onWave(self, player, wave):
        self.reached("lossy message")

    async def onLetter(self, player, letter):
        player.data["letters"] = player.data.get("letters", 0) + 1
        self.reached("message")
        self.pause = deferLater(player.connection.factory.reactor, 0)
        await self.pause
        self.reached("after an await")


class Watching(GameClientProtocol):
    def updated(self):
        Stopping.reached(None, "client")

    def onLetter(self, letter):
        Stopping.reached(None, letter.text)


@pytest.fixture
def stopAt(monkeypatch):
    def stopAt(where, stop):
        monkeypatch.setattr(Stopping, "stop", stop)
        monkeypatch.setattr(Stopping, "where", where)

    return stopAt


@pytest.fixture(autouse=True)
def handlers():
    """Those of a player's program, in place of the ones that the tests' own reactor has set."""
    wanted = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: lambda *_: sys.exit(7)}
    before = {number: signal.signal(number, handler) for number, handler in wanted.items()}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "game.db"


def join(stack, host, name="ann"):
    client = stack.enter_context(Client(Stopping, host.address or host.server, name, Watching, profile=name))
    waitFor(lambda: client.inGame and client.me.state, client)
    return client


def pollFor(seconds, polled):
    end = time.monotonic() + seconds
    waitFor(lambda: time.monotonic() > end, polled)


def savedData(store):
    with Host(Stopping, store=store) as host, ExitStack() as stack:
        join(stack, host)
        return host.world.data, host.world.playing[0].data


@pytest.mark.parametrize("where", ["tick", "joined", "message", "lossy message", "after an await", "client"])
def test_sys_exit_in_the_game_comes_out_of_poll_and_the_host_still_saves(stopAt, store, where):
    with (
        pytest.raises(SystemExit, match="7"),
        Host(Stopping, 0, store=store) as host,
        ExitStack() as stack,
    ):
        client = join(stack, host)
        host.world.data["day"] = host.world.playing[0].data["level"] = 3
        stopAt(where, lambda: sys.exit(7))
        if "message" in where or "await" in where:
            client.send(Wave(1) if "lossy" in where else Letter("", []))
        stack.enter_context(Client(Stopping, host.server, "ben", profile="ben"))
        pollFor(5, host)

    world, player = savedData(store)
    assert world["day"] == player["level"] == 3


@pytest.mark.parametrize("port", [None, 0], ids=["local", "sockets"])
def test_sys_exit_in_a_handler_comes_out_of_poll_without_a_store(stopAt, port):
    with Host(Stopping, port) as host, ExitStack() as stack:
        client = join(stack, host)
        stopAt("message", lambda: sys.exit(7))
        client.send(Letter("", []))
        with pytest.raises(SystemExit, match="7"):
            pollFor(5, client)


def test_sys_exit_in_left_lets_close_finish(stopAt, store):
    with ExitStack() as stack, pytest.raises(SystemExit, match="7"), Host(Stopping, store=store) as host:
        join(stack, host)
        host.world.playing[0].data["level"] = 3
        stopAt("left", lambda: sys.exit(7))

    assert savedData(store)[1] == {"level": 3}


def test_no_message_comes_twice_after_sys_exit_in_a_client(stopAt):
    with Host(Stopping) as host, ExitStack() as stack:
        client, heard = join(stack, host), []
        client.factory.listeners.append(heard.append)
        stopAt("quit", lambda: sys.exit(7))
        for text in ("hello", "quit"):
            host.world.send(Letter(text, []))
        with pytest.raises(SystemExit, match="7"):
            pollFor(5, client)

        pollFor(0.2, client)

        assert heard.count(Letter("hello", [])) == 1


def test_sys_exit_in_a_clients_async_handler_comes_out_of_poll():
    class Quitting(GameClientProtocol):
        async def onEntered(self, event):
            await deferLater(self.factory.reactor, 0)
            sys.exit(7)

    with Host(Stopping) as host, Client(Stopping, host.server, "ann", Quitting) as client:
        pytest.raises(SystemExit, pollFor, 5, client).match("7")


def test_ctrl_c_lets_the_running_hook_finish(stopAt, store):
    with pytest.raises(KeyboardInterrupt), Host(Stopping, store=store) as host, ExitStack() as stack:
        client = join(stack, host)
        stopAt("message", lambda: signal.raise_signal(signal.SIGINT))
        client.send(Letter("", []))
        pollFor(5, client)

    assert savedData(store)[1] == {"letters": 1}
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_signal_handler_may_exit_and_the_game_may_go_on(stopAt):
    with Host(Stopping, 0) as host, ExitStack() as stack:
        client = join(stack, host)
        stopAt("lossy message", lambda: signal.raise_signal(signal.SIGTERM))
        client.send(Wave(1))
        with pytest.raises(SystemExit, match="7"):
            pollFor(5, client)

        client.send(Letter("", []))
        waitFor(lambda: host.world.playing[0].data, client)


def test_one_ctrl_c_interrupts_a_game_that_is_stuck(stopAt, store):
    def hang():
        host.world.data["day"] = 4
        signal.raise_signal(signal.SIGINT)
        time.sleep(30)
        host.world.data["day"] = 5

    with pytest.raises(KeyboardInterrupt), Host(Stopping, store=store) as host, ExitStack() as stack:
        join(stack, host)
        host.world.data["day"] = 3
        stopAt("tick", hang)
        pollFor(5, host)

    assert savedData(store)[0] == {"day": 3}
