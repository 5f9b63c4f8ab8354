"""What a world holds, filed so that finding a few players or things does not look at them all."""

from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from math import ceil, dist, isfinite, log
from typing import Protocol, TypeAlias, cast

from netgame.game.grid import Grid, Point
from netgame.game.types import Unchecked
from netgame.undo.transaction import current, onUndo
from netgame.wire.record import Record, fieldsOf

#: The cells of one grid are this many times as wide as those of the last. The widest holds any world.
GRID_RATIO, WIDEST_CELL = 4, 4.0**64


class _Player(Protocol):
    """A Player."""

    id: int
    state: Unchecked


#: A Thing, whose module cannot be imported here.
_Thing: TypeAlias = Unchecked
_Subject: TypeAlias = _Player | _Thing


class ThingTable(dict[int, _Thing]):
    """Things by id, and by each class that has been asked for. A WorldIndex owns it."""

    def __init__(self) -> None:
        self.byKind: dict[type, dict[int, _Thing]] = {}

    def ofKind(self, kind: type) -> dict[int, _Thing]:
        if kind not in self.byKind:
            self.byKind[kind] = {id: thing for id, thing in self.items() if isinstance(thing, kind)}
        return self.byKind[kind]


class Touched(set[int]):
    """The ids of the players and things that have changed. Each of them refers to their WorldIndex's."""

    #: Whether `step` or `simulate` is running.
    isStepping = False


class Predictor(Protocol):
    """On a client: takes the predicted things that `step` and `simulate` add and remove."""

    def addThing(self, thing: _Thing, owner: Unchecked) -> None: ...
    def removeThing(self, thing: _Thing) -> None: ...


