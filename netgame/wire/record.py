"""Records: values that are declared once and travel in both directions, and the types of their fields."""

import sys
from enum import Enum, auto
from functools import cache
from typing import Annotated, NamedTuple, TypeAlias, TypeVar, get_args, get_origin, get_type_hints

import msgspec

#: What `netgame` offers a game.
__all__ = [
    "Between", "Private", "Record", "RecordError", "Rounded", "Stepped", "Unsent", "angle", "axis", "f32",
    "f64", "i16", "i32", "i64", "i8", "moment", "playerId", "u16", "u32", "u64", "u8",
]  # fmt: skip

T = TypeVar("T")
_Names: TypeAlias = dict[str, object]
#: Each becomes an attribute of the class, in capitals.
_CLASS_KEYWORDS = "type", "reliable", "drawn", "cumulative", "crosses", "saved", "predicted", "durable"


class Mark(Enum):
    """What an annotation below says of a field, beside its format."""

    ANGLE = auto()
    MOMENT = auto()
    PLAYER_ID = auto()
    PRIVATE = auto()
    REST = auto()
    STEPPED = auto()
    UNSENT = auto()


class Format(msgspec.Struct, frozen=True):
    """The `struct` code of a number or of a fixed run of bytes."""

    code: str


class Between(msgspec.Struct, frozen=True):
    """The least and the greatest value of a number: `Annotated[u8, Between(1, 6)]`."""

    low: float
    high: float


class Rounded(msgspec.Struct, frozen=True):
    """Other players get this state field as a multiple of `step`, in two bytes; an angle, in one."""

    step: float = 1.0


u8: TypeAlias = Annotated[int, Format("B")]
i8: TypeAlias = Annotated[int, Format("b")]
u16: TypeAlias = Annotated[int, Format("H")]
i16: TypeAlias = Annotated[int, Format("h")]
u32: TypeAlias = Annotated[int, Format("I")]
i32: TypeAlias = Annotated[int, Format("i")]
u64: TypeAlias = Annotated[int, Format("Q")]
i64: TypeAlias = Annotated[int, Format("q")]
f32: TypeAlias = Annotated[float, Format("f")]
f64: TypeAlias = Annotated[float, Format("d")]
#: -1, 0 or 1, and nothing else: a client cannot steer harder than a key does.
axis: TypeAlias = Annotated[i8, Between(-1, 1)]
#: Radians, interpolated the short way round.
angle: TypeAlias = Annotated[f32, Mark.ANGLE]
#: A player's id. In a message it is translated for original clients, which number players in one byte.
playerId: TypeAlias = Annotated[u32, Mark.PLAYER_ID, Mark.STEPPED]
#: A game time. In a message it is translated for original clients, which are shown a smaller clock.
moment: TypeAlias = Annotated[f64, Mark.MOMENT]
#: Whatever is left of the packet.
rest: TypeAlias = Annotated[bytes, Mark.REST]

#: Sent to the owner alone.
Private: TypeAlias = Annotated[T, Mark.PRIVATE]
#: Simulated at both ends and carried in a handoff, but left out of updates.
Unsent: TypeAlias = Annotated[T, Mark.UNSENT]
#: A number that is a label or a count, and so is never interpolated.
Stepped: TypeAlias = Annotated[T, Mark.STEPPED]


class RecordError(ValueError):
    """A mistake in a game's records or their values. The text names the field."""


class Malformed(ValueError):
    """Bytes from a peer that are not what their type says."""


class _ClassBody(_Names):
    """The names in a record's body. A default does not hide the module's type, as in `angle: angle = 0.0`."""

    def __init__(self, module: _Names) -> None:
        self._module = module

    def __getitem__(self, name: str) -> object:
        value = super().__getitem__(name)
        if _isType(self._module.get(name)) and not (_isType(value) or _isMethod(value)):
            raise KeyError(name)
        return value


def _isType(value: object) -> bool:
    return isinstance(value, type) or get_origin(value) is not None


def _isMethod(value: object) -> bool:
    return hasattr(type(value), "__get__")


class RecordMeta(msgspec.StructMeta):
    """Record's metaclass. It takes the keywords of a message's or a thing's class."""

    @classmethod
    def __prepare__(mcs, name: str, bases: tuple[type, ...], /, **options: object) -> _ClassBody:
        return _ClassBody(sys._getframe(1).f_globals)  # noqa: SLF001

    def __new__(mcs, name: str, bases: tuple[type, ...], body: _Names, **options: object) -> "RecordMeta":
        namespace = dict(body.items())
        # From Python 3.14 annotations are evaluated late, in the finished class, where `angle: angle` would
        # find the field's own slot. Without this cell they are evaluated in the body, less its methods.
        if namespace.pop("__classdictcell__", None):
            for method in [key for key, value in body.items() if _isMethod(value)]:
                del body[method]
        for keyword in _CLASS_KEYWORDS:
            if (value := options.pop(keyword, None)) is not None:
                namespace[keyword.upper()] = value
        return super().__new__(mcs, name, bases, namespace, **options)  # type: ignore[arg-type]


class Record(msgspec.Struct, metaclass=RecordMeta):
    """A value that can be sent. Subclass it and annotate the fields, as for a dataclass."""

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__()


class Field(NamedTuple):
    """A record's field: its type, and apart from that what it was annotated with."""

    name: str
    kind: object
    marks: tuple[object, ...]

    @classmethod
    def of(cls, name: str, hint: object) -> "Field":
        kind, *marks = get_args(hint) if get_origin(hint) is Annotated else [hint]
        return cls(name, kind, tuple(marks))

    def mark(self, kind: type[T]) -> T | None:
        return next((mark for mark in reversed(self.marks) if isinstance(mark, kind)), None)


@cache
def fieldsOf(cls: type[Record]) -> tuple[Field, ...]:
    hints = get_type_hints(cls, include_extras=True)
    return tuple(Field.of(name, hints[name]) for name in cls.__struct_fields__)
