"""All that a client predicts, at one tick."""

from typing import Generic, NamedTuple

import msgspec

from netgame.game.player import Player
from netgame.game.records import Thing
from netgame.wire.codec import R
from netgame.wire.record import Record


class Entity(msgspec.Struct, Generic[R], frozen=True):
    """A player's state or a thing's fields, and what else a replay must start from."""

    value: R
    #: Counts the spawns and teleports, across which nothing is smoothed.
    jumps: int
    #: Whether another shard holds it, so that it is not predicted.
    isRemote: bool
    owner: Player | None = None
    #: What a player is stepped with next, if they are, when the client has no move for them.
    command: Record | None = None


class WorldFrame(NamedTuple):
    """Entities by id. The players are in that order, in which the server steps them."""

    players: dict[int, Entity[Record]]
    things: dict[int, Entity[Thing]]
