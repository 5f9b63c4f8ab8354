"""A level and its file: closed contours, with a grid over their edges so that only nearby walls cost time."""

import math
from functools import partial

#: A player's radius.
RADIUS = math.sqrt(60)
MAX_CELLS_ACROSS = 256
#: Enough for a wall through every cell, and few enough to index in a second.
MAX_WALL_CELLS = 100_000
MAX_VERTICES, MAX_COORDINATE = 20_000, 524_287

Contour = list[tuple[float, float]]
#: x, y, dx, dy and 1 over its length squared. A plain tuple, which unpacks faster than a named one.
Edge = tuple[float, float, float, float, float]


class Level:
    """The walls, which never change. Every world that plays the level shares it."""

    def __init__(self, contours: list[Contour]) -> None:
        self.contours = contours
        self.edges = [edge for contour in contours for edge in edgesOf(contour)]
        xs, ys = [x for c in contours for x, _ in c], [y for c in contours for _, y in c]
        self.bounds = min(xs), min(ys), max(xs), max(ys)
        self.cellSize = max(16.0, max(max(xs) - min(xs), max(ys) - min(ys)) / MAX_CELLS_ACROSS)
        if sum(math.hypot(dx, dy) for _, _, dx, dy, _ in self.edges) > MAX_WALL_CELLS * self.cellSize:
            raise ValueError(f"the walls are together longer than {MAX_WALL_CELLS * self.cellSize:.0f}")
        #: For each cell, in file order, the edges that a player in it could touch.
        self.cells: dict[tuple[float, float], list[Edge]] = {}
        for edge in self.edges:
            self._index(edge)

    def edgesNear(self, x: float, y: float) -> list[Edge]:
        return self.cells.get((x // self.cellSize, y // self.cellSize), [])

    def isFloor(self, x: float, y: float) -> bool:
        return surround(self.edges, x, y)

    def isClear(self, x: float, y: float, slack: float = 0.01) -> bool:
        """Whether a player fits there."""
        return nearest(self.edgesNear(x, y), x, y)[0] >= RADIUS - slack and self.isFloor(x, y)

    def cast(self, x: float, y: float, dx: float, dy: float) -> tuple[float, Edge] | None:
        """The first wall that a move crosses, and at what share of the move."""
        steps = int(math.hypot(dx, dy) / (2 * RADIUS)) + 1
        first: tuple[float, Edge] | None = None
        for step in range(steps + 1):
            if first is not None and first[0] * steps < step - 1:
                break
            for edge in self.edgesNear(x + dx * step / steps, y + dy * step / steps):
                startX, startY, wallX, wallY, _ = edge
                if across := dx * wallY - dy * wallX:
                    share = ((startX - x) * wallY - (startY - y) * wallX) / across
                    along = ((startX - x) * dy - (startY - y) * dx) / across
                    if 0 <= share <= 1 and 0 <= along <= 1 and (first is None or share < first[0]):
                        first = share, edge
        return first

    def _index(self, edge: Edge) -> None:
        size, (x, y, dx, dy, _) = self.cellSize, edge
        steps, reach = int(math.hypot(dx, dy) / size) + 1, RADIUS + size * math.sqrt(0.5)
        crossed = {((x + dx * n / steps) // size, (y + dy * n / steps) // size) for n in range(steps + 1)}
        for column, row in {(c + i, r + j) for c, r in crossed for i in (-1, 0, 1) for j in (-1, 0, 1)}:
            if nearest([edge], (column + 0.5) * size, (row + 0.5) * size)[0] <= reach:
                self.cells.setdefault((column, row), []).append(edge)


def edgesOf(contour: Contour) -> list[Edge]:
    return [
        (x, y, nextX - x, nextY - y, 1 / ((nextX - x) ** 2 + (nextY - y) ** 2))
        for (x, y), (nextX, nextY) in zip(contour, contour[1:] + contour[:1], strict=True)
        if math.dist((x, y), (nextX, nextY)) > 1e-9
    ]


def surround(edges: list[Edge], x: float, y: float) -> bool:
    """By the even-odd rule."""
    crossings = ((y0 > y) != (y0 + dy > y) and x < x0 + (y - y0) * dx / dy for x0, y0, dx, dy, _ in edges)
    return sum(crossings) % 2 == 1


def nearest(edges: list[Edge], x: float, y: float) -> tuple[float, float, float]:
    """The distance to the closest point of any edge, and the way from that point to (x, y)."""
    least, awayX, awayY = math.inf, 0.0, 0.0
    for startX, startY, dx, dy, scale in edges:
        offX, offY = x - startX, y - startY
        along = (offX * dx + offY * dy) * scale
        if along >= 1.0:
            offX, offY = offX - dx, offY - dy
        elif along > 0.0:
            offX, offY = offX - dx * along, offY - dy * along
        squared = offX * offX + offY * offY
        if squared < least:
            least, awayX, awayY = squared, offX, offY
    return math.sqrt(least), awayX, awayY


def readWwl(data: bytes) -> Level:
    """A count of contours, then each one's count of vertices and coordinates. A ValueError names the line."""
    try:
        lines = data.decode("utf-8-sig").splitlines()
    except UnicodeError:
        raise ValueError("not UTF-8 text; save it as UTF-8") from None
    words = ((line, word) for line, text in enumerate(lines, 1) for word in text.split())

    def read(what: str, least: int, most: int, whole: bool = False) -> float:
        line, word = next(words, (len(lines) or 1, None))
        if word is None:
            raise ValueError(f"line {line}: the file ends where {what} should be")
        try:
            number = float(word)
        except ValueError:
            number = math.nan
        if not least <= number <= most:
            raise ValueError(f"line {line}: expected {what}, from {least} to {most}, not {word[:20]!r}")
        if whole and not number.is_integer():
            raise ValueError(f"line {line}: {what} must be a whole number, not {number:g}")
        return number

    coordinate = partial(read, "a coordinate", -MAX_COORDINATE, MAX_COORDINATE)
    contours: list[Contour] = []
    left = MAX_VERTICES
    for index in range(int(read("the number of contours", 1, MAX_VERTICES // 3, whole=True))):
        count = int(read(f"the number of vertices of contour {index + 1}", 3, left, whole=True))
        contours.append([(coordinate(), coordinate()) for _ in range(count)])
        left -= count
    # Nothing uses the size. But were it optional, a count one too high would make a vertex of it.
    for _ in range(2):
        read("the canvas size (two numbers, such as 800 600, after the last contour)", 0, MAX_COORDINATE)
    for line, word in words:
        raise ValueError(f"line {line}: {word[:20]!r} follows the canvas size; is a count too low?")
    return Level(contours)
