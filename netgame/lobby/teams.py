"""Dealing a room's seats among its teams, so that a party plays on one side."""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil


def seatsPerTeam(seats: int, teams: int) -> int:
    return ceil(seats / teams)


def deal(taken: Sequence[int], seats: int, parties: Sequence[int]) -> list[list[int]]:
    """The team of each player of each party, given how many seats each team has `taken`."""
    most = seatsPerTeam(seats, len(taken))
    even = _deal(taken, most, parties, packs=False)
    return even if _areWhole(even, most) else _deal(taken, most, parties, packs=True)


@lru_cache(4096)
def keepsTogether(taken: tuple[int, ...], seats: int, parties: tuple[int, ...]) -> bool:
    """Whether `deal` would spread none over more teams than its size needs. With no teams, it would not."""
    return not taken or _areWhole(deal(taken, seats, parties), seatsPerTeam(seats, len(taken)))


def _deal(taken: Sequence[int], most: int, parties: Sequence[int], packs: bool) -> list[list[int]]:
    """The largest party first, to the smallest team; or if it `packs`, to the largest with room for it."""
    counts = list(taken)
    dealt: list[list[int]] = [[] for _ in parties]
    for party in sorted(range(len(parties)), key=lambda each: -parties[each]):
        while left := parties[party] - len(dealt[party]):
            count = max((each for each in counts if packs and each + left <= most), default=min(counts))
            team, going = counts.index(count), min(left, max(1, most - count))
            counts[team] += going
            dealt[party] += [team] * going
    return dealt


def _areWhole(dealt: list[list[int]], most: int) -> bool:
    return all(len(set(teams)) == ceil(len(teams) / most) for teams in dealt)
