"""One tick's players in bytes, encoded once however many clients get them."""

import struct
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from netgame.game.checks import MAX_STATE_BYTES
from netgame.game.player import Player
from netgame.protocol import v2
from netgame.protocol.packet import MAX_SAFE_DATAGRAM_BYTES
from netgame.simulation.world import Simulation
from netgame.wire.record import Record


class SnapshotPart(NamedTuple):
    """One datagram's worth of players. `encoding` is the Snapshot's flag for how they are encoded."""

    encoding: int
    firstId: int
    lastId: int
    entries: bytes


class SnapshotCache:
    """Shared by the version-2 clients of one world, whose Simulation owns it."""

    def __init__(self, simulation: Simulation) -> None:
        self._world, self._roster, self._schema = simulation.world, simulation.roster, simulation.schema
        own = v2.OWN_HEAD.size + (self._schema.ownState.size or MAX_STATE_BYTES)
        self._room = MAX_SAFE_DATAGRAM_BYTES - v2.SNAPSHOT_HEAD.size - own
        self._revision = -1

    def parts(self, viewer: Player) -> list[SnapshotPart]:
        """The players whom a viewer may see."""
        roster = self._roster
        if self._revision != roster.revision:
            self._encoding, self._entries = self._encode()
            self._revision, self._everyone = roster.revision, self._split(self._entries)
        return self._split(roster.idsSeenBy(viewer, self._entries)) if roster.hides else self._everyone

    def _encode(self) -> tuple[int, dict[int, bytes]]:
        if self._schema.quantizedState is not None:
            with suppress(struct.error):
                return 0, self._encodeWith(self._schema.quantizedState.encode)
        return v2.EXACT, self._encodeWith(self._schema.publicState.encode)

    def _encodeWith(self, encode: Callable[[Record], bytes]) -> dict[int, bytes]:
        entries, pack, tick, oldest = {}, v2.ENTRY_HEAD.pack, self._world.tick, v2.MAX_AGE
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
                parts.append(SnapshotPart(self._encoding, firstId, id - 1, bytes(batch)))
                firstId, batch = id, bytearray()
            batch += entries[id]
        return [*parts, SnapshotPart(self._encoding, firstId, 255, bytes(batch))]
