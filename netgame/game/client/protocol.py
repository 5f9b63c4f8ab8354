"""The client's end of a connection."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, NamedTuple

from twisted.internet.defer import Deferred, ensureDeferred
from twisted.python.failure import Failure

from netgame.game import events
from netgame.game.client.extendedreplica import ExtendedReplica
from netgame.game.client.joining import Joining
from netgame.game.client.originalreplica import OriginalReplica
from netgame.game.client.pilot import Pilot
from netgame.game.player import Player
from netgame.game.records import Message, Thing
from netgame.game.world import World
from netgame.text import printable
from netgame.transport.channel import Channel, PacketProtocol
from netgame.wire import original
from netgame.wire.codec import Audience, codecFor
from netgame.wire.original import Status
from netgame.wire.packet import Packet

if TYPE_CHECKING:
    from netgame.game.client.factory import GameClientFactory


class Avatar(NamedTuple):
    """A player to draw: `state` is predicted for the client's own, and interpolated for the others."""

    id: int
    name: str
    team: int | None
    state: Any
    isMe: bool


class GameClientProtocol(PacketProtocol):
    """One for each connection. Subclass it, with a method `on<Name>` for each event or message."""

    #: A bot that never looks at the others can spare itself the decoding.
    watchesOthers = True

    def __init__(self, factory: GameClientFactory) -> None:
        self.factory = factory
        self.version = factory.version
        self.world = World(factory.schema, "world", None)
        self.game = self.world.game
        self.me = Player(self.world, 0, factory.name)
        self.pilot = Pilot(self)
        self.replica = (OriginalReplica if self.version == 1 else ExtendedReplica)(self)
        #: True between worlds, when a loading screen belongs on the display.
        self.loading = False
        self.final = False
        self._handlers: dict[tuple[bool, int], tuple[type[Packet], Any, Callable[[Any, Any], None]]] = {}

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
        return self.joining.status if self._handlers else Status.DISCONNECTED

    @property
    def time(self) -> float:
        """The server's clock."""
        return self.joining.clock.serverTime(self.factory.reactor.seconds())

    @property
    def corrections(self) -> int:
        """How often the server has disagreed with the prediction."""
        return self.pilot.corrections

    @property
    def players(self) -> list[Avatar]:
        """Everyone in sight, as of this instant."""
        if self.status is not Status.IN_GAME:
            return []
        tick, players = self._shownTick(), self.world.players
        states = {players[id]: history.at(tick) for id, history in self.replica.histories.items()}
        states[self.me] = self.pilot.shown()
        return [Avatar(p.id, p.name, p.team, s, p is self.me) for p, s in states.items() if s is not None]

    @property
    def things(self) -> list[Thing]:
        """Everything in sight, interpolated to this instant."""
        return self.replica.things.shown(self._shownTick()) if self.status is Status.IN_GAME else []

    def setInput(self, command: Any) -> None:
        """Use this command from now on. One that is replaced before the next tick still counts once."""
        self.factory.setInput(command)

    def joinTeam(self, team: int | None) -> None:
        """Ask for a team by its index, or with None to watch."""
        if team is not None and team not in range(max(1, len(self.game.teams))):
            raise ValueError(f"no team {team!r}: {type(self.game).__name__}.teams is {self.game.teams}")
        if team is not None or self.status is Status.IN_GAME:
            self._sendInGame(
                original.JoinTeamRequest(self.replica.SPECTATOR if team is None else team).pack()
            )

    def say(self, text: str) -> None:
        if text := printable(text, 256):
            self._sendInGame(original.SendTextMessage(text).pack())

    def send(self, message: Message) -> None:
        """Send one of the game's messages to the server."""
        self._sendInGame(self.factory.schema.packMessage(message), message.RELIABLE)

    def giveUp(self, reason: str) -> None:
        """Close, and do not try again."""
        self.final = True
        self.channel.close(reason)

    # From here on: what the channel and the client's parts call.

    def makeConnection(self, channel: Channel) -> None:
        self.channel = channel
        self.joining = Joining(self)
        self._handlers = {
            (kind.RELIABLE, kind.TYPE): (kind, part, handler)
            for part in (self.joining, self.replica)
            for kind, handler in part.HANDLERS.items()
        }
        self.connectionMade()

    def connectionLost(self, reason: str) -> None:
        """Call this from an override; or handle Disconnected instead."""
        self.joining.stop()
        self.pilot.stop()
        self.factory.ended(self, reason, self.joining.refusal)

    def reliableReceived(self, packet: bytes) -> None:
        self._dispatch(True, packet)

    def lossyReceived(self, packet: bytes) -> None:
        self._dispatch(False, packet)

    def sendPacket(self, packet: Packet) -> None:
        (self.channel.sendReliable if packet.RELIABLE else self.channel.sendLossy)(packet.pack())

    def entered(self) -> None:
        self.pilot.start()
        for packet in self.factory.entered():
            self.channel.sendReliable(packet)
        self.emit(events.Entered())

    def emit(self, event: object) -> None:
        for listener in self.factory.listeners:
            listener(event)
        result = self.eventReceived(event)
        if result is not None and isinstance(result, Coroutine | Deferred):
            ensureDeferred(result).addErrback(self.crashed)

    def crashed(self, failure: Failure) -> None:
        self.factory.crashed(failure)
        self.giveUp(f"error in the game: {failure.getErrorMessage()}")

    def _dispatch(self, reliable: bool, packet: bytes) -> None:
        self.joining.silence = 0.0
        if known := self._handlers.get((reliable, packet[0])):
            kind, part, handler = known
            handler(part, codecFor(kind).decode(packet, 1))
        else:
            self.emit(self.factory.schema.readMessage(packet, reliable, Audience.FULL))

    def _sendInGame(self, packet: bytes, reliable: bool = True) -> None:
        if self.status is Status.IN_GAME:
            (self.channel.sendReliable if reliable else self.channel.sendLossy)(packet)
        elif reliable:
            self.factory.hold(packet)

    def _shownTick(self) -> float:
        return (self.time - self.pilot.delay) * self.world.tickRate
