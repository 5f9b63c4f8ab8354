"""Finds where each item of a list was before the list was changed."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator
from itertools import chain

from netgame.util.gamejson import Json
from netgame.wire.record import Record

#: An item is compared with this many that share the most rare values with it. For each of its values, the nth
#: new item that has it is also compared with the old ones that are this near the nth.
NEIGHBOURS = 8
#: A value of a field is rare if no more items than this have it.
RARE = 512

#: A record's fields, each as its position and its value.
_Values = frozenset[tuple[int, Hashable]]


def matchItems(new: list[Json], old: list[Json]) -> dict[int, int]:
    """New indexes to old ones: of an equal item, else of the most alike, else the same index."""
    equal = defaultdict[Hashable, deque[int]](deque)
    for at, item in enumerate(old):
        equal[_hashable(item)].append(at)
    found = {index: ats.popleft() for index, item in enumerate(new) if (ats := equal.get(_hashable(item)))}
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


def _hashable(value: Json) -> Hashable:
    if isinstance(value, Record):
        return tuple(_hashable(getattr(value, name)) for name in value.__struct_fields__)
    if isinstance(value, dict):
        return frozenset((key, _hashable(each)) for key, each in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _values(item: Json) -> _Values:
    names = item.__struct_fields__ if isinstance(item, Record) else ()
    return frozenset(enumerate(_hashable(getattr(item, name)) for name in names))


def _candidates(new: dict[int, _Values], old: dict[int, _Values]) -> Iterator[tuple[int, int]]:
    holders, ranks = defaultdict[Hashable, list[int]](list), Counter[Hashable]()
    for at, values in old.items():
        for value in values:
            holders[value].append(at)
    for index, values in new.items():
        if index in old:
            yield index, index
        rare = [holders[value] for value in values if len(holders[value]) <= RARE]
        shared = Counter(sorted(chain(*rare)))  # Sorted, so that ties fall the same way in every process.
        for at, _ in shared.most_common(NEIGHBOURS):
            yield index, at
        for value in values:
            rank = ranks[value]
            ranks[value] += 1
            for at in holders[value][max(0, rank - NEIGHBOURS) : rank + NEIGHBOURS + 1]:
                yield index, at
