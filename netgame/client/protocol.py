"""What a client's own code sees of a connection, and its hooks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from netgame.client.session import ClientSession
from netgame.game.player import Player
from netgame.game.records import Message, Thing
from netgame.protocol import v1
from netgame.protocol.v1 import Status
from netgame.util.text import printable

if TYPE_CHECKING:
    from netgame.client.factory import GameClientFactory

STALLED_SECONDS = 1.0


class Avatar(NamedTuple):
    """A player to draw: `state` is predicted for the client's own, and interpolated for the others."""

    id: int
    name: str
    team: int | None
    state: Any
    isMe: bool


class GameClientProtocol:
    """One for each connection. Subclass it, with a method `on<Name>` for each event or message."""

    #: A bot that never looks at the others can spare itself the decoding.
    watchesOthers = True

    def __init__(self, factory: GameClientFactory) -> None:
        self.factory = factory
        self._session = session = ClientSession(factory, self)
        self.version, self.world, self.me = session.version, session.world, session.me

    def connectionMade(self) -> None:
        """Called once the connection is open, before joining."""

    def connectionLost(self, reason: str) -> None:
        """Called once it has ended."""

    def eventReceived(self, event: object) -> Any:
        """Called with each of `netgame.events` and each message. By default it calls `on<Name>(event)`."""
        handler = getattr(self, "on" + type(event).__name__, None)
        return handler(event) if handler else None

    def command(self) -> Any:
        """Called for each move. By default it is what `setInput` was given."""
        return self.factory.input.sample()

    def tick(self) -> None:
        """Called on every tick in the game, before the move."""

    def updated(self) -> None:
        """Called for every update from the server."""

    @property
    def status(self) -> Status:
        return self._session.status

    @property
    def loading(self) -> bool:
        """True between worlds, when a loading screen belongs on the display."""
        return self._session.loading

    @property
    def stalled(self) -> bool:
        """True while updates have stopped, as when a proxy holds the player for a shard that has crashed."""
        quiet: float = self.factory.reactor.seconds() - self._session.updatedAt
        return self.status is Status.IN_GAME and quiet > STALLED_SECONDS + 1 / self.world.tickRate

    @property
    def time(self) -> float:
        """The server's clock."""
        return self._session.time

    @property
    def lead(self) -> float:
        """How far ahead of `time` this client's own player is."""
        return self._session.localPlayer.lead

    @property
    def delay(self) -> float:
        """How far behind `time` the others are drawn."""
        return self._session.localPlayer.delay

    @property
    def corrections(self) -> int:
        """How often the server has disagreed with the prediction."""
        return self._session.localPlayer.corrections

    @property
    def players(self) -> list[Avatar]:
        """Everyone in sight, as of this instant."""
        session, players = self._session, self.world.players
        if session.status is not Status.IN_GAME:
            return []
        tick = session.shownTick
        states = {players[id]: history.at(tick) for id, history in session.replica.histories.items()}
        states[self.me] = session.localPlayer.shown()
        return [Avatar(p.id, p.name, p.team, s, p is self.me) for p, s in states.items() if s is not None]

    @property
    def avatar(self) -> Avatar | None:
        """This client's own entry in `players`, for a camera to follow."""
        state = self._session.localPlayer.shown() if self.status is Status.IN_GAME else None
        return None if state is None else Avatar(self.me.id, self.me.name, self.me.team, state, True)

    @property
    def things(self) -> list[Thing]:
        """Everything in sight, interpolated to this instant."""
        session = self._session
        return session.replica.things.shown(session.shownTick) if session.status is Status.IN_GAME else []

    def stateAt(self, player: Player, time: float) -> Any:
        """Another player's state at a recent time, or None if they are out of sight."""
        history = self._session.replica.histories.get(player.id)
        return history and history.at(time * self.world.tickRate)

    def setInput(self, command: Any) -> None:
        """Use this command from now on. One that is replaced before the next tick still counts once."""
        self.factory.setInput(command)

    def joinTeam(self, team: int | None) -> None:
        """Ask for a team by its index, or with None to watch."""
        session, game = self._session, self.factory.game
        if team is not None and team not in range(max(1, len(game.teams))):
            raise ValueError(f"no team {team!r}: give an index into {game.__name__}.teams, {game.teams}")
        # A spectator's number depends on the version, which is not settled before the client is in.
        if team is not None or self.status is Status.IN_GAME:
            session.sendInGame(v1.JoinTeamRequest(session.replica.SPECTATOR if team is None else team).pack())

    def say(self, text: str) -> None:
        if text := printable(text, v1.MAX_CHAT_BYTES):
            self._session.sendInGame(v1.SendTextMessage(text).pack())

    def send(self, message: Message) -> None:
        """Send one of the game's messages to the server."""
        self._session.sendInGame(self.factory.schema.packMessage(message), message.RELIABLE)

    def giveUp(self, reason: str) -> None:
        """Close, and do not try again."""
        self._session.giveUp(reason)
