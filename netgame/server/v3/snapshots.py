"""One tick's players and moving things as datagrams, encoded once however many clients get them."""

import struct
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import cycle, islice

from netgame.game.schema import MAX_STATE_BYTES
from netgame.protocol import v3
from netgame.simulation.player import Sight
from netgame.simulation.world import Simulation
from netgame.wire.record import Record

#: A Ping holds this many players' round trips. A larger roster takes turns.
LATENCIES_PER_PING = 128
PING_TURN_SECONDS = 2.5

#: The entries of one datagram, after the first and last id that it covers.
Part = tuple[int, int, bytes]

_GOLDEN_RATIO = 0.618034
_varint = lru_cache(1024)(v3.varint)
_BYTES = [bytes([number]) for number in range(256)]


class SnapshotCache:
    """Shared by the version-3 clients of one world, whose Simulation owns it.

    Nothing here needs an acknowledgement: whatever is lost, the next tick's datagrams put it right.
    """

    def __init__(self, simulation: Simulation) -> None:
        self._world, self._roster, self._schema = simulation.world, simulation.roster, simulation.schema
        own = v3.OWN_HEAD.size + (self._schema.ownState.size or MAX_STATE_BYTES)
        self._room = v3.MAX_UPDATE_BYTES - v3.SNAPSHOT_HEAD.size - own
        self._things, self._revision, self._pingRevision = simulation.things, -1, -1
        #: The Snapshot's flag for how the players are encoded.
        self.encoding = 0

    def players(self, tick: int, sight: Sight) -> list[Part]:
        """Those whom a viewer sees, which in a game that hides nothing is all."""
        if self._revision != self._roster.revision:
            self._revision, self._entries = self._roster.revision, self._encode(tick)
            self._everyone = [] if sight else self._splitPlayers(self._entries)
            self._allMoving: list[Part] | None = None
        return self._everyone or self._splitPlayers(filter(sight[-1][1].__contains__, self._entries))

    def things(self, uuid: str, seen: Collection[int] | None, waiting: Collection[int]) -> list[Part]:
        """Call it after `players`."""
        moving = self._things.moving
        if seen is None and not waiting and uuid not in self._things.owned:
            self._allMoving = self._allMoving or self._splitThings((each.id, each.entry) for each in moving)
            return self._allMoving
        known = (each for each in moving if each.id not in waiting and (seen is None or each.id in seen))
        return self._splitThings((each.id, each.entryFor(uuid)) for each in known)

    def latencies(self) -> bytes:
        if self._pingRevision != self._roster.revision:
            players, count = [each.player for each in self._roster.values()], len(self._roster)
            start = int(self._world.time / PING_TURN_SECONDS) * LATENCIES_PER_PING % count
            turn = islice(cycle(players), start, start + min(count, LATENCIES_PER_PING))
            entries = (v3.LATENCY.pack(each.id, min(65535, round(each.latency * 10_000))) for each in turn)
            self._pingRevision, self._latencies = self._roster.revision, b"".join(entries)
        return self._latencies

    def _encode(self, tick: int) -> dict[int, bytes]:
        if self._schema.quantizedState is not None:
            with suppress(struct.error):
                self.encoding = 0
                return self._encodeWith(tick, self._schema.quantizedState.encode)
        self.encoding = v3.EXACT
        return self._encodeWith(tick, self._schema.publicState.encode)

    def _encodeWith(self, tick: int, encode: Callable[[Record], bytes]) -> dict[int, bytes]:
        entries, oldest = {}, v3.MAX_AGE
        for id, each in self._roster.playing():
            age = tick - each.moves.tick
            if not 0 <= age <= oldest:
                age = 0 if age < 0 else oldest
            entries[id] = _BYTES[each.life % 4 << 6 | age] + encode(each.quantized)
        return entries

    def _splitPlayers(self, ids: Iterable[int]) -> list[Part]:
        entries, parts, batch, firstId, previous = self._entries, [], bytearray(), 0, 0
        for id in ids:
            entry = _varint(id - previous) + entries[id]
            if len(batch) + len(entry) > self._room:
                parts.append((firstId, id - 1, bytes(batch)))
                firstId, batch, entry = id, bytearray(), _varint(0) + entries[id]
            batch += entry
            previous = id
        return [*parts, (firstId, v3.LAST_ID, bytes(batch))]

    def _splitThings(self, entries: Iterable[tuple[int, bytes]]) -> list[Part]:
        parts, batch, firstId, room = [], bytearray(), 0, v3.MAX_UPDATE_BYTES - v3.THINGS_HEAD.size
        for id, entry in entries:
            if len(batch) + len(entry) > room:
                parts.append((firstId, id - 1, bytes(batch)))
                firstId, batch = id, bytearray()
            batch += entry
        if batch:
            parts.append((firstId, v3.LAST_ID, bytes(batch)))
        # A line that is too narrow loses the end of each burst, so that is a different part each time.
        start = int(self._world.tick * _GOLDEN_RATIO % 1 * len(parts))
        return parts[start:] + parts[:start]
