"""Whom an original client hears of, when one datagram cannot hold everybody."""

from netgame.game.rules import Point

#: This share of a datagram goes round the far players in turn, so that none stands frozen for good.
FAR_SHARE = 6


class Neighbourhood:
    """Players who stand close together, and so are told of the same others. An UpdateCache owns it."""

    def __init__(self, members: list[int], points: dict[int, Point], capacity: int) -> None:
        x = sum(points[id][0] for id in members) / len(members)
        y = sum(points[id][1] for id in members) / len(members)
        self.members = members
        others = sorted(
            points.keys() - members, key=lambda id: (points[id][0] - x) ** 2 + (points[id][1] - y) ** 2
        )
        self._turn = capacity // FAR_SHARE
        nearby = capacity - self._turn - len(members)
        self._near, self._far = members + others[:nearby], set(others[nearby:])

    def chosen(self, tick: int) -> list[int]:
        # By id and tick alone, so that regrouping makes nobody miss their turn.
        start = tick * self._turn
        return self._near + [id % 256 for id in range(start, start + self._turn) if id % 256 in self._far]


def neighbourhoods(points: dict[int, Point], capacity: int) -> list[Neighbourhood]:
    """Halve the crowd across its longer side until each part is a third of a datagram."""
    parts, found = [list(points)], []
    while parts:
        part = parts.pop()
        if len(part) <= capacity // 3:
            found.append(Neighbourhood(part, points, capacity))
            continue
        spans = [max(points[id][a] for id in part) - min(points[id][a] for id in part) for a in (0, 1)]
        axis = int(spans[1] > spans[0])
        part.sort(key=lambda id: points[id][axis])
        parts += [part[: len(part) // 2], part[len(part) // 2 :]]
    return found
