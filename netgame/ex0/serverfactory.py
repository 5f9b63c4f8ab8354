"""The factory of eX0's server."""

from typing import Any

from netgame.ex0.game import Ex0
from netgame.server.factory import GameServerFactory
from netgame.util.reactor import Reactor


class Ex0ServerFactory(GameServerFactory):
    def __init__(self, reactor: Reactor, game: type[Ex0] = Ex0, **options: Any) -> None:
        super().__init__(reactor, game, **options)