class WorldIndex:
    """A World owns it. Whoever moves, adds or removes a player puts their id in `touched`; things do so too.

    A grid is made for each class and size of search when the game first asks, so an unused one costs nothing.
    """

    def __init__(self, locate: Callable[[Unchecked], Point], hasOwnLocate: bool) -> None:
        self.players: dict[int, Unchecked] = {}
        self.things = ThingTable()
        #: On a server: the read-only copies of those across a border, and those on their way there.
        self.remotePlayers: dict[int, Unchecked] = {}
        self.remoteThings = ThingTable()
        self.allPlayers = cast(dict[int, Unchecked], ChainMap(self.players, self.remotePlayers))
        self.allThings = cast(dict[int, _Thing], ChainMap(self.things, self.remoteThings))
        self.touched = Touched()
        #: The player whose `step` is running.
        self.mover: _Player | None = None
        #: Whether both ends simulate this world, and so must list what is in it in the same order.
        self.isPredicted = False
        #: On a client: that, and whether any player or predicted thing is a copy from across a border.
        self.predictor: Predictor | None = None
        self.hasCopies = False
        #: Whether `start` or `spawn` is running, for which a spare holds all of its region.
        self.isPlacing = False
        self._changed: set[int] = set()
        self._locate, self._hasOwnLocate = locate, hasOwnLocate
        self._grids: dict[tuple[type, float, bool], Grid] = {}
        #: The id of each filed player, by that of their state, which a hook may change in place.
        self._byState: dict[int, int] = {}
        self._stateKind: type | None = None

    @contextmanager
    def placing(self) -> Iterator[None]:
        before, self.isPlacing = self.isPlacing, True
        try:
            yield
        finally:
            self.isPlacing = before

    def add(self, thing: _Thing, isRemote: bool = False) -> None:
        table, id = self.remoteThings if isRemote else self.things, thing.id
        table[id] = thing
        for kind, things in table.byKind.items():
            if isinstance(thing, kind):
                things[id] = thing
        _watch(thing, self.touched, isRemote)
        self.touched.add(id)

    def remove(self, id: int) -> _Thing | None:
        table = self.things if id in self.things else self.remoteThings
        for things in table.byKind.values():
            things.pop(id, None)
        self.touched.add(id)
        if (thing := table.pop(id, None)) is not None:
            _watch(thing, None, table is self.remoteThings)
        return thing

    def find(self, id: int) -> _Subject | None:
        for table in (self.things, self.players, self.remoteThings, self.remotePlayers):
            if (found := table.get(id)) is not None:
                return found
        return None

    def inOrder(self, byId: dict[int, Unchecked]) -> list[Unchecked]:
        """For a predicted world's `step` and `simulate`. The second is given no copy that it would move."""
        subjects = [byId[id] for id in sorted(byId)]
        if self.mover or not (self.remotePlayers or self.remoteThings or self.hasCopies):
            return subjects
        return [each for each in subjects if not (each.isRemote and getattr(each, "PREDICTED", True))]

    def touchedOf(self, ids: set[int]) -> set[int]:
        """Those that `takeChanged` would give now."""
        return ids & self.touched | ids & self._changed

    def takeChanged(self) -> set[int]:
        """The ids that have been touched since the last call, which must come every tick or so."""
        self._refile()
        changed, self._changed = self._changed, set()
        return changed

    def near(self, x: float, y: float, z: float | None, radius: float, kind: type) -> list[Unchecked]:
        if not (radius >= 0 and isfinite(x + y + (z or 0))):
            raise ValueError(f"near takes a place and a radius of 0 or more, not {x}, {y} and {radius}")
        self._noteChangedStates()
        self._refile()
        size = float(GRID_RATIO ** ceil(log(min(max(radius, 1e-3), WIDEST_CELL), GRID_RATIO)))
        if (grid := self._grids.get(key := (kind, size, z is None))) is None:
            grid = self._grids[key] = Grid(size, z is None)
            for id in (*self.allThings, *self.allPlayers):
                self._file(id, self.find(id), kind, grid)
            onUndo(self.touched.update, tuple(self.players))  # Undoing a change to a thing touches it.
        if self.predictor and not issubclass(kind, Record):  # Nothing watches a client's states.
            for id, each in self.players.items():
                self._file(id, each, kind, grid)
        found = [
            (distance, id)
            for cell in grid.around(x, y, z or 0.0, radius)
            for id, point in cell.items()
            if (distance := dist(point, (x, y, point[2] if z is None else z))) <= radius
        ]
        subjects = [self.find(id) for _, id in sorted(found)]
        return [each for each in subjects if each is not None and each is not self.mover]

    def _noteChangedStates(self) -> None:
        transaction = current.transaction
        while transaction is not None and self._grids:
            for state in transaction.states[transaction.statesFiled :]:
                if id(state) in self._byState:
                    self.touched.add(self._byState[id(state)])
                elif self._hasOwnLocate and type(state) is not self._stateKind:  # It may be a part of one.
                    self.touched.update(self.players)
            transaction.statesFiled, transaction = len(transaction.states), transaction.outer

    def _refile(self) -> None:
        if not self.touched:
            return
        if self._grids:
            if len(self._byState) > 4 * len(self.players) + 64:
                self._byState = {id(each.state): each.id for each in self.players.values()}
            for each in self.touched:
                subject = self.find(each)
                for (kind, _, _), grid in self._grids.items():
                    self._file(each, subject, kind, grid)
            onUndo(self.touched.update, tuple(self.touched))
        self._changed |= self.touched
        self.touched.clear()

    def _file(self, key: int, subject: _Subject | None, kind: type, grid: Grid) -> None:
        point = None
        try:
            if isinstance(subject, Record):
                point = pointOf(subject) if isinstance(subject, kind) else None
            elif subject and issubclass(type(subject), kind) and subject.state is not None:
                self._byState[id(subject.state)], point = key, self._locate(subject.state)
                self._stateKind = type(subject.state)
            isPlaced = point is not None and isfinite(point[0] + point[1] + point[2])
        except Exception:  # A value that does not fit is reported by the tick, and not to whoever looks.
            isPlaced = False
        if point and isPlaced:
            grid.put(key, point)
        else:
            grid.remove(key)


def pointOf(thing: Record) -> Point | None:
    """A thing's fields `x`, `y` and `z`, each 0 if absent; or None if it has none of them."""
    return _locator(type(thing))(thing)


@cache
def _locator(kind: type[Record]) -> Callable[[Record], Point | None]:
    """Compiled, as a dataclass's methods are: it runs for every moving thing on every tick."""
    numbers = {field.name for field in fieldsOf(kind) if field.kind in (int, float)} & {*"xyz"}
    axes = ", ".join(f"thing.{axis}" if axis in numbers else "0.0" for axis in "xyz")
    return cast(Callable[[Record], Point | None], eval(f"lambda thing: ({axes if numbers else None})"))


def _watch(thing: Record, touched: Touched | None, isRemote: bool) -> None:
    """Have each change to a thing put its id in `touched`; or for a remote one, raise."""
    thing.__dict__.update(_touched=touched, _isRemote=isRemote)
