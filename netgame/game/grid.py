"""Finding the points that are near a place."""

from itertools import product
from typing import TypeAlias

Point: TypeAlias = tuple[float, float, float]
_Cell: TypeAlias = tuple[float, float, float]


class Grid:
    """Points by id, in cubes, or if it `isFlat` in columns. A search is quickest at a radius of `size`."""

    def __init__(self, size: float, isFlat: bool) -> None:
        self.points: dict[int, Point] = {}
        self._size, self._isFlat = size, isFlat
        self._cells: dict[_Cell, dict[int, Point]] = {}

    def put(self, id: int, point: Point) -> None:
        key, old = self._cellOf(point), self.points.get(id)
        if old is not None and id not in self._cells.get(key, ()):
            self.remove(id)
        if (cell := self._cells.get(key)) is None:
            cell = self._cells[key] = {}
        self.points[id] = cell[id] = point

    def remove(self, id: int) -> None:
        if (point := self.points.pop(id, None)) is not None:
            key = self._cellOf(point)
            del self._cells[key][id]
            if not self._cells[key]:
                del self._cells[key]

    def around(self, x: float, y: float, z: float, radius: float) -> list[dict[int, Point]]:
        """The cells that may hold a point within `radius`."""
        if radius > 2 * self._size:
            return list(self._cells.values())
        layers = (0,) if self._isFlat else self._span(z, radius)
        return list(
            filter(None, map(self._cells.get, product(self._span(x, radius), self._span(y, radius), layers)))
        )

    def _cellOf(self, point: Point) -> _Cell:
        size = self._size
        return point[0] // size, point[1] // size, 0 if self._isFlat else point[2] // size

    def _span(self, middle: float, radius: float) -> range:
        return range(int((middle - radius) // self._size), int((middle + radius) // self._size) + 1)
