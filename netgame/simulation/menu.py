"""The menu: a world for one player, which never ticks."""

from typing import NoReturn

from netgame.game.player import Player
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.world import Simulation
from netgame.util.gamejson import JsonObject


class Menu(Simulation):
    """Its player is alone in it, so nothing of theirs can reach another. Their session owns it."""

    isMenu = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.addThing = _refuseThing

    def start(self, stored: JsonObject) -> None:
        self.catchUp()

    def catchUp(self) -> None:
        self.world.tick = int(self.now() * self.world.tickRate)

    def flush(self, players: list[PlayerSimulation]) -> None:
        self.catchUp()
        super().flush(players)

    def tell(self, text: str, speaker: Player | None) -> None:
        if speaker and self.schema.rooms:
            speaker.tellParty(text)
        else:
            super().tell(text, speaker)


def _refuseThing(*arguments: object, **keywords: object) -> NoReturn:
    raise ValueError("the menu holds no things; check world.isMenu")
