"""Everything in the client that is particular to version 1, the original eX0 protocol."""

from functools import partial

from netgame.client.localplayer import LocalPlayer
from netgame.client.replica import Replica
from netgame.client.session import ClientSession
from netgame.client.state import ClientState
from netgame.game import events
from netgame.game.player import Player
from netgame.game.rules import Game
from netgame.game.schema import Schema
from netgame.netcode.timeline import Timeline
from netgame.protocol import v1, v3
from netgame.protocol.identity import Secrets
from netgame.protocol.packet import unwrap
from netgame.util.errors import SetupError
from netgame.wire.record import Malformed, Record

#: What the Go server gives for every refusal.
GO_REFUSAL = 123
#: An unanswered Handshake is repeated this late, since the Go server takes a repeated one as a new one.
HANDSHAKE_SECONDS = 0.5


def shouldFallBack(tried: int, refusal: int | None, game: type[Game], secrets: Secrets) -> bool:
    """Whether a server that has refused version `tried` may be an original one that would take the client."""
    unknownVersion = tried != V1Session.VERSION and refusal in (v1.Refusal.VERSION, GO_REFUSAL)
    return unknownVersion and game.originalClients and not secrets.password


class V1LocalPlayer(LocalPlayer):
    """Keeps the original client's timing, and allows for servers that compute in single precision."""

    TOLERANCE, SENDS_HEARTBEATS = 0.03, False

    def lead(self) -> float:
        return 0.0

    def delay(self) -> float:
        return 0.1

    def _packMoves(self, firstTick: int, moves: list[bytes]) -> bytes:
        older = len(moves) - 1
        return v1.ClientCommand((firstTick + older) % 256, self.series, older, b"".join(moves)).pack()


#: A request to watch, as it is made before the version is known.
_WATCH = v1.JoinTeamRequest(v3.NO_TEAM).pack()


class V1Replica(Replica):
    """One world, with no things, whose level the client must already have."""

    SPECTATOR = v1.SPECTATOR
    _updateNumber: int | None = None

    def start(self) -> None:
        super().start()
        handle = self._connection.handle
        handle(v1.PlayerJoinedServer, lambda it: self._joined(it.playerId, it.name, self.SPECTATOR))
        handle(v1.PlayerLeftServer, lambda it: self._remove(it.playerId))
        handle(
            v1.PlayerJoinedTeam,
            lambda it: self._joinedTeam(it.playerId, it.team, partial(self._spawn, it.state)),
        )
        handle(v1.BroadcastTextMessage, lambda it: self._chat(it.playerId, it.text))
        handle(v1.LoadLevel, self._loadLevel)
        handle(v1.CurrentPlayersInfo, self._roster)
        handle(v1.ServerUpdate, self._update)

    def toWire(self, packet: bytes, reliable: bool) -> bytes:
        if reliable and packet == _WATCH:
            return v1.JoinTeamRequest(v1.SPECTATOR).pack()
        isEnvelope = packet[0] == (v3.Envelope if reliable else v3.LossyEnvelope).TYPE
        message = self._schema.messages.read(packet, reliable) if isEnvelope else None
        return packet if message is None else self._schema.messages.pack(message, original=True)

    def unhandled(self, packet: bytes, reliable: bool) -> None:
        if (message := self._schema.messages.read(packet, reliable, original=True)) is not None:
            self._emit(message)

    def _spawn(self, state: bytes) -> None:
        record = self._schema.publicState.decode(state, 1)
        self._localPlayer.spawn((self._localPlayer.series + 1) % 256, self._tickOf(state[0], 256), record)
        self._emit(events.Spawned())

    def _see(self, player: Player, tick: int, state: Record) -> None:
        history = self.histories.get(player.id)
        if history is None:
            history = self.histories[player.id] = Timeline(self._world.tickRate + 2, self._world.tickRate)
        if history.add(tick, state):
            player.state = state

    def _loadLevel(self, load: v1.LoadLevel) -> None:
        try:
            self._useLevel(self._levels.named(load.name))
        except SetupError as error:
            self._connection.giveUp(str(error))

    def _roster(self, roster: v1.CurrentPlayersInfo) -> None:
        if not self._world.players:
            for id, entry in enumerate(roster.entries(self._schema.originalStateBytes)):
                if entry:
                    self._add(id, entry.name, entry.team)
            self._emit(events.WorldEntered(self._world.name))

    def _update(self, update: v1.ServerUpdate) -> None:
        last = self._updateNumber
        # A number far behind is one far ahead, after an outage.
        isOld = last and last - 16 < unwrap(update.number, last, 256) < last
        if isOld or not self._connection.state.inGame:
            return
        self._updateNumber = update.number
        self._noteUpdate()
        self._hooks.updated()
        for id, state in enumerate(update.states(self._schema.originalStateBytes)):
            player = self._world.players.get(id)
            if state is None or player is None or player.team is None:
                continue
            if not state:
                raise Malformed("a state is cut short")
            tick, record = self._tickOf(state[0], 256), self._schema.publicState.decode(state, 1)
            if player is self._me:
                self._localPlayer.confirm(tick, record)
            else:
                self._see(player, tick, record)


class V1Session(ClientSession):
    """Also sends the Handshake datagram that tells the server this client's UDP address."""

    VERSION = 1
    #: A guest cannot come back as the same player, so it waits as long as the server does.
    SILENCE_SECONDS, PROBES = 90.0, False

    def _kindsFor(self, schema: Schema) -> tuple[type[LocalPlayer], type[Replica]]:
        return V1LocalPlayer, V1Replica

    def _listen(self) -> None:
        super()._listen()
        self.connection.handle(v1.UdpConnectionEstablished, lambda _: self._introduce())

    def _openLossyChannel(self) -> None:
        handshake, timer = v1.Handshake(self._signature), self.connection.newTimer()
        timer.repeat(HANDSHAKE_SECONDS, lambda: self.connection.send(handshake), first=0)
        self.connection.when(ClientState.JOINING, timer.cancel)


class Inquiry(V1Session):
    """Asks in clear text for version 3, only to be refused: the reason tells an original server from ours.

    It follows a TLS hello that got no answer, as ours may fail to give too. Its connection owns it.
    """

    VERSION, NEEDS_PROOF = 3, True

    def _refused(self, refuse: v1.JoinServerRefuse) -> None:
        # Anyone on the path could have written the text.
        super()._refused(v1.JoinServerRefuse(refuse.reason))

    def _accepted(self, accept: v1.JoinServerAccept) -> None:
        raise Malformed("accepted in clear text")
