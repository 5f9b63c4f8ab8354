"""The type of a game's own data, which is the only place where `Any` stands for a value."""

from typing import Any, TypeAlias

from typing_extensions import TypeVar

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Json]
#: The user's own object for a Resident or a Login. It is unchecked where an annotation leaves it out.
AvatarT = TypeVar("AvatarT", default=Any)
