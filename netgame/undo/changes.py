"""What a running hook has changed, as its transactions' logs tell."""

from collections.abc import Iterable, Iterator

from msgspec.structs import astuple

from netgame.undo.transaction import Transaction
from netgame.wire.record import Record


def changedBy(transaction: Transaction) -> Iterator[object]:
    """Each list, dict, record or other object that it has changed, perhaps several times."""
    for undo, arguments in _changes(transaction):
        if isinstance(owner := getattr(undo, "__self__", None), dict):
            yield owner
        yield from arguments[:1]


def formerParts(transaction: Transaction) -> Iterator[int]:
    """The ids of what was in the lists and dicts that it has changed, before that."""
    return partsOf(its[-1] for _, its in _changes(transaction) if its[1:] and isinstance(its[0], list | dict))


def addedParts(transaction: Transaction) -> Iterator[int]:
    """The ids of what it has put into a list, dict or record, and of the parts of that."""
    for _, (owner, *rest) in (each for each in _changes(transaction) if each[1]):
        if len(rest) == 2 and isinstance(key := rest[0], str) and isinstance(owner, dict | Record):
            yield from partsOf(
                [dict.get(owner, key) if isinstance(owner, dict) else getattr(owner, key, None)]
            )
        elif len(rest) == 1 and isinstance(owner, list | dict) and isinstance(rest[0], list | dict):
            former = set(map(id, _children(rest[0])))
            yield from partsOf(each for each in _children(owner) if id(each) not in former)


def guardClosed(transaction: Transaction, holders: Iterable[object]) -> None:
    """Fail it if it changes a part of a player or a thing that has gone, since that could not be saved.

    Such a holder has `_closedData`, which gives its data and the error to raise.
    """

    def check(ending: Transaction) -> None:
        changed = set(map(id, changedBy(ending)))
        for data, error in closed:
            if not changed.isdisjoint(partsOf([data])):
                raise error

    if closed := [it for each in holders if (ask := getattr(each, "_closedData", None)) and (it := ask())]:
        transaction.closing = [check, *transaction.closing]


def _children(container: list[object] | dict[str, object]) -> Iterable[object]:
    return dict.values(container) if isinstance(container, dict) else list.__iter__(container)


def _changes(transaction: Transaction) -> Iterator[tuple[object, list[object]]]:
    for undo, *arguments in transaction.undo:
        # A list or dict is copied when it is only reached, and is then still equal to its copy.
        if not (arguments and isinstance(arguments[0], list | dict) and arguments[1:] == arguments[:1]):
            yield undo, arguments


def partsOf(values: Iterable[object]) -> Iterator[int]:
    """The ids of the lists, dicts and records among them and in them, the shallowest first."""
    level = list(values)
    while level:
        inner: list[object] = []
        for value in level:
            if isinstance(value, dict | list):
                inner += _children(value)
            elif isinstance(value, Record | tuple):
                inner += astuple(value) if isinstance(value, Record) else value
            else:
                continue
            yield id(value)
        level = inner
