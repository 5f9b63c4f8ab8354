"""The factories of eX0's two ends."""

from typing import Any

from netgame.address import Reactor
from netgame.ex0.game import Ex0
from netgame.game.client.factory import GameClientFactory
from netgame.game.server.factory import GameServerFactory


class Ex0ServerFactory(GameServerFactory):
    def __init__(self, reactor: Reactor, game: type[Ex0] = Ex0, **options: Any) -> None:
        super().__init__(reactor, game, **options)


class Ex0ClientFactory(GameClientFactory):
    def __init__(self, reactor: Reactor, name: str = "Player", game: type[Ex0] = Ex0, **options: Any) -> None:
        super().__init__(reactor, game, name, **options)
