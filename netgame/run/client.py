"""A client for any main loop."""

import atexit
import os
import threading
import time
from typing import Generic, Self, Unpack
from weakref import WeakKeyDictionary

from twisted.python.failure import Failure

from netgame.client.factory import ClientOptions, GameClientFactory
from netgame.client.protocol import Avatar, GameClientProtocol
from netgame.client.roomcalls import RoomCalls
from netgame.game.player import Player
from netgame.game.records import Message, Thing
from netgame.game.rules import Game
from netgame.game.types import CommandT, LevelT, StateT
from netgame.game.world import World
from netgame.protocol.v1 import Status
from netgame.run.polledreactor import privateReactor, turn
from netgame.transport.listen import PacketFactory
from netgame.transport.stream import EXIT_POLL_SECONDS, EXIT_SECONDS
from netgame.util.address import Address

#: A client whose events are never collected, while another client is polled, is closed at this many.
MAX_EVENTS = 100_000


class Client(RoomCalls, Generic[CommandT, StateT, LevelT]):
    """A client that the game's main loop owns and polls. It starts connecting at once, without blocking."""

    factory: GameClientFactory[CommandT, StateT, LevelT]

    def __init__(
        self,
        game: type[Game[CommandT, StateT, LevelT]],
        server: str | Address | PacketFactory = "127.0.0.1",
        name: str = "Player",
        protocol: type[GameClientProtocol] | None = None,
        **options: Unpack[ClientOptions],
    ) -> None:
        self._reactor = privateReactor()
        self._events: list[object] = []
        self._failures: list[Failure] = []
        options.setdefault("patient", True)
        self.factory = GameClientFactory(self._reactor, game, name, **options)
        self.factory.crashed = self._failures.append  # type: ignore[assignment, method-assign]
        self.factory.protocol = protocol
        self.factory.listeners.append(self._collect)
        try:
            self.factory.connect(server)
        except Exception:
            self.factory.stop()
            raise
        if threading.current_thread() is threading.main_thread():
            _open[self] = os.getpid()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def poll(self) -> list[object]:
        """Call once a frame, for the events and messages since the last. It raises any error in the game."""
        turn(self._reactor)
        if self._failures:
            self._failures.pop().raiseException()
        events, self._events = self._events, []
        return events

    def close(self) -> None:
        """Blocks until the server has all that was sent, for a second at most."""
        _open.pop(self, None)
        self.factory.stop()
        turn(self._reactor)
        deadline = time.monotonic() + EXIT_SECONDS
        while self.factory.traffic.closing and time.monotonic() < deadline:
            time.sleep(EXIT_POLL_SECONDS)
            turn(self._reactor)

    @property
    def connection(self) -> GameClientProtocol[CommandT, StateT, LevelT]:
        return self.factory.connection

    @property
    def inGame(self) -> bool:
        return self.connection.status is Status.IN_GAME

    @property
    def world(self) -> World[StateT, LevelT]:
        return self.connection.world

    @property
    def me(self) -> Player[StateT]:
        return self.connection.me

    @property
    def players(self) -> list[Avatar[StateT]]:
        return self.connection.players

    @property
    def avatar(self) -> Avatar[StateT] | None:
        return self.connection.avatar

    @property
    def loading(self) -> bool:
        return self.connection.loading

    @property
    def stalled(self) -> bool:
        return self.connection.stalled

    @property
    def things(self) -> list[Thing]:
        return self.connection.things

    def setInput(self, command: CommandT) -> None:
        self.factory.setInput(command)

    def joinTeam(self, team: int | None) -> None:
        self.connection.joinTeam(team)

    def say(self, text: str) -> None:
        self.connection.say(text)

    def send(self, message: Message) -> None:
        self.connection.send(message)

    def _collect(self, event: object) -> None:
        self._events.append(event)
        if len(self._events) == MAX_EVENTS:
            self.connection.giveUp("poll() has not been called for too long")


#: The main thread's clients, each with the process that made it.
_open: WeakKeyDictionary[Client, int] = WeakKeyDictionary()


@atexit.register
def _closeAll() -> None:
    for client, process in list(_open.items()):
        if process == os.getpid():  # A forked child shares the socket, and must leave it open.
            client.close()
