"""What one version-3 client is told."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache

from netgame.frontend.connection import Connection
from netgame.game.player import Player
from netgame.protocol import v1, v3
from netgame.protocol.packet import headOf, unwrap
from netgame.server.replicator import Replicator, ReplicatorState
from netgame.server.v3.news import FULL_BYTES, NewsWriter
from netgame.server.v3.snapshots import SnapshotCache
from netgame.server.v3.things import ThingFeed
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.viewer import PackedMessage
from netgame.simulation.world import NEWS_RATE, Simulation
from netgame.util.ratelimit import TokenBucket
from netgame.util.text import printable
from netgame.wire.record import Malformed

#: In a world of more than CROWD players, joins and leaves wait for other news, for this long at most.
CROWD, BATCH_SECONDS = 32, 0.2
#: For this long after a message, the client may be holding it for a datagram that was lost.
UNSURE_SECONDS = 3.0
#: Of the messages that wait for the world to load. A client that needs more is dropped.
MAX_HELD_BYTES = 2 * 1024 * 1024

_packHead, _packOwn, _packThings = v3.SNAPSHOT_HEAD.pack, v3.OWN_HEAD.pack, v3.THINGS_HEAD.pack
_SNAPSHOT, _OWN_MOBILE, _ENVELOPE = v3.Snapshot.TYPE, v3.OWN | v3.MOBILE, v3.Envelope.TYPE
_readMovesHead, _MOVES_AT = v3.MOVES_HEAD.unpack_from, v3.MOVES_HEAD.size
_LOSSY_ROOM = v3.MAX_UPDATE_BYTES - headOf(v3.LossyNews).size - 1


class V3Replicator(Replicator):
    """Each update is News, if there is any, and then datagrams that are stamped with it. Its session owns it.

    A message leaves with the next update, and the client holds it until it has all of that or a later one.
    """

    MOVES, SPECTATOR = v3.Moves.TYPE, v3.NO_TEAM

    def __init__(self, connection: Connection, simulation: Simulation, own: PlayerSimulation) -> None:
        super().__init__(connection, simulation, own)
        self._snapshots, self._tracker = simulation.shared(SnapshotCache), simulation.things
        self._level, self._encodeOwn = simulation.levelFile, self._schema.ownState.encode
        self._levelRequests, self._seconds = TokenBucket(0.1, 2), simulation.reactor.seconds
        self._flushSoon, self._hasThings = simulation.flushSoon, bool(self._schema.thingIndex)
        self._news = NewsWriter(self._channel.sendReliable, self._resume, self._player, self._seconds)
        self._things = ThingFeed(simulation, own, self._news)
        self._known = _messageIds(
            tuple(each.id for each in (self._resume.build or self._schema.build).messages)
        )
        #: Since the last update: each item, the length of the things' journal then, and whether it is urgent.
        self._items: list[tuple[bytes, int, bool]] = []
        self._lossy: list[bytes] = []
        #: Messages that wait for a generation of things to be sent.
        self._held: deque[tuple[int, bytes]] = deque()
        self._heldBytes = 0
        self._batchDue = self._unsureUntil = 0.0
        self._owesNews = self._hasMessages = False
        #: False while an update needs no more than its snapshot.
        self._hasWork = True

    def begin(self, previous: ReplicatorState | None) -> None:
        resume, level, players = self._resume, self._level, [each.player for each in self._roster.values()]
        resume.visit = (resume.visit + 1) % 256
        place = self._world.name, level.name, level.digest
        self._send(v3.EnterWorld(resume.visit, self._player.id, *place, [_entry(each) for each in players]))
        if not resume.introduced:
            resume.introduced = True
            self._send(v1.EnterGamePermission())

    def prepareToEnd(self) -> bool:
        """A world that has not loaded by now never will, and a late message is better than none."""
        self._items[:0] = [(item, 0, True) for _, item in self._held]
        self.hasNews |= bool(self._held)
        self._held.clear()
        self._heldBytes, self._things.isAbandoned = 0, True
        return self.hasNews or self._world.time < self._unsureUntil

    def playerJoined(self, player: Player) -> None:
        self._queue(_joined(player.id, _team(player), _name(player)), False)

    def playerLeft(self, player: Player) -> None:
        self._queue(_left(player.id), False)

    def playerRenamed(self, player: Player) -> None:
        self._queue(v3.PlayerRenamed(player.id, _name(player)).pack(), False)

    def playerChanged(self, player: Player) -> None:
        self._queue(_teamChanged(player.id, _team(player)), player is self._player)
        if player is self._player and player.team is not None:
            self._resume.series = series = (self._resume.series + 1) % 256
            state = self._schema.state.encode(self._own.quantized)
            self._queue(v3.Spawn(series, self._own.moves.tick % 65536, state).pack())

    def chat(self, speaker: Player | None, text: str) -> None:
        self._queue(v3.Chat(speaker.id if speaker else 0, text).pack())

    def deliver(self, message: PackedMessage) -> None:
        if message.kind not in self._known:
            return
        if message.reliable:
            self._queue(message.packet)
        else:
            self._lossy.append(message.packet)
            self.hasNews = self._hasWork = True
            self._flushSoon()

    def worldChanging(self, name: str) -> None:
        self._queue(v3.WorldChange(name).pack())

    def transferRejected(self, code: str) -> None:
        self._things.isAbandoned = False
        self._queue(v3.TransferRefused(code).pack())

    def update(self, tick: int, isExtra: bool) -> None:
        player, own, snapshots = self._player, self._own, self._snapshots
        send: Callable[[bytes], None] = self._channel.sendLossy
        packets: list[bytes] | None = None
        if self._hasWork or isExtra:
            self._sendNews(tick, isExtra)
            if self.hasNews or self._hasMessages or isExtra:
                packets = []
                send = packets.append
        flags, body, count, visit = 0, b"", self._news.count % 65536, self._resume.visit
        if player.state is not None:
            flags = _OWN_MOBILE if player.mobile else v3.OWN
            body = _packOwn(self._resume.series, own.moves.tick % 65536) + self._encodeOwn(own.quantized)
        parts, tick = snapshots.players(tick, own.sight), tick % 65536
        moved = self._tracker.moving and snapshots.things(
            player.uuid, self._things.seen, self._things.waiting
        )
        common = snapshots.encoding if moved else snapshots.encoding | v3.STILL
        for firstId, lastId, entries in parts:
            send(_packHead(_SNAPSHOT, tick, visit, count, flags | common, firstId, lastId) + body + entries)
            flags, body = 0, b""
        if moved:
            for firstId, lastId, entries in moved:
                send(_packThings(v3.ThingsMoved.TYPE, tick, visit, count, firstId, lastId) + entries)
        if packets is not None:
            self._sendWithMessages(packets, (tick, visit, count), isExtra)

    def lacked(self, tick: float) -> Collection[int]:
        return self._things.lacked(tick)

    def latencies(self) -> bytes:
        return self._snapshots.latencies()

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
        if packet[0] == v3.Receipt.TYPE:
            if (receipt := v3.Receipt.unpack(packet)).visit == self._resume.visit:
                self._news.receiptReceived(receipt.news)
        elif packet[0] == v3.LevelRequest.TYPE:
            level, digest = self._level, v3.LevelRequest.unpack(packet).digest
            if digest == level.digest and self._levelRequests.take(self._seconds()):
                self._send(v3.LevelData(level.data))
        else:
            return False
        return True

    def housekeep(self) -> None:
        if self._items and not self._resume.entered:
            self._writeItems()
            self._news.send()

    def _queue(self, item: bytes, isUrgent: bool = True) -> None:
        isUrgent = isUrgent or len(self._roster) <= CROWD
        self._items.append((item, self._tracker.journalEnd, isUrgent))
        self._hasWork = True
        if isUrgent:
            self.hasNews = True
            self._flushSoon()

    def _sendNews(self, tick: int, isExtra: bool) -> None:
        news, things = self._news, self._things
        news.tick = tick
        end = self._tracker.journalEnd
        if self._hasThings:
            positions = [position for item, position, _ in self._items if item[0] == _ENVELOPE]
            things.beginUpdate(tick, max(self._tracker.journalStart, positions[0]) if positions else end)
        while self._held and things.hasSent(self._held[0][0]):
            item = self._held.popleft()[1]
            self._heldBytes, self._hasMessages = self._heldBytes - len(item), True
            news.add(item)
        self._writeItems()
        things.readJournal(end)
        # An extra update has the next one's tick, so News is what keeps their stamps apart.
        isDue = news.items and (self._lossy or self._world.time >= self._batchDue)
        if news.isUrgent or isExtra or self._owesNews or isDue:
            news.send()
            self._batchDue, self._owesNews = self._world.time + BATCH_SECONDS, isExtra
        self._hasWork = self._hasThings or isExtra or bool(news.items)

    def _writeItems(self) -> None:
        items, self._items, things = self._items, [], self._things
        for item, position, isUrgent in items:
            things.readJournal(position)
            if item[0] == _ENVELOPE and (self._held or things.waiting) and not things.isAbandoned:
                self._hold(item)
            else:
                self._hasMessages |= item[0] == _ENVELOPE
                self._news.add(item, isUrgent)

    def _hold(self, message: bytes) -> None:
        self._held.append((self._things.generation, message))
        self._things.generation += 1
        self._heldBytes += len(message)
        if self._heldBytes > MAX_HELD_BYTES >= self._heldBytes - len(message):
            self._own.hooks.kick("the connection is too slow for this world")

    def _sendWithMessages(self, packets: list[bytes], stamp: tuple[int, int, int], isExtra: bool) -> None:
        lossy, self._lossy = self._lossy, []
        if not self._things.waiting:  # Or they would be stale by the time that the world had loaded.
            packets += [v3.LossyNews(*stamp, batch).pack() for batch in _batches(lossy)]
        isLast = isExtra or (self._hasMessages and self._world.tickRate < NEWS_RATE)
        if isLast and sum(map(len, packets)) <= FULL_BYTES:
            self._send(v3.ReliableUpdate(packets))
        else:
            for packet in packets:
                self._channel.sendLossy(packet)
            if self._hasMessages:
                self._unsureUntil = self._world.time + UNSURE_SECONDS
        self.hasNews = self._hasMessages = False


# Every client is told the same, so each of these is made once.
_joined = lru_cache(4)(lambda *entry: v3.PlayerJoined(v3.PlayerEntry(*entry)).pack())
_left = lru_cache(4)(lambda id: v3.PlayerLeft(id).pack())
_teamChanged = lru_cache(4)(lambda id, team: v3.TeamChanged(id, team).pack())
_messageIds = lru_cache(16)(frozenset[int])
_printableName = lru_cache(1024)(lambda name: printable(name, v1.MAX_NAME_BYTES))


def _entry(player: Player) -> v3.PlayerEntry:
    return v3.PlayerEntry(player.id, _team(player), _name(player))


def _name(player: Player) -> str:
    return _printableName(str(player.name))


def _team(player: Player) -> int:
    return v3.NO_TEAM if player.team is None else player.team


def _batches(envelopes: list[bytes]) -> Iterator[list[bytes]]:
    start = size = 0
    for index, envelope in enumerate(envelopes):
        counted = len(envelope) + (1 if len(envelope) < 255 else 5)
        size += counted
        if size > _LOSSY_ROOM:
            yield envelopes[start:index]
            start, size = index, counted
    if size:
        yield envelopes[start:]
