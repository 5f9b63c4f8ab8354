"""Finding what a hook changes in states and things. Reading a number stays as fast as it was."""

from types import MemberDescriptorType

from netgame.undo.containers import ABSENT, reach
from netgame.undo.transaction import current, onUndo
from netgame.wire import values
from netgame.wire.codec import Codec, codecFor
from netgame.wire.record import Record


def trackRecords(cls: type[Record], isState: bool = True) -> None:
    """Make a class of record, and those in it, report to the running hook. A state is checked afterwards."""
    if hasattr(vars(cls).get("__setattr__"), "untracked"):
        return
    assign, delete = getattr(cls.__setattr__, "untracked", cls.__setattr__), cls.__delattr__

    def putBack(record: Record, name: str, value: object) -> None:
        if value is ABSENT:
            vars(record).pop(name, None)
        else:
            assign(record, name, value)

    def __setattr__(record: Record, name: str, value: object) -> None:
        before = getattr(record, name, ABSENT)
        assign(record, name, value)
        if transaction := current.transaction:
            transaction.undo.append((putBack, record, name, before))
            if isState:
                transaction.states.append(record)

    def __delattr__(record: Record, name: str) -> None:
        onUndo(putBack, record, name, getattr(record, name))
        delete(record, name)

    def listField(slot: MemberDescriptorType) -> property:
        def read(record: Record) -> object:
            if transaction := current.transaction:
                # Moved to a parent of its own, to be treated as a list in `data` is.
                parent = [slot.__get__(record)]
                slot.__set__(record, None)
                slot.__set__(record, reach(parent, 0))
                if isState:
                    transaction.states.append(record)
            return slot.__get__(record)

        return property(read, slot.__set__)

    __setattr__.untracked = assign  # type: ignore[attr-defined]
    cls.__setattr__ = __setattr__  # type: ignore[method-assign,assignment]
    cls.__delattr__ = __delattr__  # type: ignore[method-assign,assignment]
    for name, field in codecFor(cls).fields.items():
        isList = False
        while isinstance(field, values.List | values.Optional):
            isList, field = isList or isinstance(field, values.List), field.item
        if isList and not isinstance(getattr(cls, name), property):
            setattr(cls, name, listField(getattr(cls, name)))
        if isinstance(field, Codec):
            trackRecords(field.cls)
