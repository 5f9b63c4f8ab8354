"""The types that a record's fields may have."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Annotated, TypeAlias, TypeVar

T = TypeVar("T")


class Mark(Enum):
    """What an annotation below says of a field, beside its format."""

    ANGLE = auto()
    MOMENT = auto()
    PLAYER_ID = auto()
    PRIVATE = auto()
    REST = auto()
    STEPPED = auto()
    UNSENT = auto()


@dataclass(frozen=True)
class Format:
    """The `struct` code of a number or of a fixed run of bytes."""

    code: str


@dataclass(frozen=True)
class Between:
    """The least and the greatest value of a number: `Annotated[u8, Between(1, 6)]`."""

    low: float
    high: float


@dataclass(frozen=True)
class Rounded:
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
#: A player's id. In a message it is translated for original clients, which number players their own way.
playerId: TypeAlias = Annotated[u8, Mark.PLAYER_ID, Mark.STEPPED]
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
