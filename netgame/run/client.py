"""A client for any main loop."""

from collections import deque
from typing import Any, Self

from twisted.python.failure import Failure

from netgame.client.factory import GameClientFactory
from netgame.client.protocol import Avatar, GameClientProtocol
from netgame.game.player import Player
from netgame.game.records import Message, Thing
from netgame.game.rules import Game
from netgame.game.world import World
from netgame.protocol.v1 import Status
from netgame.run.polledreactor import privateReactor, turn
from netgame.transport.listen import PacketFactory
from netgame.util.address import Address

#: A client whose events are never collected, while another client is polled, is closed at this many.
MAX_EVENTS = 100_000


class Client:
    """Starts connecting at once, without blocking. `options` are those of GameClientFactory."""

    def __init__(
        self,
        game: type[Game],
        server: str | Address | PacketFactory = "127.0.0.1",
        name: str = "Player",
        protocol: type[GameClientProtocol] | None = None,
        **options: Any,
    ) -> None:
        self._events: deque[Any] = deque()
        self._errors: list[Failure] = []
        options.setdefault("patient", True)
        self.factory = GameClientFactory(privateReactor(), game, name, **options)
        self.factory.protocol = protocol
        self.factory.crashed = self._errors.append  # type: ignore[method-assign, assignment]
        self.factory.listeners.append(self._collect)
        try:
            self.factory.connect(server)
        except Exception:
            self.factory.stop()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def poll(self) -> list[Any]:
        """Call once a frame, for the events and messages since the last. It raises any error in the game."""
        turn(self.factory.reactor)
        if self._errors:
            self._errors.pop().raiseException()
        events = list(self._events)
        self._events.clear()
        return events

    def close(self) -> None:
        self.factory.stop()
        turn(self.factory.reactor)

    @property
    def connection(self) -> GameClientProtocol:
        return self.factory.connection

    @property
    def inGame(self) -> bool:
        return self.connection.status is Status.IN_GAME

    @property
    def world(self) -> World:
        return self.connection.world

    @property
    def me(self) -> Player:
        return self.connection.me

    @property
    def players(self) -> list[Avatar]:
        return self.connection.players

    @property
    def avatar(self) -> Avatar | None:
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

    def setInput(self, command: Any) -> None:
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
