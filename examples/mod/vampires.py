"""An eX0 mod: team mates cannot hurt each other, a kill heals the killer, and /health answers."""

from netgame import Ex0ServerProtocol, Player
from netgame.ex0 import FULL_HEALTH


class Vampire(Ex0ServerProtocol):
    def playerJoined(self) -> None:
        self.player.tell("Vampires: a kill heals you. Say /health to see how you are.")

    def chatReceived(self, text: str) -> None:
        if text == "/health":
            self.player.tell(f"Health: {self.game.soldier(self.player).health:g}")
        else:
            super().chatReceived(text)

    def adjustDamage(self, damage: float, attacker: Player | None) -> float:
        return 0 if attacker is not None and attacker.team == self.player.team else damage

    def died(self, killer: Player | None) -> None:
        if killer is not None and killer.present:
            self.game.hurt(killer, -FULL_HEALTH)
