"""Finding what a hook changes in a game's data, states and things, at a cost that follows what it touches.

A plain list or dict cannot report a change, so it is replaced by a subclass that can: when it is loaded, or
when a hook first reaches it. One that the game also holds elsewhere must stay the same object, so each hook
that reaches it copies it instead.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from types import MemberDescriptorType

from netgame.undo.changes import guardClosed
from netgame.undo.transaction import Transaction, current, onUndo
from netgame.util.gamejson import Json, JsonObject
from netgame.wire import values
from netgame.wire.codec import Codec, codecFor
from netgame.wire.record import Record

#: Only a whole copy of a dict keeps the order of its keys through a deletion. A larger one does without.
MAX_ORDERED_KEYS = 1000

_SCALARS = frozenset((str, int, float, bool, type(None)))
_PLAIN = frozenset((dict, list, tuple))
_ABSENT = object()


class TrackedDict(dict[str, Json]):
    """A dict of a game's data, whose changes the running hook's transaction can undo."""

    __slots__ = ()

    def __getitem__(self, key: str) -> Json:
        value = dict.__getitem__(self, key)
        if type(value) in _READY:
            return value
        del value  # Or it would seem to be held elsewhere.
        return reach(self, key)

    def __setitem__(self, key: str, value: Json) -> None:
        if transaction := current.transaction:
            transaction.undo.append((_putBack, self, key, dict.get(self, key, _ABSENT)))
            if type(value) not in _SCALARS:
                transaction.shared.append(value)
        dict.__setitem__(self, key, value)

    def __delitem__(self, key: str) -> None:
        if transaction := current.transaction:
            if len(self) <= MAX_ORDERED_KEYS:
                _copy(transaction, self)
            else:
                transaction.undo.append((_putBack, self, key, dict.get(self, key, _ABSENT)))
        dict.__delitem__(self, key)

    def __iter__(self) -> Iterator[str]:
        """Overriding this makes `copy`, `dict()`, `|` and `**` read through `__getitem__`."""
        return dict.__iter__(self)

    def __ior__(self, other: Json) -> "TrackedDict":  # type: ignore[override,misc]
        self.update(other)
        return self

    def __reduce__(self) -> tuple[Json, ...]:
        return dict, (), None, None, iter(self.items())

    def get(self, key: str, default: Json = None) -> Json:
        return self[key] if key in self else default  # noqa: SIM401

    def setdefault(self, key: str, default: Json = None) -> Json:
        if key not in self:
            self[key] = default
        return self[key]

    def update(self, *others: Json, **more: Json) -> None:
        for key, value in dict(*others, **more).items():
            self[key] = value

    def pop(self, key: str, *default: Json) -> Json:
        if key not in self:
            return dict.pop(self, key, *default)
        value = self[key]
        del self[key]
        return value

    def popitem(self) -> tuple[str, Json]:
        key = next(reversed(self)) if self else dict.popitem(self)[0]
        return key, self.pop(key)

    def values(self) -> Json:
        _reachAll(self, dict.keys(self))
        return dict.values(self)

    def items(self) -> Json:
        _reachAll(self, dict.keys(self))
        return dict.items(self)


class TrackedList(list[Json]):
    """A list that is copied when a hook reaches or changes it. Its items are not, until they are read."""

    __slots__ = ()

    def __getitem__(self, index: Json) -> Json:
        if isinstance(index, slice):
            _reachAll(self, range(len(self))[index])
            return list.__getitem__(self, index)
        value = list.__getitem__(self, index)
        return value if type(value) in _READY else reach(self, index)

    def __iter__(self) -> Iterator[Json]:
        for index, value in enumerate(list.__iter__(self)):
            yield value if type(value) in _READY else reach(self, index)

    def __reversed__(self) -> Iterator[Json]:
        return (self[index] for index in reversed(range(len(self))))

    def __add__(self, other: Json) -> Json:
        return self[:] + other

    def __radd__(self, other: Json) -> Json:
        return other + self[:]

    def __reduce__(self) -> tuple[Json, ...]:
        return list, (), None, iter(self)

    def copy(self) -> list[Json]:
        return list(self)

    def pop(self, index: Json = -1) -> Json:
        value = self[index]
        del self[index]
        return value


def _copyingFirst(change: Callable[..., object]) -> Callable[..., object]:
    def method(self: TrackedList | TrackedDict, *arguments: Json, **options: Json) -> Json:
        if transaction := current.transaction:
            _copy(transaction, self)
        return change(self, *arguments, **options)

    return method


_METHODS = "append", "extend", "insert", "remove", "clear", "sort", "reverse"
for _name in (*_METHODS, "__setitem__", "__delitem__", "__iadd__", "__imul__"):
    setattr(TrackedList, _name, _copyingFirst(getattr(list, _name)))
TrackedDict.clear = _copyingFirst(dict.clear)  # type: ignore[method-assign,assignment]

#: What a hook may be given with no more ado.
_READY = _SCALARS | {TrackedDict}
_TRACKED: dict[type, type] = {dict: TrackedDict, list: TrackedList}


def tracked(json: Json) -> Json:
    """A copy of data that has just been loaded."""
    if type(json) is dict:
        if not _SCALARS.issuperset(map(type, json.values())):
            json = {key: tracked(each) for key, each in json.items()}
        return TrackedDict(json)
    if type(json) is list:
        return TrackedList(json if _SCALARS.issuperset(map(type, json)) else map(tracked, json))
    return json


def reach(parent: Json, key: Json) -> Json:
    """Give the running hook `parent[key]`, once its changes to that can be undone."""
    if (transaction := current.transaction) is None:
        return _item(parent, key)
    _startTracking(parent, key)
    value = _item(parent, key)
    if type(value) is TrackedDict or id(value) in transaction.copied:
        return value
    # heapq changes a list, and takes items out of it, without calling its methods.
    isHeap = type(value) is TrackedList and value and type(_item(value, 0)) not in _SCALARS
    if type(value) is not TrackedList:
        _trackChildren(value)
        protect(transaction, value)
    elif isHeap and _trackChildren(value):
        protect(transaction, tuple(each for each in _copy(transaction, value) if type(each) in _PLAIN))
    else:
        _copy(transaction, value)
    return value


def protect(transaction: Transaction, value: object) -> None:
    """Copy a list or dict, and those in it that do not report their own changes, unless that is done."""
    waiting = [value]
    while waiting:
        each = waiting.pop()
        if type(each) is TrackedDict or id(each) in transaction.copied:
            continue
        children: Json = each if isinstance(each, tuple) else ()
        if isinstance(each, list):
            children = _copy(transaction, each)
        elif isinstance(each, dict):
            children = _copy(transaction, each).values()
        if not _READY.issuperset(map(type, children)):
            waiting += [child for child in children if type(child) not in _READY]


def hasChanged(transaction: Transaction) -> bool:
    """Whether its hook has done more than read."""
    return bool(transaction.effects) or any(
        undo is not _refill or arguments[0] != arguments[1] for undo, *arguments in transaction.undo
    )


def _reachAll(parent: Json, keys: Iterable[Json]) -> None:
    if current.transaction:
        for key in keys:
            if type(_item(parent, key)) not in _READY:
                reach(parent, key)


def _copy(transaction: Transaction, container: Json) -> Json:
    if id(container) in transaction.copied:
        return None
    items = dict.items(container) if type(container) is TrackedDict else container
    copy = list.copy(container) if isinstance(container, list) else dict(items)
    transaction.copied.add(id(container))
    transaction.shared.append(container)
    transaction.undo.append((_refill, container, copy))
    return copy


def _refill(container: Json, copy: Json) -> None:
    if isinstance(container, list):
        list.__setitem__(container, slice(None), copy)
    else:
        kind = dict if isinstance(container, TrackedDict) else type(container)
        kind.clear(container)
        kind.update(container, copy)


def _putBack(container: JsonObject, key: str, value: object) -> None:
    if value is _ABSENT:
        dict.pop(container, key, None)
    else:
        dict.__setitem__(container, key, value)


def _item(parent: Json, key: Json) -> Json:
    return dict.__getitem__(parent, key) if isinstance(parent, dict) else list.__getitem__(parent, key)


def _references(parent: Json, key: Json) -> int:
    return sys.getrefcount(_item(parent, key))


_ONLY_THE_PARENT = _references([[]], 0)


def hasOneHolder(parent: Json, key: Json) -> bool:
    """Whether nothing but `parent` refers to `parent[key]`."""
    return _references(parent, key) == _ONLY_THE_PARENT


def _startTracking(parent: Json, key: Json) -> None:
    if (kind := _TRACKED.get(type(_item(parent, key)))) and hasOneHolder(parent, key):
        base: Json = dict if isinstance(parent, dict) else list
        base.__setitem__(parent, key, kind(_item(parent, key)))


def _trackChildren(parent: Json) -> bool:
    """Returns whether any was plain."""
    if not isinstance(parent, dict | list):
        return False
    children = dict.values(parent) if isinstance(parent, dict) else list.__iter__(parent)
    if _PLAIN.isdisjoint(map(type, children)):
        return False
    for key in dict.keys(parent) if isinstance(parent, dict) else range(len(parent)):
        _startTracking(parent, key)
    return True


def trackRecords(cls: type[Record], isState: bool = True) -> None:
    """Make a class of record, and those in it, report to the running hook. A state is checked afterwards."""
    # Only writes, lists and dicts are watched, so reading a number stays as fast as it was.
    if hasattr(vars(cls).get("__setattr__"), "untracked"):
        return
    assign, delete = getattr(cls.__setattr__, "untracked", cls.__setattr__), cls.__delattr__

    def putBack(record: Record, name: str, value: object) -> None:
        if value is _ABSENT:
            vars(record).pop(name, None)
        else:
            assign(record, name, value)

    def __setattr__(record: Record, name: str, value: object) -> None:
        before = getattr(record, name, _ABSENT)
        assign(record, name, value)
        if transaction := current.transaction:
            transaction.undo.append((putBack, record, name, before))
            if isState:
                transaction.states.append(record)

    def __delattr__(record: Record, name: str) -> None:
        onUndo(putBack, record, name, getattr(record, name))
        delete(record, name)

    def containerField(slot: MemberDescriptorType) -> property:
        def read(record: Record) -> object:
            if transaction := current.transaction:
                # Moved to a parent of its own, to be treated as one in `data` is.
                parent = [slot.__get__(record)]
                slot.__set__(record, None)
                slot.__set__(record, reach(parent, 0))
                if isState or vars(record).get("_isRemote"):
                    transaction.states.append(record)
                if not isState and id(record) not in current.reached:
                    current.reached[id(record)] = record
                    if vars(record).get("_touched") is None:  # It is in no world, which would check it.
                        guardClosed(transaction, [record])
            return slot.__get__(record)

        return property(read, slot.__set__)

    __setattr__.untracked = assign  # type: ignore[attr-defined]
    cls.__setattr__ = __setattr__  # type: ignore[method-assign,assignment]
    cls.__delattr__ = __delattr__  # type: ignore[method-assign,assignment]
    for name, field in codecFor(cls).fields.items():
        isContainer = False
        while isinstance(field, values.List | values.Dict | values.Optional):
            isContainer, field = isContainer or not isinstance(field, values.Optional), field.item
        if isContainer and not isinstance(getattr(cls, name), property):
            setattr(cls, name, containerField(getattr(cls, name)))
        if isinstance(field, Codec):
            trackRecords(field.cls)
