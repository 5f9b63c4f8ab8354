"""Records: typed values that are declared once and travel in both directions."""

from functools import cache
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

import msgspec

M = TypeVar("M")


class RecordError(ValueError):
    """A mistake in a game's records or their values. The text names the field."""


class Malformed(ValueError):
    """Bytes from a peer that are not what their type says."""


class RecordMeta(msgspec.StructMeta):
    def __new__(
        mcs,
        name: str,
        bases: tuple[Any, ...],
        namespace: dict[str, Any],
        type: int | None = None,
        reliable: bool | None = None,
        **options: Any,
    ) -> "RecordMeta":
        if type is not None:
            namespace["TYPE"] = type
        if reliable is not None:
            namespace["RELIABLE"] = reliable
        return super().__new__(mcs, name, bases, namespace, **options)


class Record(msgspec.Struct, metaclass=RecordMeta):
    """Subclass it and annotate the fields, as for a dataclass."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__()


class Field(NamedTuple):
    name: str
    kind: Any
    marks: tuple[object, ...]

    @classmethod
    def of(cls, name: str, hint: Any) -> "Field":
        if get_origin(hint) is Annotated:
            return cls(name, get_args(hint)[0], get_args(hint)[1:])
        return cls(name, hint, ())

    def mark(self, kind: type[M]) -> M | None:
        return next((mark for mark in reversed(self.marks) if isinstance(mark, kind)), None)


@cache
def fieldsOf(cls: type[Record]) -> tuple[Field, ...]:
    hints = get_type_hints(cls, include_extras=True)
    return tuple(Field.of(name, hints[name]) for name in cls.__struct_fields__)
