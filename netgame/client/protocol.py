"""What a client's own code sees of a connection, and its hooks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Generic, NamedTuple, cast

from netgame.game.player import Player
from netgame.game.records import Message, Thing
from netgame.game.types import CommandT, LevelT, MaybeNone, StateT
from netgame.game.world import World
from netgame.protocol import v1
from netgame.protocol.v1 import Status
from netgame.util.text import printable

if TYPE_CHECKING:
    from netgame.client.factory import GameClientFactory


class Avatar(NamedTuple, Generic[StateT]):
    """A player to draw: `state` is predicted for the client's own, and interpolated for the others."""

    id: int
    name: str
    team: int | None
    state: StateT
    isMe: bool


class GameClientProtocol(Generic[CommandT, StateT, LevelT]):
    """Subclass it, with an `on<Name>` for each event or message. The factory owns one for each connection."""

    #: A bot that never looks at the others can spare itself the decoding.
    watchesOthers = True

    def __init__(self, factory: GameClientFactory[CommandT, StateT, LevelT]) -> None:
        self.factory = factory
        self.version = factory.version
        # Two underscores, since a subclass may well have a `_clock` or a `_connection` of its own.
        self.__session = session = factory.buildClientSession(self)
        self.__connection = session.connection
        self.__clock = session.clock
        self.__localPlayer = session.localPlayer
        self.world: World[StateT, LevelT] = session.world
        self.me: Player[StateT] = session.me

    def connectionMade(self) -> None:
        """Called once the connection is open, before joining."""

    def connectionLost(self, reason: str) -> None:
        """Called once it has ended."""

    def eventReceived(self, event: object) -> object:
        """Called with each of `netgame.events` and each message. By default it calls `on<Name>(event)`."""
        handler = getattr(self, "on" + type(event).__name__, None)
        return handler(event) if handler else None

    def command(self) -> CommandT:
        """Called for each move. By default it is what `setInput` was given."""
        return self.factory.input.sample()

    def tick(self) -> None:
        """Called on every tick in the game, before the move."""

    def updated(self) -> None:
        """Called for every update from the server."""

    @property
    def status(self) -> Status:
        return self.__connection.state.status

    @property
    def loading(self) -> bool:
        """True between worlds, when a loading screen belongs on the display."""
        return self.__connection.state.loading

    @property
    def stalled(self) -> bool:
        """True while updates have stopped, as when a proxy holds the player for a shard that has crashed."""
        return self.__session.isStalled()

    @property
    def time(self) -> float:
        """The server's clock."""
        return self.__clock.time

    @property
    def lead(self) -> float:
        """How far ahead of `time` this client's own player is."""
        return self.__localPlayer.lead()

    @property
    def delay(self) -> float:
        """How far behind `time` the others are drawn."""
        return self.__localPlayer.delay()

    @property
    def corrections(self) -> int:
        """How often the server has disagreed with the prediction."""
        return self.__localPlayer.corrections

    @property
    def players(self) -> list[Avatar[StateT]]:
        """Everyone in sight, as of this instant."""
        shown = cast("dict[Player, StateT | None]", self.__session.shownPlayers())
        return [Avatar(p.id, p.name, p.team, s, p is self.me) for p, s in shown.items() if s is not None]

    @property
    def avatar(self) -> Avatar[StateT] | None:
        """This client's own entry in `players`, for a camera to follow."""
        state = cast("StateT | None", self.__localPlayer.shown()) if self.status is Status.IN_GAME else None
        return None if state is None else Avatar(self.me.id, self.me.name, self.me.team, state, True)

    @property
    def things(self) -> list[Thing]:
        """Everything in sight, interpolated to this instant."""
        return self.__session.shownThings()

    def stateAt(self, player: Player, time: float) -> StateT | MaybeNone:
        """Another player's state at a recent time, or None if they are out of sight."""
        return self.__session.stateAt(player, time)

    def setInput(self, command: CommandT) -> None:
        """Use this command from now on. One that is replaced before the next tick still counts once."""
        self.factory.setInput(command)

    def joinTeam(self, team: int | None) -> None:
        """Ask for a team by its index, or with None to watch."""
        game = self.factory.game
        if team is not None and team not in range(max(1, len(game.teams))):
            raise ValueError(f"no team {team!r}: give an index into {game.__name__}.teams, {game.teams}")
        self.__session.joinTeam(team)

    def say(self, text: str) -> None:
        if text := printable(text, v1.MAX_CHAT_BYTES):
            self.__session.send(v1.SendTextMessage(text).pack())

    def send(self, message: Message) -> None:
        """Send one of the game's messages to the server."""
        self.__session.send(self.factory.schema.packMessage(message), message.RELIABLE)

    def giveUp(self, reason: str) -> None:
        """Close, and do not try again."""
        self.__connection.giveUp(reason)
