"""A world's walls, cut down to what a browser can draw."""

from collections.abc import Sequence

Polygon = Sequence[tuple[float, float]]
Outline = Sequence[Polygon]

MAX_VERTICES = 20_000


def drawable(outline: Outline) -> Outline:
    """The widest polygons that fit. None may take more than half, and a longer one loses detail."""
    if sum(map(len, outline)) <= MAX_VERTICES:
        return outline
    kept, left = [], MAX_VERTICES
    for polygon in sorted(filter(None, outline), key=_extent, reverse=True):
        thinned = polygon[:: 1 + 2 * len(polygon) // MAX_VERTICES]
        if (left := left - len(thinned)) < 0:
            break
        kept.append(thinned)
    return kept


def _extent(polygon: Polygon) -> float:
    return float(sum(max(axis) - min(axis) for axis in zip(*polygon, strict=True)))
