"""Dealing a room's seats among its teams, so that a party plays on one side."""

from collections.abc import Sequence
from math import ceil


def deal(taken: Sequence[int], seats: int, parties: Sequence[int]) -> list[list[int]]:
    """The team of each player of each party, given how many seats each team has `taken`.

    The largest party goes first, to the smallest team. Whoever does not fit there goes to the next smallest.
    """
    counts, most = list(taken), ceil(seats / len(taken))
    dealt: list[list[int]] = [[] for _ in parties]
    for party in sorted(range(len(parties)), key=lambda each: -parties[each]):
        for _ in range(parties[party]):
            if not dealt[party] or counts[team := dealt[party][-1]] >= most:
                team = counts.index(min(counts))
            counts[team] += 1
            dealt[party].append(team)
    return dealt


def keepsTogether(taken: Sequence[int], seats: int, parties: Sequence[int]) -> bool:
    """Whether `deal` would spread none over more teams than its size needs. With no teams, it would not."""
    if not taken:
        return True
    most = ceil(seats / len(taken))
    return all(len(set(teams)) == ceil(len(teams) / most) for teams in deal(taken, seats, parties))
