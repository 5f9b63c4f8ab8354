"""The type parameters of a game. Each is unchecked where an annotation leaves it out."""

from typing import Any, TypeAlias

from typing_extensions import TypeVar

from netgame.wire.record import Record

CommandT = TypeVar("CommandT", bound=Record, default=Any)
StateT = TypeVar("StateT", bound=Record, default=Any)
LevelT = TypeVar("LevelT", default=Any)
GameT = TypeVar("GameT", default=Any)

#: A value of the game's own, in code that is written for every game.
Unchecked: TypeAlias = Any
#: As in typeshed, `T | MaybeNone` is a T that may be None. Its fields are checked, and no test is demanded.
MaybeNone: TypeAlias = Any
