"""What one version-2 client is told."""

from functools import lru_cache

from netgame.frontend.connection import Connection
from netgame.game.player import Player
from netgame.netcode.wrapping import unwrap
from netgame.protocol import v1, v2
from netgame.protocol.packet import Reliable
from netgame.server.replicator import Replicator, ReplicatorState
from netgame.server.v2.snapshots import SnapshotCache
from netgame.server.v2.things import ThingChanges
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.viewer import PackedMessage
from netgame.simulation.world import Simulation
from netgame.util.ratelimit import TokenBucket
from netgame.wire.record import Malformed

#: Joins and leaves are batched, and sent with the next reliable packet or after this long.
BATCH_SECONDS = 0.2

_packHead, _packOwn = v2.SNAPSHOT_HEAD.pack, v2.OWN_HEAD.pack
_SNAPSHOT, _OWN_MOBILE = v2.Snapshot.TYPE, v2.OWN | v2.MOBILE
_readMovesHead, _MOVES_AT = v2.MOVES_HEAD.unpack_from, v2.MOVES_HEAD.size


class V2Replicator(Replicator):
    """The client takes each server's ids as they are, so nothing is translated. Its session owns this."""

    MOVES, SPECTATOR = v2.Moves.TYPE, v2.NO_TEAM

    def __init__(self, connection: Connection, simulation: Simulation, own: PlayerSimulation) -> None:
        super().__init__(connection, simulation, own)
        self._snapshots, self._changes = simulation.shared(SnapshotCache), simulation.shared(ThingChanges)
        self._level, self._encodeOwn = simulation.levelFile, self._schema.ownState.encode
        self._levelRequests, self._seconds = TokenBucket(0.1, 2), simulation.reactor.seconds
        self._knownThings: frozenset[int] = frozenset()
        self._batch: list[bytes] = []
        self._batchDue = 0.0

    def begin(self, previous: ReplicatorState | None) -> None:
        resume, level = self._resume, self._level
        resume.visit = (resume.visit + 1) % 256
        self._send(v2.EnterWorld(self._player.id, resume.visit, self._world.name, level.name, level.digest))
        entries: list[v1.RosterEntry | None] = [None] * (max(self._roster) + 1)
        for id, each in self._roster.items():
            entries[id] = v1.RosterEntry(each.player.name, _team(each.player), b"")
        self._send(v1.CurrentPlayersInfo.of(entries))
        if not resume.introduced:
            resume.introduced = True
            self._send(v1.EnterGamePermission())

    def playerJoined(self, player: Player) -> None:
        self._batch.append(_joined(player.id, player.name))
        if player.team is not None:
            self.playerChanged(player)

    def playerLeft(self, player: Player) -> None:
        self._batch.append(_left(player.id))

    def playerChanged(self, player: Player) -> None:
        self._batch.append(_joinedTeam(player.id, _team(player)))
        if player is self._player and player.team is not None:
            self._resume.series = series = (self._resume.series + 1) % 256
            state = self._schema.state.encode(self._own.quantized)
            self._send(v2.Spawn(series, self._own.moves.tick % 65536, state))

    def updatePlayers(self) -> None:
        player, resume, tick = self._player, self._resume, self._world.tick % 65536
        if self._batch and self._world.time >= self._batchDue:
            self._sendBatch()
        flags, own = 0, b""
        if player.state is not None:
            flags = _OWN_MOBILE if player.mobile else v2.OWN
            own = _packOwn(resume.series, self._own.moves.tick % 65536) + self._encodeOwn(self._own.quantized)
        for encoding, firstId, lastId, entries in self._snapshots.parts(player):
            head = _packHead(_SNAPSHOT, tick, resume.visit, flags | encoding, firstId, lastId)
            self._channel.sendLossy(head + own + entries)
            flags, own = 0, b""

    def updateThings(self) -> None:
        if self._knownThings or self._world.things:
            tick, visit = self._world.tick % 65536, self._resume.visit
            reliable, lossy, self._knownThings = self._changes.since(self._knownThings, self._player)
            for entries in reliable:
                self._send(v2.ThingsChanged(tick, visit, entries))
            for entries in lossy:
                self._channel.sendLossy(v2.THINGS_HEAD.pack(v2.ThingsMoved.TYPE, tick, visit) + entries)

    def chat(self, speaker: Player | None, text: str) -> None:
        self._send(v1.BroadcastTextMessage(speaker.id, text) if speaker else v2.Notice(text))

    def deliver(self, message: PackedMessage) -> None:
        if message.reliable:
            self._sendBatch()
            self._channel.sendReliable(message.packet)
        else:
            self._channel.sendLossy(message.packet)

    def latencies(self) -> bytes:
        return b"".join(self._pingTable.entries()[: max(self._roster) + 1])

    def movesReceived(self, packet: bytes) -> None:
        own, size = self._own, len(packet) - _MOVES_AT
        if size <= 0 or size % own.moves.size:
            raise Malformed("Moves has the wrong size")
        _, first, series, viewLag = _readMovesHead(packet)
        if series == self._resume.series and self._player.present and self._player.state is not None:
            now = self._world.tick
            own.viewLag = viewLag * v2.VIEW_LAG_UNIT_SECONDS
            own.moves.offer(unwrap(first, now, 65536), size // own.moves.size, packet, _MOVES_AT, now)

    def packetReceived(self, packet: bytes) -> bool:
        if packet[0] != v2.LevelRequest.TYPE:
            return False
        level = self._level
        if v2.LevelRequest.unpack(packet).digest == level.digest and self._levelRequests.take(
            self._seconds()
        ):
            self._send(v2.LevelData(level.data))
        return True

    def worldChanging(self, name: str) -> None:
        self._send(v2.WorldChange(name))

    def transferRejected(self, code: str) -> None:
        self._send(v2.TransferRefused(code))

    def housekeep(self) -> None:
        if not self._resume.entered:
            self._sendBatch()

    def _send(self, packet: Reliable) -> None:
        self._sendBatch()
        super()._send(packet)

    def _sendBatch(self) -> None:
        if self._batch:
            batch, self._batch, self._batchDue = self._batch, [], self._world.time + BATCH_SECONDS
            self._channel.sendReliable(batch[0] if len(batch) == 1 else _bundle(tuple(batch)))


# Every client is told the same, so each of these is packed once.
_joined = lru_cache(4)(lambda id, name: v1.PlayerJoinedServer(id, name).pack())
_left = lru_cache(4)(lambda id: v1.PlayerLeftServer(id).pack())
_joinedTeam = lru_cache(4)(lambda id, team: v1.PlayerJoinedTeam(id, team).pack())
_bundle = lru_cache(16)(lambda packets: v2.Bundle(packets).pack())


def _team(player: Player) -> int:
    return v2.NO_TEAM if player.team is None else player.team
