"""Keeping each client's things in step with the server's, with no acknowledgements.

A thing that appears, disappears or has come to rest is sent reliably. One that is changing is sent in every
tick's datagrams. So whatever is lost, something later puts it right.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from netgame.game.player import Player
from netgame.protocol import v2
from netgame.protocol.packet import MAX_SAFE_DATAGRAM_BYTES
from netgame.simulation.things import MAX_RELIABLE_BYTES_PER_TICK, TrackedThing
from netgame.simulation.world import Simulation


class ThingUpdate(NamedTuple):
    """Entries for one tick, joined into packet bodies, and the ids that their reader then knows."""

    reliable: list[bytes]
    lossy: list[bytes]
    known: frozenset[int]


class ThingChanges:
    """Shared by the version-2 clients of one world, whose Simulation owns it."""

    def __init__(self, simulation: Simulation) -> None:
        self._world, self._roster, self._things = simulation.world, simulation.roster, simulation.things
        self._shared: dict[frozenset[int], ThingUpdate] = {}
        self._revision = -1

    def since(self, known: frozenset[int], viewer: Player) -> ThingUpdate:
        """Viewers who know and see the same things share one answer."""
        roster, things = self._roster, self._things
        if roster.hides:
            visible = frozenset(each.id for each in roster.seen(viewer, self._world.things.values()))
            return self._update(viewer, known, visible)
        if viewer in things.owners:
            return self._update(viewer, known, things.ids)
        if self._revision != roster.revision:
            self._revision, self._shared = roster.revision, {}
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
            reliable = [v2.THING_HEAD.pack(id, v2.REMOVED) for id in known - visible]
            new = sorted(visible - known)
            sent = next(_batches(entries(things.tracked[id] for id in new), MAX_RELIABLE_BYTES_PER_TICK), [])
            reliable += sent
            visible = visible if len(sent) == len(new) else kept.union(new[: len(sent)])
        reliable += entries(each for each in things.resting if each.thing.id in kept)
        moving = (
            things.moving if visible is things.ids else [e for e in things.moving if e.thing.id in visible]
        )
        room = MAX_SAFE_DATAGRAM_BYTES - v2.THINGS_HEAD.size
        return ThingUpdate(
            [b"".join(batch) for batch in _batches(reliable, MAX_RELIABLE_BYTES_PER_TICK)],
            [b"".join(batch) for batch in _batches(entries(moving), room)],
            visible,
        )


def _batches(entries: list[bytes], room: int) -> Iterator[list[bytes]]:
    start = size = 0
    for index, entry in enumerate(entries):
        size += len(entry)
        if size > room:
            yield entries[start:index]
            start, size = index, len(entry)
    if size:
        yield entries[start:]
