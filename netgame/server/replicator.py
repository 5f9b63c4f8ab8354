"""What a session needs of the protocol version that its client speaks."""

from abc import ABC, abstractmethod

import msgspec

from netgame.frontend.connection import Connection
from netgame.game.records import Message
from netgame.protocol.packet import Reliable
from netgame.protocol.proxy import KnownPlayer
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.viewer import Viewer
from netgame.simulation.world import Simulation
from netgame.wire.values import Budget


class CarriedSlot(msgspec.Struct, array_like=True):
    """One slot of a version-1 client. The fields are as in Slots."""

    known: KnownPlayer
    id: int
    isActive: bool
    changedAt: float
    mentionedAt: float
    mentionableAt: float


class ReplicatorState(msgspec.Struct, omit_defaults=True):
    """What the next server's replicator needs, to tell whether the client is still in the same life."""

    series: int
    #: Version 1 only.
    slots: list[CarriedSlot] = []


class Replicator(Viewer, ABC):
    """Replicates one world to one client, starting from what it was last told. Its session owns it."""

    #: The packet type of this version's moves, and the team byte of a spectator.
    MOVES: int
    SPECTATOR: int

    def __init__(self, connection: Connection, simulation: Simulation, own: PlayerSimulation) -> None:
        self._channel, self._resume = connection.channel, connection.resume
        self._world, self._roster, self._schema = simulation.world, simulation.roster, simulation.schema
        self._own, self._player = own, own.player

    @abstractmethod
    def begin(self, previous: ReplicatorState | None) -> None:
        """Tell the level and the roster. With `previous`, the client's own life goes on."""

    @abstractmethod
    def movesReceived(self, packet: bytes) -> None: ...

    @abstractmethod
    def packetReceived(self, packet: bytes) -> bool:
        """Returns whether this reliable packet was one of the version's own."""

    @abstractmethod
    def latencies(self) -> bytes: ...

    @property
    def sendsSteadily(self) -> bool:
        """Whether a second with no datagram from the client means that its line is down."""
        return self._player.state is not None and self._player.mobile

    def handOff(self) -> ReplicatorState:
        return ReplicatorState(self._resume.series)

    def canResume(self, previous: ReplicatorState, team: int) -> bool:
        return previous.series == self._resume.series

    def readMessage(self, packet: bytes, reliable: bool, items: Budget) -> Message | None:
        return self._schema.messages.read(packet, reliable, items)

    def prepareToEnd(self) -> bool:
        """The client may get no more ticks from here. Returns whether it needs an extra update first."""
        return False

    def worldChanging(self, name: str) -> None:
        """A transfer to another world has begun."""

    def leftRoom(self, reason: str) -> None:
        """The player is about to be detached from a room."""

    def transferRejected(self, code: str | None) -> None:
        """The player plays on here. With no code, they are not to be told again."""

    def housekeep(self) -> None:
        """Called twice a second, also while the client gets no updates."""

    def _send(self, packet: Reliable) -> None:
        self._channel.sendReliable(packet.pack())
