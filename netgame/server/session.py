"""A connected player's life on a server: into a world and out of it, and their packets to the hooks."""

from collections.abc import Callable
from enum import Enum, auto
from typing import cast

from netgame.frontend.connection import Connection, SessionHandler
from netgame.game.protocol import GameServerProtocol
from netgame.protocol import v1, v3
from netgame.protocol.identity import Identity
from netgame.protocol.v1 import MAX_CHAT_BYTES, Refusal
from netgame.server.replicator import ReplicatorState
from netgame.server.versions import REPLICATORS
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.playerhooks import AttachedSession
from netgame.simulation.world import Simulation
from netgame.util.gamejson import JsonObject
from netgame.util.location import Location
from netgame.util.ratelimit import TokenBucket
from netgame.util.text import printable
from netgame.wire.record import Malformed
from netgame.wire.values import Budget

#: List items in a client's messages.
ITEMS_PER_SECOND, ITEMS_BURST = 4_000, 10_000
#: With the period of housekeeping, the game hears of a silence within 2 s.
SILENT_SECONDS = 1.5
UNLOADABLE = "this version of the game cannot load your saved data, which has been kept"


class SessionState(Enum):
    """Where a PlayerSession is in its life."""

    DETACHED = auto()  # In no world: before the first, between two, or after a transfer.
    JOINING = auto()  # In a world's roster, while the client loads the level and sets its clock.
    PLAYING = auto()
    FROZEN = auto()  # For a transfer. The player is hidden from the game.
    HELD = auto()  # The connection has gone, and the player keeps their seat in a room.
    KICKED = auto()  # About to be disconnected. The client's packets are ignored.
    CLOSED = auto()


DETACHED, JOINING, PLAYING, FROZEN, HELD, KICKED, CLOSED = SessionState

#: A change that is not listed is ignored.
TRANSITIONS = {
    DETACHED: {JOINING, CLOSED},
    JOINING: {PLAYING, FROZEN, HELD, KICKED, DETACHED},
    PLAYING: {FROZEN, HELD, KICKED, DETACHED},
    FROZEN: {JOINING, PLAYING, KICKED, DETACHED},
    HELD: {KICKED, DETACHED},
    KICKED: {DETACHED},
    CLOSED: set(),
}


