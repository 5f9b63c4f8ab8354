"""Finding what a hook changes in a game's data, at a cost that follows what it touches.

A plain list or dict cannot report a change, so it is copied, with all that is in it, when a hook first
reaches it. If that was much work, it is then replaced by a subclass that does report changes, unless the game
holds it elsewhere and would be left with the old one.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from netgame.game.transaction import Transaction, current

#: Up to this many values are as quickly copied as tracked.
FEW_VALUES = 100

_SCALARS = frozenset((str, int, float, bool, type(None)))
ABSENT = object()


class TrackedDict(dict[str, Any]):
    """A dict whose changes the running hook's transaction can undo."""

    __slots__ = ()

    def __getitem__(self, key: str) -> Any:
        value = dict.__getitem__(self, key)
        return value if type(value) in _SCALARS else reach(self, key, value)

    def __setitem__(self, key: str, value: Any) -> None:
        if transaction := current.transaction:
            transaction.undo.append((_putBack, self, key, dict.get(self, key, ABSENT)))
            if type(value) not in _SCALARS:
                transaction.shared.append(value)
        dict.__setitem__(self, key, value)

    def __delitem__(self, key: str) -> None:
        if transaction := current.transaction:
            if len(self) <= 10 * FEW_VALUES:  # Only a whole copy keeps the order of the keys.
                _copy(transaction, self)
            else:
                transaction.undo.append((_putBack, self, key, dict.get(self, key, ABSENT)))
        dict.__delitem__(self, key)

    def __iter__(self) -> Iterator[str]:
        """Overriding this makes `copy`, `dict()`, `|` and `**` read through `__getitem__`."""
        return dict.__iter__(self)

    def __ior__(self, other: Any) -> "TrackedDict":  # type: ignore[override,misc]
        self.update(other)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def setdefault(self, key: str, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def update(self, *others: Any, **more: Any) -> None:
        for key, value in dict(*others, **more).items():
            self[key] = value

    def pop(self, key: str, *default: Any) -> Any:
        if key not in self:
            return dict.pop(self, key, *default)
        value = self[key]
        del self[key]
        return value

    def popitem(self) -> tuple[str, Any]:
        key = next(reversed(self)) if self else dict.popitem(self)[0]
        return key, self.pop(key)

    def clear(self) -> None:
        if transaction := current.transaction:
            _copy(transaction, self)
        dict.clear(self)

    def values(self) -> Any:
        _reachAll(self, dict.items(self))
        return dict.values(self)

    def items(self) -> Any:
        _reachAll(self, dict.items(self))
        return dict.items(self)


class TrackedList(list[Any]):
    """A list that is copied when a hook reaches or changes it. Its items are not, until they are read."""

    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        value = list.__getitem__(self, index)
        if type(value) in _SCALARS:
            return value
        if isinstance(index, slice):
            _reachAll(self, zip(range(len(self))[index], value, strict=True))
            return value
        return reach(self, index, value)

    def __iter__(self) -> Iterator[Any]:
        for index, value in enumerate(list.__iter__(self)):
            yield value if type(value) in _SCALARS else reach(self, index, value)

    def __reversed__(self) -> Iterator[Any]:
        return (self[index] for index in reversed(range(len(self))))

    def __add__(self, other: Any) -> Any:
        return self[:] + other

    def __radd__(self, other: Any) -> Any:
        return other + self[:]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)

    def copy(self) -> list[Any]:
        return list(self)

    def pop(self, index: Any = -1) -> Any:
        value = self[index]
        del self[index]
        return value


def _copyingFirst(change: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: TrackedList, *arguments: Any, **options: Any) -> Any:
        if transaction := current.transaction:
            _copy(transaction, self)
        return change(self, *arguments, **options)

    return method


for _name in ("append", "extend", "insert", "remove", "clear", "sort", "reverse"):
    setattr(TrackedList, _name, _copyingFirst(getattr(list, _name)))
for _name in ("__setitem__", "__delitem__", "__iadd__", "__imul__"):
    setattr(TrackedList, _name, _copyingFirst(getattr(list, _name)))


def reach(parent: Any, key: Any, value: Any) -> Any:
    """Give the running hook `value`, which is `parent[key]`, once its changes can be undone."""
    transaction = current.transaction
    if transaction is None or type(value) is TrackedDict:
        return value
    if type(value) is TrackedList:
        _copy(transaction, value)  # heapq changes a list without calling its methods.
    elif protect(transaction, value) > FEW_VALUES:
        transaction.effects.append((startTracking, parent, key))
    return value


def protect(transaction: Transaction, value: object) -> int:
    """Copy a list or dict and those in it, unless that is done. Returns how many values it took."""
    count, waiting = 0, [value]
    while waiting:
        each = waiting.pop()
        if type(each) is TrackedDict or id(each) in transaction.copied:
            continue
        children: Any = each if isinstance(each, tuple) else ()
        if isinstance(each, list):
            children = _copy(transaction, each)
        elif isinstance(each, dict):
            children = _copy(transaction, each).values()
        count += len(children)
        if not _SCALARS.issuperset(map(type, children)):
            waiting += [child for child in children if type(child) not in _SCALARS]
    return count


def _reachAll(parent: Any, items: Iterable[tuple[Any, Any]]) -> None:
    if current.transaction:
        for key, value in items:
            if type(value) not in _SCALARS:
                reach(parent, key, value)


def _copy(transaction: Transaction, container: Any) -> Any:
    if id(container) in transaction.copied:
        return None
    copy = list.copy(container) if isinstance(container, list) else _copyOfDict(container)
    transaction.copied.add(id(container))
    transaction.shared.append(container)
    transaction.undo.append((_refill, container, copy))
    return copy


def _copyOfDict(container: dict[Any, Any]) -> dict[Any, Any]:
    return dict(dict.items(container) if type(container) is TrackedDict else container)


def _refill(container: Any, copy: Any) -> None:
    if isinstance(container, list):
        list.__setitem__(container, slice(None), copy)
    else:
        kind = dict if type(container) is TrackedDict else type(container)
        kind.clear(container)
        kind.update(container, copy)


def _putBack(container: dict[str, Any], key: str, value: object) -> None:
    if value is ABSENT:
        dict.pop(container, key, None)
    else:
        dict.__setitem__(container, key, value)


def _references(parent: Any, key: Any) -> int:
    return sys.getrefcount(parent[key])


def hasOneHolder(parent: Any, key: Any) -> bool:
    """Whether nothing but `parent` refers to `parent[key]`."""
    return _references(parent, key) == _ONLY_THE_PARENT


_TRACKED: dict[type, type] = {dict: TrackedDict, list: TrackedList}
_ONLY_THE_PARENT = _references([[]], 0)


def startTracking(parent: Any, key: Any) -> None:
    """Replace a plain list or dict, if nothing but its parent refers to it."""
    if key in parent if isinstance(parent, dict) else -len(parent) <= key < len(parent):
        tracked = _TRACKED.get(type(parent[key]))
        if tracked and hasOneHolder(parent, key):
            parent[key] = tracked(parent[key])
