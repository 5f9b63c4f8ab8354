"""Reading a `.wwl` file: a count of contours, then for each a count of vertices and their coordinates."""

from collections.abc import Iterator
from contextlib import suppress

from netgame.ex0.level import Contour, Level

MAX_VERTICES = 20_000
MAX_COORDINATE = 524_287


def readWwl(data: bytes) -> Level:
    """Raises ValueError, naming the line."""
    try:
        words = _Words(data.decode("utf-8-sig"))
    except UnicodeError:
        raise ValueError("not UTF-8 text; save it as UTF-8") from None
    contours: list[Contour] = []
    left = MAX_VERTICES
    for _ in range(words.count("the number of contours", 1, MAX_VERTICES // 3)):
        count = words.count(f"the number of vertices of contour {len(contours) + 1}", 3, left)
        contours.append([(words.coordinate(), words.coordinate()) for _ in range(count)])
        left -= count
    # Nothing uses the size. But were it optional, a count one too high would make a vertex of it.
    canvas = "the canvas size (two numbers, such as 800 600, after the last contour)"
    for _ in range(2):
        words.number(canvas, 0, MAX_COORDINATE)
    if word := next(words.rest, None):
        raise ValueError(f"line {words.line}: {word[:20]!r} follows the canvas size; is a count too low?")
    return Level(contours)


class _Words:
    """A file's words, read one at a time by `readWwl`, and the line that it has reached."""

    def __init__(self, text: str) -> None:
        self.line = 1
        self.rest = self._split(text)

    def count(self, what: str, least: int, most: int) -> int:
        number = self.number(what, least, most)
        if not number.is_integer():
            raise ValueError(f"line {self.line}: {what} must be a whole number, not {number:g}")
        return int(number)

    def coordinate(self) -> float:
        return self.number("a coordinate", -MAX_COORDINATE, MAX_COORDINATE)

    def number(self, what: str, least: int, most: int) -> float:
        word = next(self.rest, None)
        if word is None:
            raise ValueError(f"line {self.line}: the file ends where {what} should be")
        with suppress(ValueError):
            if least <= float(word) <= most:
                return float(word)
        raise ValueError(f"line {self.line}: expected {what}, from {least} to {most}, not {word[:20]!r}")

    def _split(self, text: str) -> Iterator[str]:
        for self.line, words in enumerate(text.splitlines(), 1):
            yield from words.split()
