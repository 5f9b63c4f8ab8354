"""What eX0 keeps of a player besides their pose. It is saved, so it follows them across shards and logins."""

import msgspec

from netgame.ex0.weapons import Arsenal
from netgame.wire.record import Record

FULL_HEALTH = 100.0


class Soldier(Record):
    """A player's health, score and weapons. The game owns it on a server, and the protocol on a client."""

    health: float = FULL_HEALTH
    kills: int = 0
    deaths: int = 0
    arsenal: Arsenal = msgspec.field(default_factory=Arsenal)
    respawnAt: float = 0.0

    @property
    def alive(self) -> bool:
        return self.health > 0
