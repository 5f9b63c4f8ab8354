"""All that a server or a proxy does only for clients of version 3."""

import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from netgame.frontend.connection import Connection
from netgame.game.player import Player
from netgame.game.schema import MAX_STATE_BYTES
from netgame.protocol import v1, v3
from netgame.protocol.packet import MAX_SAFE_DATAGRAM_BYTES, Reliable, unwrap
from netgame.server.replicator import Replicator, ReplicatorState
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.roster import PackedMessage
from netgame.simulation.things import MAX_RELIABLE_BYTES_PER_TICK, TrackedThing
from netgame.simulation.world import Simulation
from netgame.util.ratelimit import TokenBucket
from netgame.wire.record import Malformed, Record

#: Joins and leaves are batched, and sent with the next reliable packet or after this long.
BATCH_SECONDS = 0.2

_packHead, _packOwn = v3.SNAPSHOT_HEAD.pack, v3.OWN_HEAD.pack
_SNAPSHOT, _OWN_MOBILE = v3.Snapshot.TYPE, v3.OWN | v3.MOBILE
_readMovesHead, _MOVES_AT = v3.MOVES_HEAD.unpack_from, v3.MOVES_HEAD.size

#: One datagram of players: the Snapshot's flag for their encoding, the first and last id, and the entries.
SnapshotPart = tuple[int, int, int, bytes]
#: The bodies of one tick's reliable and lossy packets, and the ids that their reader then knows.
ThingUpdate = tuple[list[bytes], list[bytes], frozenset[int]]


