"""Data that has been stored, and that a hook still has in a variable."""

from typing import NoReturn

from netgame.undo.tracking import TrackedDict, TrackedList
from netgame.util.gamejson import Json, JsonObject


def _refuse(*arguments: object, **options: object) -> NoReturn:
    raise RuntimeError("that is a part of a shared record, which can be changed only inside its block")


_CHANGES = "__setitem__", "__delitem__", "clear"
_LIST_CHANGES = *_CHANGES, "append", "extend", "insert", "remove", "pop", "sort", "reverse", "__iadd__"
_FrozenDict = type("FrozenDict", (TrackedDict,), {"__slots__": (), **dict.fromkeys(_CHANGES, _refuse)})
_FrozenList = type(
    "FrozenList",
    (list,),
    {"__slots__": (), "__reduce__": TrackedList.__reduce__, **dict.fromkeys(_LIST_CHANGES, _refuse)},
)


def freeze(data: JsonObject) -> None:
    """Make a TrackedDict refuse changes at any depth. It gets copies, since a player may share its parts."""
    dict.update(data, {key: _frozen(value) for key, value in dict.items(data)})
    data.__class__ = _FrozenDict


def _frozen(value: Json) -> Json:
    if isinstance(value, dict):
        return _FrozenDict({key: _frozen(each) for key, each in dict.items(value)})
    return _FrozenList(map(_frozen, list.__iter__(value))) if isinstance(value, list) else value