class PlayerSession(SessionHandler):
    """Joins the Connection that owns it to one world at a time.

    To go to a world it calls `load` and then `attach`. `simulated` is its player there, or in the last one.
    """

    def __init__(self, connection: Connection, protocol: GameServerProtocol) -> None:
        self.connection = connection
        self.protocol = protocol
        self.state = DETACHED
        self._reactor, self._log = connection.table.reactor, connection.table.log
        self._items = TokenBucket(ITEMS_PER_SECOND, ITEMS_BURST)
        self._chats = TokenBucket(1, 5)
        self._teamRequests = TokenBucket(1, 5)
        self._wantedTeam: list[int | None] = []

    @property
    def isInWorld(self) -> bool:
        return self.state not in (DETACHED, CLOSED) and self._player in self._roster.entered

    def canPlay(self, simulation: Simulation) -> bool:
        """Refuses a client whose release of the game cannot play in that world."""
        build = self.connection.resume.build
        if objection := build and simulation.schema.build.objectionTo(build):
            self.connection.refuse(Refusal.UPDATE, objection)
        return not objection

    def load(self, simulation: Simulation, who: Identity, data: JsonObject, *places: Location | None) -> bool:
        """Make the player as `Simulation.load` does, and tell nobody yet; or refuse them, with False."""
        resume = self.connection.resume
        if self.state is not DETACHED or not self.canPlay(simulation):
            return False
        try:
            simulated = simulation.load(resume.id, who, data, *places)
        except Exception as error:
            message = "Refused {who.name!r} ({who.uuid}), whose save is kept: {error}"
            self._log.failure(message, who=who, error=error)
            self.disconnect(UNLOADABLE)
            return False
        self._use(simulation, simulated)
        return True

    def attach(self, previous: ReplicatorState | None = None) -> None:
        """Tell the client and the others. With `previous`, the player's life goes on from another server."""
        self._become(JOINING)
        self.simulated.viewer, self.simulated.hooks.session = self._replicator, cast(AttachedSession, self)
        if not self._roster.find(self._player):
            self._roster.add(self.simulated)
        self._replicator.begin(previous)
        if self.connection.resume.entered:
            self._enter()

    def detach(self, reason: str) -> None:
        """Leave the world, and keep the connection."""
        self.closing()
        if self._become(DETACHED):
            self.connection.routeMoves()
            self._saveLast(reason)
            self._roster.remove(self._player, reason)

    def closing(self) -> None:
        if self.isInWorld and self.connection.status and self._replicator.prepareToEnd():
            self._flush([self.simulated])

    def closed(self, reason: str) -> None:
        self.detach(reason)
        self._become(CLOSED)

    def kicked(self) -> None:
        self._become(KICKED)

    def disconnect(self, reason: str) -> None:
        self.connection.refuse(Refusal.DISMISSED, reason)

    def reliableReceived(self, packet: bytes) -> None:
        kind = packet[0]
        if not self._takesPackets(JOINING, PLAYING) or self._replicator.packetReceived(packet):
            return
        if kind == v1.EnteredGameNotification.TYPE:
            self._enter()
        elif self.state is JOINING:
            raise Malformed(f"packet type {kind} before entering the game")
        elif kind == v1.SendTextMessage.TYPE:
            self._chatReceived(self.protocol.chatReceived, v1.SendTextMessage.unpack(packet).text)
        elif kind == v1.JoinTeamRequest.TYPE:
            team = v1.JoinTeamRequest.unpack(packet).team
            if team != self._replicator.SPECTATOR and team >= self._schema.teamCount:
                raise Malformed(f"there is no team {team}")
            self._wantedTeam = [None if team == self._replicator.SPECTATOR else team]
            self._answerTeamRequest()
        else:
            self._messageReceived(packet, reliable=True)

    def lossyReceived(self, packet: bytes) -> None:
        if packet[0] != v3.Heartbeat.TYPE and self._takesPackets(PLAYING):
            self._messageReceived(packet, reliable=False)

    def housekeep(self) -> None:
        if self.state is not DETACHED:
            self._replicator.housekeep()
            self._answerTeamRequest()
        if self.state is PLAYING:
            if not self._replicator.sendsSteadily:
                self.connection.datagramAtAge = self.connection.age
            isSilent = self.connection.age - self.connection.datagramAtAge >= SILENT_SECONDS
            if isSilent != self._player.isSilent:
                self._setSilent(isSilent)

    def latencies(self) -> bytes:
        return b"" if self.state is DETACHED else self._replicator.latencies()

    def roundTripMeasured(self, seconds: float) -> None:
        if self.state is not DETACHED:
            self._player.latency = seconds

    def _saveLast(self, reason: str) -> None:
        """For a subclass: the player is about to be removed from their world."""

    def _use(self, simulation: Simulation, simulated: PlayerSimulation) -> None:
        self._simulation, resume = simulation, self.connection.resume
        self._roster, self._schema, self._flush = simulation.roster, simulation.schema, simulation.flush
        resume.id = simulated.player.id
        self.simulated, self._player, self._guard = simulated, simulated.player, simulated.guard
        self.protocol.player, self.protocol.game = self._player, simulation.game
        self._replicator = REPLICATORS[resume.version](self.connection, simulation, simulated)
        self._player.latency, self._wantedTeam = resume.roundTrip, []

    def _become(self, state: SessionState) -> bool:
        if isAllowed := state in TRANSITIONS[self.state]:
            self.state = state
        return isAllowed

    def _takesPackets(self, *states: SessionState) -> bool:
        if self.state in states:
            self._simulation.catchUp()
            self._roster.dropFailed()
        return self.state in states

    def _enter(self) -> None:
        if self.state is JOINING:
            self._become(PLAYING)
            self.connection.enter()
            self.connection.routeMoves(self._replicator.MOVES, self._replicator.movesReceived)
            self.connection.datagramAtAge = self.connection.age
            if self._player in self._roster.entered:
                self.simulated.hooks.comeBack(self.simulated.meetAgain)
                self._setSilent(False)
            else:
                self._roster.enter(self._player)

    def _setSilent(self, isSilent: bool) -> None:
        self.simulated.hooks.setSilent(isSilent)

    def _chatReceived(self, hook: Callable[[str], object], text: str) -> None:
        if not self._chats.take(self._reactor.seconds()):
            self.connection.table.traffic.dropped["flood"] += 1
        elif text := printable(text, MAX_CHAT_BYTES):
            self._guard(hook, text)

    def _answerTeamRequest(self) -> None:
        """The C++ client locks its menu until it is answered, so past the limit a request waits its turn."""
        if self._wantedTeam and self.state is PLAYING and self._teamRequests.take(self._reactor.seconds()):
            self._guard(self.protocol.teamRequested, self._wantedTeam.pop())

    def _messageReceived(self, packet: bytes, reliable: bool) -> None:
        self._items.take(self.connection.age, 0)  # Refills it.
        message = self._replicator.readMessage(packet, reliable, cast(Budget, self._items))
        if message is None:
            self.connection.table.traffic.dropped["unhandled"] += 1
        else:
            simulated, simulated.isHandlingMessage = self.simulated, True
            try:
                self._guard(self.protocol.messageReceived, message)
            finally:
                simulated.isHandlingMessage = False