class V3Replicator(Replicator):
    """The client takes each server's ids as they are, so nothing is translated. Its session owns this."""

    MOVES, SPECTATOR = v3.Moves.TYPE, v3.NO_TEAM

    def __init__(self, connection: Connection, simulation: Simulation, own: PlayerSimulation) -> None:
        super().__init__(connection, simulation, own)
        self._snapshots = simulation.shared(SnapshotCache)
        self._level, self._encodeOwn = simulation.levelFile, self._schema.ownState.encode
        self._levelRequests, self._seconds = TokenBucket(0.1, 2), simulation.reactor.seconds
        self._knownThings: frozenset[int] = frozenset()
        self._batch: list[bytes] = []
        self._batchDue = 0.0

    def begin(self, previous: ReplicatorState | None) -> None:
        resume, level = self._resume, self._level
        resume.visit = (resume.visit + 1) % 256
        self._send(v3.EnterWorld(self._player.id, resume.visit, self._world.name, level.name, level.digest))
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
            self._send(v3.Spawn(series, self._own.moves.tick % 65536, state))

    def updatePlayers(self) -> None:
        player, resume, tick = self._player, self._resume, self._world.tick % 65536
        if self._batch and self._world.time >= self._batchDue:
            self._sendBatch()
        flags, own = 0, b""
        if player.state is not None:
            flags = _OWN_MOBILE if player.mobile else v3.OWN
            own = _packOwn(resume.series, self._own.moves.tick % 65536) + self._encodeOwn(self._own.quantized)
        for encoding, firstId, lastId, entries in self._snapshots.parts(player):
            head = _packHead(_SNAPSHOT, tick, resume.visit, flags | encoding, firstId, lastId)
            self._channel.sendLossy(head + own + entries)
            flags, own = 0, b""

    def updateThings(self) -> None:
        if self._knownThings or self._world.things:
            tick, visit = self._world.tick % 65536, self._resume.visit
            reliable, lossy, self._knownThings = self._snapshots.thingsSince(self._knownThings, self._player)
            for entries in reliable:
                self._send(v3.ThingsChanged(tick, visit, entries))
            for entries in lossy:
                self._channel.sendLossy(v3.THINGS_HEAD.pack(v3.ThingsMoved.TYPE, tick, visit) + entries)

    def chat(self, speaker: Player | None, text: str) -> None:
        self._send(v1.BroadcastTextMessage(speaker.id, text) if speaker else v3.Notice(text))

    def deliver(self, message: PackedMessage) -> None:
        if message.reliable:
            self._sendBatch()
        (self._channel.sendReliable if message.reliable else self._channel.sendLossy)(message.packet)

    def latencies(self) -> bytes:
        return b"".join(self._roster.pingTable()[: max(self._roster) + 1])

    def movesReceived(self, packet: bytes) -> None:
        own, size = self._own, len(packet) - _MOVES_AT
        if size <= 0 or size % own.moves.size:
            raise Malformed("Moves has the wrong size")
        _, first, series, viewLag = _readMovesHead(packet)
        if series == self._resume.series and self._player.present and self._player.state is not None:
            now = self._world.tick
            own.viewLag = viewLag * v3.VIEW_LAG_UNIT_SECONDS
            own.moves.offer(unwrap(first, now, 65536), size // own.moves.size, packet, _MOVES_AT, now)

    def packetReceived(self, packet: bytes) -> bool:
        if packet[0] != v3.LevelRequest.TYPE:
            return False
        level, digest = self._level, v3.LevelRequest.unpack(packet).digest
        if digest == level.digest and self._levelRequests.take(self._seconds()):
            self._send(v3.LevelData(level.data))
        return True

    def worldChanging(self, name: str) -> None:
        self._send(v3.WorldChange(name))

    def transferRejected(self, code: str) -> None:
        self._send(v3.TransferRefused(code))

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


class SnapshotCache:
    """One tick's players and things, encoded once for all the clients of a world. Its Simulation owns it.

    Things need no acknowledgements. One that appears, disappears or has come to rest is sent reliably, and
    one that is changing is in every tick's datagrams. So whatever is lost, something later puts it right.
    """

    def __init__(self, simulation: Simulation) -> None:
        self._world, self._roster, self._schema = simulation.world, simulation.roster, simulation.schema
        own = v3.OWN_HEAD.size + (self._schema.ownState.size or MAX_STATE_BYTES)
        self._room = MAX_SAFE_DATAGRAM_BYTES - v3.SNAPSHOT_HEAD.size - own
        self._things, self._revision = simulation.things, -1
        self._shared: dict[frozenset[int], ThingUpdate] = {}

    def parts(self, viewer: Player) -> list[SnapshotPart]:
        """The players whom a viewer may see."""
        roster = self._roster
        if self._revision != roster.revision:
            self._encoding, self._entries = self._encode()
            self._shared = {}
            self._revision, self._everyone = roster.revision, self._split(self._entries)
        return self._split(roster.idsSeenBy(viewer, self._entries)) if roster.hides else self._everyone

    def _encode(self) -> tuple[int, dict[int, bytes]]:
        if self._schema.quantizedState is not None:
            with suppress(struct.error):
                return 0, self._encodeWith(self._schema.quantizedState.encode)
        return v3.EXACT, self._encodeWith(self._schema.publicState.encode)

    def _encodeWith(self, encode: Callable[[Record], bytes]) -> dict[int, bytes]:
        entries, pack, tick, oldest = {}, v3.ENTRY_HEAD.pack, self._world.tick, v3.MAX_AGE
        for id, each in self._roster.playing():
            age = tick - each.moves.tick
            if not 0 <= age <= oldest:
                age = 0 if age < 0 else oldest
            entries[id] = pack(id, each.life % 4 << 6 | age) + encode(each.quantized)
        return entries

    def _split(self, ids: Iterable[int]) -> list[SnapshotPart]:
        entries, parts, firstId, batch = self._entries, [], 0, bytearray()
        for id in ids:
            if len(batch) + len(entries[id]) > self._room:
                parts.append((self._encoding, firstId, id - 1, bytes(batch)))
                firstId, batch = id, bytearray()
            batch += entries[id]
        return [*parts, (self._encoding, firstId, 255, bytes(batch))]

    def thingsSince(self, known: frozenset[int], viewer: Player) -> ThingUpdate:
        """Call it after `parts`. Viewers who know and see the same things share one answer."""
        roster, things = self._roster, self._things
        if roster.hides:
            visible = frozenset(each.id for each in roster.seen(viewer, self._world.things.values()))
            return self._update(viewer, known, visible)
        if viewer in things.owners:
            return self._update(viewer, known, things.ids)
        if known not in self._shared:
            self._shared[known] = self._update(viewer, known, things.ids)
        return self._shared[known]

    def _update(self, viewer: Player, known: frozenset[int], visible: frozenset[int]) -> ThingUpdate:
        things, owns = self._things, viewer in self._things.owners

        def entries(some: Iterable[TrackedThing]) -> list[bytes]:
            return [each.ownersEntry if owns and each.thing.owner is viewer else each.entry for each in some]

        reliable: list[bytes] = []
        kept = known
        if visible is not known:
            kept = known & visible
            reliable = [v3.THING_HEAD.pack(id, v3.REMOVED) for id in known - visible]
            new = sorted(visible - known)
            sent = next(_batches(entries(things.tracked[id] for id in new), MAX_RELIABLE_BYTES_PER_TICK), [])
            reliable += sent
            visible = visible if len(sent) == len(new) else kept.union(new[: len(sent)])
        reliable += entries(each for each in things.resting if each.thing.id in kept)
        moving = things.moving
        if visible is not things.ids:
            moving = [each for each in moving if each.thing.id in visible]
        lossy = _batches(entries(moving), MAX_SAFE_DATAGRAM_BYTES - v3.THINGS_HEAD.size)
        bodies = [b"".join(batch) for batch in _batches(reliable, MAX_RELIABLE_BYTES_PER_TICK)]
        return bodies, [b"".join(batch) for batch in lossy], visible


# Every client is told the same, so each of these is packed once.
_joined = lru_cache(4)(lambda id, name: v1.PlayerJoinedServer(id, name).pack())
_left = lru_cache(4)(lambda id: v1.PlayerLeftServer(id).pack())
_joinedTeam = lru_cache(4)(lambda id, team: v1.PlayerJoinedTeam(id, team).pack())
_bundle = lru_cache(16)(lambda packets: v3.Bundle(packets).pack())


def _team(player: Player) -> int:
    return v3.NO_TEAM if player.team is None else player.team


def _batches(entries: list[bytes], room: int) -> Iterator[list[bytes]]:
    start = size = 0
    for index, entry in enumerate(entries):
        size += len(entry)
        if size > room:
            yield entries[start:index]
            start, size = index, len(entry)
    if size:
        yield entries[start:]
