"""Finds where each item of a list was before the list was changed."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator

from netgame.util.gamejson import Json

#: Of the items that share a key, the nth new one is compared only with old ones this near the nth.
NEIGHBOURS = 8

_Values = frozenset[str]


def matchItems(new: list[Json], old: list[Json]) -> dict[int, int]:
    """New indexes to old ones: of an equal item, else of the most alike, else the same index."""
    equal = defaultdict[str, deque[int]](deque)
    for at, item in enumerate(old):
        equal[repr(item)].append(at)
    found = {index: ats.popleft() for index, item in enumerate(new) if (ats := equal.get(repr(item)))}
    changed = {index: _values(item) for index, item in enumerate(new) if index not in found}
    left = {at: _values(old[at]) for at in sorted(set(range(len(old))) - set(found.values()))}
    pairs = [
        (-len(changed[index] & left[at]), abs(index - at), index, at)
        for index, at in set(_candidates(changed, left))
    ]
    for _, _, index, at in sorted(pairs):
        if index not in found and at in left:
            found[index] = at
            del left[at]
    return found


def _values(item: Json) -> _Values:
    return frozenset(f"{name}={getattr(item, name)!r}" for name in getattr(item, "__struct_fields__", ()))


def _keys(values: _Values) -> list[str | _Values]:
    """What an item may still share with its old self: any one field, or all but one."""
    return [*values, *(values - {each} for each in values if len(values) > 2)]


def _candidates(new: dict[int, _Values], old: dict[int, _Values]) -> Iterator[tuple[int, int]]:
    holders, ranks = defaultdict[str | _Values, list[int]](list), Counter[str | _Values]()
    for at, values in old.items():
        for key in _keys(values):
            holders[key].append(at)
    for index, values in new.items():
        if index in old:
            yield index, index
        for key in _keys(values):
            rank = ranks[key]
            ranks[key] += 1
            for at in holders[key][max(0, rank - NEIGHBOURS) : rank + NEIGHBOURS + 1]:
                yield index, at
