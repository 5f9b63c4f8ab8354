"""What one shard of eX0 tells another. The names are long so that they clash with no mod's messages."""

from typing import Self

from netgame.ex0.movement import Pose
from netgame.ex0.soldier import Soldier
from netgame.game.player import Player
from netgame.game.records import Mail
from netgame.game.world import World
from netgame.wire.record import Record, f64, u8, u32


class Attacker(Record):
    """What the victim's shard needs to know of who has hit them, beyond what a copy shows."""

    id: u32
    uuid: str
    name: str
    team: u8 | None
    soldier: Soldier

    @classmethod
    def of(cls, player: Player, soldier: Soldier) -> Self:
        return cls(player.id, player.uuid, str(player.name), player.team, soldier)


class Ex0Hit(Mail):
    """Damage that another shard has judged, or with a negative amount healing."""

    damage: f64
    attacker: Attacker | None


class Ex0Kill(Mail):
    """For a killer, to be scored."""

    victim: str


class AbsentAttacker(Player[Pose]):
    """To a mod's hooks, an attacker of whom this shard has no copy is like any player who has left."""

    connection = location = None

    def __init__(self, world: World[Pose], attacker: Attacker) -> None:
        super().__init__(world, attacker.id, attacker.name)
        self.uuid, self.team, self.present = attacker.uuid, attacker.team, False

    def _ignore(self, _: object, /) -> None:
        """Nobody is here to tell or to kick."""

    send = tell = kick = _ignore  # type: ignore[assignment]
