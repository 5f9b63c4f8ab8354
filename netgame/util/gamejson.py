"""The type of a game's own data, which is the only place where `Any` stands for a value."""

from typing import Any, TypeAlias

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Json]
