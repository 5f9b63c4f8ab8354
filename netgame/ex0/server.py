"""The server's end of an eX0 connection, for mods to subclass."""

from typing import Any

from netgame.game.player import Player
from netgame.game.protocol import GameServerProtocol


class Ex0ServerProtocol(GameServerProtocol):
    """`self.game.soldier(self.player)` is the player's health, score and weapons."""

    def weaponFired(self, weapon: int) -> Any:
        """Called after this player's shot has been accepted."""

    def adjustDamage(self, damage: float, attacker: Player | None) -> float:
        """Called before this player is hurt. Return the damage to do; 0 spares them."""
        return damage

    def died(self, killer: Player | None) -> Any:
        """Called after this player's death has been scored."""
