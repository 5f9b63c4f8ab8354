"""The factory of eX0's server."""

from pathlib import Path

from netgame.ex0.game import Ex0
from netgame.game.level import LevelFile
from netgame.server.factory import GameServerFactory
from netgame.server.memorystore import MemoryStore
from netgame.util.reactor import Reactor


class Ex0ServerFactory(GameServerFactory):
    """A GameServerFactory whose game is Ex0 unless another is named."""

    def __init__(
        self,
        reactor: Reactor,
        game: type[Ex0] = Ex0,
        level: LevelFile | str | Path | None = None,
        maxPlayers: int = 16,
        password: str | None = None,
        worldName: str = "world",
        saves: MemoryStore | None = None,
    ) -> None:
        super().__init__(reactor, game, level, maxPlayers, password, worldName, saves)
