"""Finding the points that are near a place."""

from itertools import product
from typing import TypeAlias

Point: TypeAlias = tuple[float, float, float]
_Cell: TypeAlias = tuple[float, float, float]


class Grid:
    """Points by id, filed in cubes. A search is quickest when its radius is about `size`."""

    def __init__(self, size: float) -> None:
        self.points: dict[int, Point] = {}
        self._size = size
        self._cells: dict[_Cell, dict[int, Point]] = {}
        #: The heights that have had a cell, so that a flat world is searched in one.
        self._layers: set[float] = set()

    def put(self, id: int, point: Point) -> None:
        key, old = self._cellOf(point), self.points.get(id)
        if old is not None and id not in self._cells.get(key, ()):
            self.remove(id)
        if (cell := self._cells.get(key)) is None:
            cell = self._cells[key] = {}
            self._layers.add(key[2])
        self.points[id] = cell[id] = point

    def remove(self, id: int) -> None:
        if (point := self.points.pop(id, None)) is not None:
            key = self._cellOf(point)
            del self._cells[key][id]
            if not self._cells[key]:
                del self._cells[key]

    def around(self, x: float, y: float, z: float | None, radius: float) -> list[dict[int, Point]]:
        """The cells that may hold a point within `radius`; with no `z`, at any height."""
        cells, layers = self._cells, self._layers
        if radius > 2 * self._size:
            return list(cells.values())
        if z is not None and len(layers) > 1:
            layers = layers.intersection(self._span(z, radius))
        return list(
            filter(None, map(cells.get, product(self._span(x, radius), self._span(y, radius), layers)))
        )

    def _cellOf(self, point: Point) -> _Cell:
        size = self._size
        return point[0] // size, point[1] // size, point[2] // size

    def _span(self, middle: float, radius: float) -> range:
        return range(int((middle - radius) // self._size), int((middle + radius) // self._size) + 1)
