"""One tick's players as version 1's Server Updates, encoded once however many clients get them."""

from collections.abc import Container, Iterable

from netgame.game.player import Player
from netgame.protocol import v1
from netgame.protocol.packet import MAX_PACKET_BYTES
from netgame.server.v1.crowd import Neighbourhood, neighbourhoods
from netgame.simulation.world import Simulation

REGROUP_TICKS = 10

_HEAD = v1.ServerUpdate(0, b"").pack()


class UpdateCache:
    """Shared by the version-1 clients of one world, whose Simulation owns it."""

    def __init__(self, simulation: Simulation) -> None:
        self._world, self._roster, self._schema = simulation.world, simulation.roster, simulation.schema
        self._locate = simulation.game.locate
        self._revision = -1
        self._ids: dict[int, None] = {}
        self._groups: dict[int, Neighbourhood] = {}

    def update(self, viewer: Player, active: bytes) -> bytes:
        """Given the id in each slot, an unnumbered update. Viewers who are alike in that share one."""
        if self._revision != self._roster.revision:
            self._encode()
        group = None
        if len(active) + self._size > MAX_PACKET_BYTES:
            room = MAX_PACKET_BYTES - len(_HEAD) - len(active)
            group = self._groupOf(viewer, room // self._schema.originalStateBytes)
        update = self._updates.get((active, group))
        if update is None:
            slots = self._slots if group is None else self._nearby(group)
            if self._roster.hides:
                slots = _only(self._roster.idsSeenBy(viewer, self._ids), slots)
            update = _HEAD + b"".join(map(slots.__getitem__, active))
            if not self._roster.hides:
                self._updates[active, group] = update
        return update

    def playing(self) -> Container[int]:
        if self._revision != self._roster.revision:
            self._encode()
        return self._ids

    def _encode(self) -> None:
        playing, encode = dict(self._roster.playing()), self._schema.publicState.encode
        self._slots = slots = [b"\0"] * 256
        for id, each in playing.items():
            slots[id] = b"\1%c%b" % (each.moves.tick % 256, encode(each.quantized))
        if self._world.tick % REGROUP_TICKS == 0 or playing.keys() != self._ids.keys():
            self._groups = {}
        self._revision, self._ids = self._roster.revision, dict.fromkeys(playing)
        self._size = len(_HEAD) + len(playing) * self._schema.originalStateBytes
        self._updates: dict[tuple[bytes, Neighbourhood | None], bytes] = {}
        self._chosen: dict[Neighbourhood, list[bytes]] = {}

    def _groupOf(self, viewer: Player, capacity: int) -> Neighbourhood:
        if not self._groups:
            points = {id: self._locate(self._roster[id].quantized) for id in self._ids}
            self._groups = {id: group for group in neighbourhoods(points, capacity) for id in group.members}
        return self._groups.get(viewer.id) or next(iter(self._groups.values()))

    def _nearby(self, group: Neighbourhood) -> list[bytes]:
        if group not in self._chosen:
            self._chosen[group] = _only(group.chosen(self._world.tick), self._slots)
        return self._chosen[group]


def _only(ids: Iterable[int], slots: list[bytes]) -> list[bytes]:
    chosen = [b"\0"] * 256
    for id in ids:
        chosen[id] = slots[id]
    return chosen
