"""What a client's own code sees of a connection, and its hooks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Generic, NamedTuple, cast

from netgame.client.roomcalls import RoomCalls
from netgame.client.state import ClientState
from netgame.game.player import Player
from netgame.game.records import Message, Thing
from netgame.game.types import CommandT, LevelT, MaybeNone, StateT
from netgame.game.world import World
from netgame.protocol import v1, v3
from netgame.protocol.v1 import Status
from netgame.util.text import checkText, printable

if TYPE_CHECKING:
    from netgame.client.factory import GameClientFactory

STALLED_SECONDS = 1.0


class Avatar(NamedTuple, Generic[StateT]):
    """A player to draw: `state` is predicted for the client's own, and by default not for the others."""

    id: int
    name: str
    team: int | None
    state: StateT
    isMe: bool


class GameClientProtocol(RoomCalls, Generic[CommandT, StateT, LevelT]):
    """Subclass it, with an `on<Name>` for each event or message. The factory owns one for each connection."""

    #: A bot that never looks at the others can spare itself the decoding.
    watchesOthers = True
    factory: GameClientFactory[CommandT, StateT, LevelT]

    def __init__(self, factory: GameClientFactory[CommandT, StateT, LevelT]) -> None:
        self.factory = factory
        self.version = factory.version
        session = factory.buildClientSession(self)
        # Two underscores, since a subclass may well have a `_clock` or a `_connection` of its own.
        self.__connection = session.connection
        self.__clock = session.clock
        self.__localPlayer = session.localPlayer
        self.__replica = session.replica
        self.me: Player[StateT] = session.connection.me
        self.world: World[StateT, LevelT] = self.me.world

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
        downloading = self.status is Status.PUBLIC_CLIENT and self.__connection.hasLevel is False
        return downloading or self.__connection.state is ClientState.CHANGING_WORLD

    @property
    def stalled(self) -> bool:
        """True while updates have stopped, as when a proxy holds the player for a shard that has crashed."""
        quiet = self.factory.reactor.seconds() - self.__replica.updatedAt
        return (
            self.status is Status.IN_GAME
            and not self.inMenu
            and quiet > STALLED_SECONDS + 1 / self.world.tickRate
        )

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
    def inputDelay(self) -> float:
        """How much later than it should a key shows. It is 0 unless there has been a PredictionLimited."""
        return self.__localPlayer.inputDelay

    @property
    def corrections(self) -> int:
        """How often the server has disagreed with the prediction."""
        return self.__localPlayer.corrections

    @property
    def quietTransfers(self) -> int:
        """How often the client has changed shard with no WorldEntered."""
        return self.__replica.quietTransfers

    @property
    def players(self) -> list[Avatar[StateT]]:
        """Everyone in sight, as of this instant."""
        if self.status is not Status.IN_GAME:
            return []
        others = [
            Avatar(id, each.name, each.team, cast(StateT, state), False)
            for id, state in self.__replica.shownPlayers().items()
            if (each := self.world.players.get(id)) and each.team is not None
        ]
        return [*others, own] if (own := self.avatar) else others

    @property
    def avatar(self) -> Avatar[StateT] | None:
        """This client's own entry in `players`, for a camera to follow."""
        isPlaying = self.status is Status.IN_GAME and self.me.team is not None
        state = cast("StateT | None", self.__localPlayer.shown()) if isPlaying else None
        return None if state is None else Avatar(self.me.id, self.me.name, self.me.team, state, True)

    @property
    def things(self) -> list[Thing]:
        """Everything in sight, interpolated or predicted to this instant."""
        return self.__replica.shownThings() if self.status is Status.IN_GAME else []

    def stateAt(self, player: Player, time: float) -> StateT | MaybeNone:
        """Another player's state at a recent time, or None if they are out of sight."""
        history = self.__replica.histories.get(player.id)
        return history.at(time * self.world.tickRate) if history else None

    def setInput(self, command: CommandT) -> None:
        """Use this command from now on. One that is replaced before the next tick still counts once."""
        self.factory.setInput(command)

    def joinTeam(self, team: int | None) -> None:
        """Ask for a team by its index, or with None to watch."""
        game = self.factory.game
        if team is not None and team not in range(max(1, len(game.teams))):
            raise ValueError(f"no team {team!r}: give an index into {game.__name__}.teams, {game.teams}")
        self.__connection.sendInGame(v1.JoinTeamRequest(v3.NO_TEAM if team is None else team).pack())

    def say(self, text: str) -> None:
        checkText(text, "say", "text")
        if text := printable(text, v1.MAX_CHAT_BYTES):
            self.__connection.sendInGame(v1.SendTextMessage(text).pack())

    def send(self, message: Message) -> None:
        """Send one of the game's messages to the server."""
        self.__connection.sendInGame(self.factory.schema.messages.pack(message), message.RELIABLE)

    def giveUp(self, reason: str) -> None:
        """Close, and do not try again."""
        self.__connection.giveUp(reason)
