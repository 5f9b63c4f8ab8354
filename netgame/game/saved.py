"""A save, as `Game.migrate` sees it."""

from dataclasses import dataclass, field
from typing import Literal

from netgame.util.gamejson import JsonObject
from netgame.util.location import Location


class SaveError(Exception):
    """A save that this version of the game cannot load. It stays as it is."""


@dataclass
class Saved:
    """A copy of an older save, for `Game.migrate` to change."""

    kind: Literal["player", "world"]
    #: The `saveVersion` that it was made with.
    version: int
    data: JsonObject
    #: The rest is a player's. Their state by field name, with enums by name.
    state: JsonObject = field(default_factory=dict)
    #: A name from `Game.teams`, or None.
    team: str | None = None
    location: Location | None = None
