"""What one version-3 client is told."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache, partial

from netgame.frontend.connection import Connection
from netgame.game.bounds import Bounds
from netgame.game.grid import Point
from netgame.game.player import Player, nameOf
from netgame.protocol import v1, v3
from netgame.protocol.packet import headOf, unwrap
from netgame.protocol.proxy import ResumeState
from netgame.server.replicator import Replicator, ReplicatorState
from netgame.server.v3.backlog import MAX_HELD_BYTES, MessageBacklog
from netgame.server.v3.levelsender import LevelSender
from netgame.server.v3.news import FULL_BYTES, NewsWriter
from netgame.server.v3.snapshots import SnapshotCache
from netgame.server.v3.things import ThingFeed
from netgame.simulation.announcer import Announcer
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.viewer import PackedMessage
from netgame.simulation.world import NEWS_RATE, Simulation
from netgame.util.ratelimit import TokenBucket
from netgame.wire.record import Malformed

#: In a world of more than CROWD players, joins and leaves wait for other news, for this long at most.
CROWD, BATCH_SECONDS = 32, 0.2
#: For this long after a message, the client may be holding it for a datagram that was lost.
UNSURE_SECONDS = 3.0

_packHead, _packOwn, _packThings = v3.SNAPSHOT_HEAD.pack, v3.OWN_HEAD.pack, v3.THINGS_HEAD.pack
_SNAPSHOT, _OWN_MOBILE, _ENVELOPE = v3.Snapshot.TYPE, v3.OWN | v3.MOBILE, v3.Envelope.TYPE
_readMovesHead, _MOVES_AT = v3.MOVES_HEAD.unpack_from, v3.MOVES_HEAD.size
_ROOM = v3.MAX_UPDATE_BYTES - v3.SNAPSHOT_HEAD.size - 2
_LOSSY_ROOM = v3.MAX_UPDATE_BYTES - headOf(v3.LossyNews).size - 1


class V3Replicator(Replicator):
    """Each update is News, if there is any, and then datagrams that are stamped with it. Its session owns it.

    A message leaves with the next update, and the client holds it until it has all of that or a later one.
    """

    # What each update reads. Past 30 other attributes, an object gets a slower dict of its own.
    __slots__ = (
        "_backlog", "_encodeOwn", "_hasThings", "_hasWork", "_items", "_leavers", "_lossy", "_news", "_own",
        "_player", "_resume", "_roster", "_sendLossy", "_snapshots", "_things", "_tracker", "_unsent",
        "_world",
    )  # fmt: skip

    MOVES, SPECTATOR = v3.Moves.TYPE, v3.NO_TEAM

    def __init__(self, connection: Connection, simulation: Simulation, own: PlayerSimulation) -> None:
        super().__init__(connection, simulation, own)
        self._snapshots, self._tracker = simulation.shared(SnapshotCache), simulation.things
        self._level, self._encodeOwn = simulation.levelFile, self._schema.ownState.encode
        self._roomOptions, self._sendLossy = simulation.roomOptions, self._channel.sendLossy
        self._levelSender, self._seconds = LevelSender(connection, self._level), simulation.reactor.seconds
        self._flushSoon, self._hasThings = simulation.flushSoon, bool(self._schema.thingIndex)
        post = partial(_postNews, self._channel.sendReliable, self._resume, self._roster.announcer)
        self._news = NewsWriter(post, self._resume, self._player, self._seconds)
        self._things = ThingFeed(simulation, own, self._news)
        self._known = _messageIds(
            tuple(each.id for each in (self._resume.build or self._schema.build).messages)
        )
        #: Since the last update: each item, the length of the things' journal then, and whether it is urgent.
        self._items: list[tuple[bytes, int, bool]] = []
        #: The ids of the players who, among those items, leave.
        self._leavers: set[int] = set()
        self._lossy: list[bytes] = []
        self._backlog = MessageBacklog(self._things, self._news.addMessage, self._seconds)
        #: The rest of an update that goes reliably; and whether the client has asked for one.
        self._unsent: deque[bytes] = deque()
        self._isAsked, self._requests = False, TokenBucket(4, 4)
        self._batchDue = self._unsureUntil = 0.0
        #: False while an update needs no more than its snapshot.
        self._hasWork = True
        #: Until the first update, for a client that keeps its view: the players that stay in it.
        self._kept: list[v3.PlayerEntry] | None = None
        self._portals: list[tuple[Point, Point]] = []

    def begin(self, previous: ReplicatorState | None) -> None:
        resume, level, players = self._resume, self._level, self._roster.announcer.knownTo(self._own)
        keepsView = (
            self._roster.surroundings and resume.introduced and self._player not in self._roster.entered
        )
        self._kept = [] if keepsView else None
        flags = resume.flags & ~v3.KEEPS_VIEW | (v3.KEEPS_VIEW if keepsView else 0)
        resume.visit = (resume.visit + 1) % 256
        place = self._world.name, level.name, level.digest
        entries, head = [_entry(each) for each in players], None
        if room := self._world.room:
            head = v3.RoomHead(room.code, self._roomOptions, room.size)
        self._send(v3.EnterWorld(resume.visit, flags, self._player.id, *place, entries, head))
        self._tellPortals()
        if not resume.introduced:
            resume.introduced = True
            self._send(v1.EnterGamePermission())

    @property
    def sendsSteadily(self) -> bool:
        return not self._world.isMenu

    def prepareToEnd(self) -> bool:
        self._backlog.isAbandoned = True
        return self.hasNews or bool(self._backlog.messages) or self._world.time < self._unsureUntil

    def playerJoined(self, player: Player) -> None:
        self._queue(_joined(player.id, _team(player), nameOf(player)), False)

    def playerSighted(self, player: Player) -> None:
        """It goes before the messages of this update, which may name the player."""
        items, left = self._items, _left(player.id)
        earlier = range(len(items) if player.id in self._leavers else 0, 0, -1)
        at = next((index for index in earlier if items[index - 1][0] == left), 0)
        items.insert(at, (_joined(player.id, _team(player), nameOf(player)), 0, True))
        self._hasWork = True

    def playerKept(self, player: Player) -> None:
        if self._kept is not None:
            self._kept.append(_entry(player))

    def playerLeft(self, player: Player) -> None:
        self._leavers.add(player.id)
        self._queue(_left(player.id), False)

    def playerRenamed(self, player: Player) -> None:
        self._queue(v3.PlayerRenamed(player.id, nameOf(player)).pack(), False)

    def playerChanged(self, player: Player) -> None:
        self._queue(_teamChanged(player.id, _team(player)), player is self._player)
        if player is self._player and player.team is not None:
            self._resume.series = series = (self._resume.series + 1) % 256
            state = self._schema.state.encode(self._own.quantized)
            self._queue(v3.Spawn(series, self._own.moves.tick % 65536, state).pack())

    def chat(self, speaker: Player | None, text: str) -> None:
        self._queue(v3.Chat(speaker.id if speaker else 0, text).pack())

    def deliver(self, message: PackedMessage) -> None:
        if message.kind not in self._known or not self._resume.entered:
            return
        if message.reliable:
            self._queue(message.packet)
        else:
            self._lossy.append(message.packet)
            self._hurry()

    def worldChanging(self, name: str) -> None:
        self._queue(v3.WorldChange(name).pack())

    def leftRoom(self, reason: str) -> None:
        self._queue(v3.LeftRoom(reason).pack())

    def transferRejected(self, code: str | None) -> None:
        self._backlog.isAbandoned = False
        if code:
            self._queue(v3.TransferRefused(code).pack())

    def borderClosed(self, bounds: Bounds | None) -> None:
        self._queue(v3.ClosedBorder([*bounds.low, *bounds.high] if bounds else []).pack())

    def update(self, tick: int, isExtra: bool) -> None:
        player, own, snapshots = self._player, self._own, self._snapshots
        sight, hasMessages = own.sight, False
        if self._hasWork or isExtra or (sight and sight.hasChanges):
            if not self._resume.entered:  # A new client for a player who is here already.
                return
            self._sendNews(tick, isExtra)
            hasMessages = bool(self._lossy) or self._isAsked or self._news.hasMessages or isExtra
            self.hasNews = False
        flags, body, count, visit = 0, b"", self._news.count % 65536, self._resume.visit
        if player.state is not None:
            flags = _OWN_MOBILE if player.mobile and player.autopilot is None else v3.OWN
            body = _packOwn(self._resume.series, own.moves.tick % 65536) + self._encodeOwn(own.quantized)
        parts, tick, moved = snapshots.players(tick, sight), tick % 65536, None
        if sight and sight.moving:
            moved = snapshots.thingsIn(sight, player.uuid)
        elif not sight and self._tracker.moving:
            moved = snapshots.things(player.uuid, self._things.waiting)
        common = snapshots.encoding if moved else snapshots.encoding | v3.STILL
        if (
            moved
            and len(moved) == len(parts) == 1
            and len(body) + len(parts[0][2]) + len(moved[0][2]) <= _ROOM
        ):
            flags, body, moved = flags | v3.THINGS, body + len(moved[0][2]).to_bytes(2) + moved[0][2], None
        packets = []
        for firstId, lastId, entries in parts:
            packets.append(
                _packHead(_SNAPSHOT, tick, visit, count, flags | common, firstId, lastId) + body + entries
            )
            flags, body = 0, b""
        for firstId, lastId, entries in moved or ():
            packets.append(_packThings(v3.ThingsMoved.TYPE, tick, visit, count, firstId, lastId) + entries)
        if hasMessages:
            packets = self._addMessages(packets, (tick, visit, count), isExtra)
        for packet in packets:
            self._roster.announcer.datagrams.append((self._sendLossy, packet))

    def lacked(self, tick: float) -> Collection[int]:
        return self._things.lacked(tick)

    def latencies(self) -> bytes:
        return self._snapshots.latencies(self._own)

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
                if self._things.waiting or self._unsent:
                    self._hurry()
        elif packet[0] == v3.UpdateRequest.TYPE:
            if not self._unsent and self._requests.take(self._seconds()):
                self._isAsked = True
                self._hurry()
        elif packet[0] == v3.LevelRequest.TYPE:
            self._levelSender.requested(v3.LevelRequest.unpack(packet))
        else:
            return False
        return True

    def housekeep(self) -> None:
        self._tellPortals()
        if self._items and not self._resume.entered:
            self._writeItems()
            self._news.send()

    def _tellPortals(self) -> None:
        if self._portals != self._world.portals:
            self._portals = self._world.portals
            self._send(v3.Portals([[*low, *high] for low, high in self._portals]))

    def _queue(self, item: bytes, isUrgent: bool = True) -> None:
        isUrgent = isUrgent or len(self._roster) <= CROWD or bool(self._roster.surroundings)
        self._items.append((item, self._tracker.journalEnd, isUrgent))
        self._hasWork = True
        if isUrgent:
            self._hurry()

    def _hurry(self) -> None:
        self.hasNews = self._hasWork = True
        self._flushSoon()

    def _sendNews(self, tick: int, isExtra: bool) -> None:
        news, backlog, held = self._news, self._backlog, self._backlog.size
        news.tick = tick
        while self._unsent and news.hasRoom:
            news.add(self._unsent.popleft())
        kept, self._kept = self._kept, None
        if kept is not None and self._own.sight:
            news.add(v3.InSight(kept, list(self._own.sight.ids - self._own.sight.players)).pack())
        if self._hasThings:
            positions = [position for item, position, _ in self._items if item[0] == _ENVELOPE]
            self._things.beginUpdate(tick, positions[0] if positions else None, kept is not None)
            backlog.release()
        self._writeItems()
        if news.isUrgent or (news.items and (isExtra or self._lossy or self._world.time >= self._batchDue)):
            news.send()
            self._batchDue = self._world.time + BATCH_SECONDS
        isFollowing = self._things.waiting or backlog.messages if self._own.sight else self._hasThings
        self._hasWork = bool(isFollowing or news.items or self._unsent)
        if backlog.size > MAX_HELD_BYTES >= held:
            self._own.hooks.kick("the connection is too slow for this world")

    def _writeItems(self) -> None:
        items, self._items, backlog = self._items, [], self._backlog
        self._leavers.clear()
        for item, position, isUrgent in items:
            for removal in self._things.readJournal(position):
                backlog.addRemoval(removal)
            if item[0] == _ENVELOPE:
                backlog.addMessage(item)
            elif item[0] == v3.PlayerLeft.TYPE:
                backlog.addRemoval(partial(self._news.add, item, isUrgent))
            else:
                if item[0] == v3.PlayerJoined.TYPE:  # It may be the same player.
                    backlog.releaseRemovals()
                self._news.add(item, isUrgent)
        for removal in self._things.readJournal(self._tracker.journalEnd):
            backlog.addRemoval(removal)

    def _addMessages(self, packets: list[bytes], stamp: tuple[int, int, int], isExtra: bool) -> list[bytes]:
        """Returns the datagrams to send, which are none if the update has gone reliably."""
        news, lossy, self._lossy = self._news, self._lossy, []
        if self._isAsked:
            self._unsent, self._hasWork = deque(packets), True
        if not self._things.waiting:  # Or they would be stale by the time that the world had loaded.
            packets += [v3.LossyNews(*stamp, batch).pack() for batch in _batches(lossy)]
        # No later update may come soon enough to make up for a loss.
        isLast = isExtra or (news.hasMessages and self._world.tickRate < NEWS_RATE)
        isReliable = isLast and sum(map(len, packets)) <= FULL_BYTES
        for packet in packets if isReliable else ():
            news.add(packet)
        if isLast:  # An extra update has the next one's tick, so this also keeps their stamps apart.
            news.send()
        if isReliable:
            self._unsent.clear()
        elif news.hasMessages:
            self._unsureUntil = self._world.time + UNSURE_SECONDS
        news.hasMessages = self._isAsked = False
        return [] if isReliable else packets


# Many clients are told the same, so each of these is made once.
_joined = lru_cache(2048)(lambda *entry: v3.PlayerJoined(v3.PlayerEntry(*entry)).pack())
_left = lru_cache(2048)(lambda id: v3.PlayerLeft(id).pack())
_teamChanged = lru_cache(4)(lambda id, team: v3.TeamChanged(id, team).pack())
_messageIds = lru_cache(16)(frozenset[int])


def _postNews(
    send: Callable[[bytes], None], resume: ResumeState, announcer: Announcer, packet: bytes
) -> None:
    """Until the client has entered there are no updates, and so no burst for it to join."""
    if resume.entered:
        announcer.reliable.append((send, packet))
    else:
        send(packet)


def _entry(player: Player) -> v3.PlayerEntry:
    return v3.PlayerEntry(player.id, _team(player), nameOf(player))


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
