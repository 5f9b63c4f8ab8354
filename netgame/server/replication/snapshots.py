"""One tick's players in bytes, encoded once however many clients get them."""

from __future__ import annotations

import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from netgame.game.checks import MAX_STATE_BYTES
from netgame.game.player import Player
from netgame.protocol import v2
from netgame.protocol.packet import MAX_PACKET_BYTES, MAX_SAFE_DATAGRAM_BYTES
from netgame.server.v1.crowd import Neighbourhood, neighbourhoods

if TYPE_CHECKING:
    from netgame.simulation.world import Simulation

#: An id that no player has, which stands for an inactive slot.
NOBODY = 255
REGROUP_TICKS = 10


class Part(NamedTuple):
    encoding: int
    firstId: int
    lastId: int
    entries: bytes


class SnapshotCache:
    def __init__(self, simulation: Simulation, previous: SnapshotCache | None) -> None:
        self._simulation = simulation
        self.tick = simulation.world.tick
        self.bodies = {
            id: seat.body for id, seat in sorted(simulation.roster.items()) if seat.player.state is not None
        }
        self._originalBytes = 2 + len(self.bodies) * simulation.schema.originalStateBytes
        self._updates: dict[tuple[bytes, Neighbourhood | None], bytes] = {}
        self._groups: dict[int, Neighbourhood] = {}
        if previous and self.tick % REGROUP_TICKS and previous.bodies.keys() == self.bodies.keys():
            self._groups = previous._groups
        self._chosen: dict[Neighbourhood, list[bytes]] = {}

    def _seenBy(self, viewer: Player) -> list[int]:
        players = [self._simulation.roster[id].player for id in self.bodies]
        return [player.id for player in self._simulation.seen(viewer, players)]

    # Version 2

    @cached_property
    def _entries(self) -> tuple[int, dict[int, bytes]]:
        """The Snapshot flag that says how they are encoded, and each player's entry."""
        schema = self._simulation.schema
        if schema.quantizedState is not None:
            with suppress(struct.error):
                return 0, self._encoded(schema.quantizedState.encode)
        return v2.EXACT, self._encoded(schema.publicState.encode)

    def _encoded(self, encode: Callable[[Any], bytes]) -> dict[int, bytes]:
        entries, pack, oldest = {}, v2.ENTRY_HEAD.pack, v2.MAX_AGE
        for id, body in self.bodies.items():
            age = self.tick - body.moves.tick
            if not 0 <= age <= oldest:
                age = 0 if age < 0 else oldest
            entries[id] = pack(id, body.life % 4 << 6 | age) + encode(body.settled)
        return entries

    @cached_property
    def _sharedParts(self) -> list[Part]:
        return self._split(list(self.bodies))

    def parts(self, viewer: Player) -> list[Part]:
        """The entries that a viewer may see, a datagram's worth in each part."""
        return self._split(self._seenBy(viewer)) if self._simulation.hidesThings else self._sharedParts

    def _split(self, ids: list[int]) -> list[Part]:
        own = v2.OWN_HEAD.size + (self._simulation.schema.ownState.size or MAX_STATE_BYTES)
        room = MAX_SAFE_DATAGRAM_BYTES - v2.SNAPSHOT_HEAD.size - own
        (encoding, entries), parts, firstId, batch = self._entries, [], 0, bytearray()
        for id in ids:
            if len(batch) + len(entries[id]) > room:
                parts.append(Part(encoding, firstId, id - 1, bytes(batch)))
                firstId, batch = id, bytearray()
            batch += entries[id]
        return [*parts, Part(encoding, firstId, NOBODY, bytes(batch))]

    # Version 1

    @cached_property
    def _slots(self) -> list[bytes]:
        slots, encode = [b"\0"] * 256, self._simulation.schema.publicState.encode
        for id, body in self.bodies.items():
            slots[id] = b"\1%c%b" % (body.moves.tick % 256, encode(body.settled))
        return slots

    def update(self, viewer: Player, active: bytes) -> bytes:
        """A Server Update's slots, given the id in each. Viewers who are alike in that share one."""
        group = None
        if len(active) + self._originalBytes > MAX_PACKET_BYTES:
            group = self._groupOf(
                viewer, (MAX_PACKET_BYTES - 2 - len(active)) // self._simulation.schema.originalStateBytes
            )
        update = self._updates.get((active, group))
        if update is None:
            slots = self._slots if group is None else self._nearby(group)
            if self._simulation.hidesThings:
                return b"".join(map(self._only(self._seenBy(viewer), slots).__getitem__, active))
            self._updates[active, group] = update = b"".join(map(slots.__getitem__, active))
        return update

    def _groupOf(self, viewer: Player, capacity: int) -> Neighbourhood:
        if not self._groups:
            points = {id: self._simulation.game.locate(body.settled) for id, body in self.bodies.items()}
            self._groups = {id: group for group in neighbourhoods(points, capacity) for id in group.members}
        return self._groups.get(viewer.id) or next(iter(self._groups.values()))

    def _nearby(self, group: Neighbourhood) -> list[bytes]:
        if group not in self._chosen:
            self._chosen[group] = self._only(group.chosen(self.tick), self._slots)
        return self._chosen[group]

    def _only(self, ids: list[int], slots: list[bytes]) -> list[bytes]:
        chosen = [b"\0"] * 256
        for id in ids:
            chosen[id] = slots[id]
        return chosen
