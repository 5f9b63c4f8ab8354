"""The server's end of an eX0 connection, for mods to subclass."""

from typing import TYPE_CHECKING

from netgame.ex0.movement import Pose
from netgame.game.player import Player
from netgame.game.protocol import GameServerProtocol

if TYPE_CHECKING:
    from netgame.ex0.game import Ex0  # noqa: F401


class Ex0ServerProtocol(GameServerProtocol["Ex0", Pose]):
    """One player's hooks, owned by their session. `game.soldier(player)` has health, score and weapons."""

    def weaponFired(self, weapon: int) -> object:
        """Called after this player's shot has been accepted."""

    def adjustDamage(self, damage: float, attacker: Player | None) -> float:
        """Called before this player is hurt. Return the damage to do; 0 spares them."""
        return damage

    def died(self, killer: Player | None) -> object:
        """Called after this player's death has been scored."""
