"""One tick's players as version 1's Server Updates, encoded once however many clients get them."""

from collections.abc import Container, Iterable
from itertools import repeat
from math import dist
from statistics import fmean
from weakref import WeakKeyDictionary

from netgame.game.grid import Point
from netgame.game.player import Player
from netgame.protocol import v1
from netgame.protocol.packet import MAX_PACKET_BYTES
from netgame.server.v1.slots import NOBODY, Slots
from netgame.simulation.copies import ShownPlayer
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.world import Simulation

REGROUP_TICKS = 10
#: This share of a datagram goes round the far players in turn, so that none stands frozen for good.
FAR_SHARE = 6

_HEAD = v1.ServerUpdate(0, b"").pack()


class Neighbourhood:
    """Close players, told of the same others when a datagram cannot hold all. An UpdateCache owns it."""

    def __init__(self, members: list[int], points: dict[int, Point], capacity: int) -> None:
        centre = [fmean(points[id][axis] for id in members) for axis in (0, 1)]
        others = sorted(points.keys() - members, key=lambda id: dist(points[id][:2], centre))
        self._turn = capacity // FAR_SHARE
        nearby = capacity - self._turn - len(members)
        self._near, self._far = members + others[:nearby], set(others[nearby:])
        self._all = sorted(points)

    def chosen(self, tick: int) -> list[int]:
        # By the order of ids and the tick alone, so that regrouping makes nobody miss their turn.
        start = tick * self._turn
        turn = (self._all[at % len(self._all)] for at in range(start, start + self._turn))
        return self._near + [id for id in turn if id in self._far]


class UpdateCache:
    """Shared by the version-1 clients of one world, whose Simulation owns it."""

    def __init__(self, simulation: Simulation) -> None:
        self._world, self._roster, self._schema = simulation.world, simulation.roster, simulation.schema
        self._locate = simulation.game.locate
        #: The slot that each version-1 player has on their own client.
        self.ownSlots: WeakKeyDictionary[Player, int] = WeakKeyDictionary()
        self._revision = self._pingRevision = -1
        self._ids: dict[int, None] = {}
        self._groups: dict[int, Neighbourhood] = {}

    def update(self, viewer: PlayerSimulation, slots: Slots) -> bytes:
        """An unnumbered update. Viewers whose slots are alike share one."""
        if self._revision != self._roster.revision:
            self._encode()
        if shared := self._updates.get((slots.activeKey, None)):
            return shared
        active, key, group = slots.active, slots.activeKey, None
        if len(active) + self._size > MAX_PACKET_BYTES:
            room = MAX_PACKET_BYTES - len(_HEAD) - len(active)
            if len(active) - active.count(NOBODY) > (capacity := room // self._schema.originalStateBytes):
                group = self._groupOf(viewer.player, capacity)
        update = self._updates.get((key, group))
        if update is None:
            entries = self._entries if group is None else self._nearby(group)
            if self._roster.hides and viewer.sight:
                entries = _only(viewer.sight.players, entries)
            update = _HEAD + b"".join(map(entries.get, active, repeat(b"\0")))
            if not self._roster.hides:
                self._updates[key, group] = update
        return update

    def latencies(self, slots: Slots) -> bytes:
        if self._pingRevision != self._roster.revision:
            self._pingRevision = self._roster.revision
            everyone: list[tuple[int, ShownPlayer]] = [*self._roster.items(), *self._roster.copies.items()]
            self._latencies = {id: v1.Ping.table([each.player.latency]) for id, each in everyone}
        return b"".join(map(self._latencies.get, slots.ids, repeat(bytes(2))))

    def playing(self) -> Container[int]:
        if self._revision != self._roster.revision:
            self._encode()
        return self._ids

    def _encode(self) -> None:
        playing, encode = dict(self._roster.playing()), self._schema.publicState.encode
        self._entries = {
            id: b"\1%c%b" % (each.stateTick % 256, encode(each.quantized)) for id, each in playing.items()
        }
        if self._world.tick % REGROUP_TICKS == 0 or playing.keys() != self._ids.keys():
            self._groups = {}
        self._revision, self._ids = self._roster.revision, dict.fromkeys(playing)
        self._size = len(_HEAD) + len(playing) * self._schema.originalStateBytes
        self._updates: dict[tuple[bytes, Neighbourhood | None], bytes] = {}
        self._chosen: dict[Neighbourhood, dict[int, bytes]] = {}

    def _groupOf(self, viewer: Player, capacity: int) -> Neighbourhood:
        if not self._groups:
            points = {id: self._locate(each.quantized) for id, each in self._roster.playing()}
            for members in _divide(list(points), points, capacity // 3):
                self._groups |= dict.fromkeys(members, Neighbourhood(members, points, capacity))
        return self._groups.get(viewer.id) or next(iter(self._groups.values()))

    def _nearby(self, group: Neighbourhood) -> dict[int, bytes]:
        if group not in self._chosen:
            self._chosen[group] = _only(group.chosen(self._world.tick), self._entries)
        return self._chosen[group]


def _only(ids: Iterable[int], entries: dict[int, bytes]) -> dict[int, bytes]:
    return {id: entries[id] for id in ids if id in entries}


def _divide(part: list[int], points: dict[int, Point], most: int) -> list[list[int]]:
    """Halve a crowd across its longer side until no part has more than `most`."""
    if len(part) <= most:
        return [part]
    width, height = (max(points[id][a] for id in part) - min(points[id][a] for id in part) for a in (0, 1))
    part, half = sorted(part, key=lambda id: points[id][height > width]), len(part) // 2
    return _divide(part[half:], points, most) + _divide(part[:half], points, most)
