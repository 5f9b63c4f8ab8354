"""The factory of eX0's client."""

from typing import Any

from netgame.client.factory import GameClientFactory
from netgame.ex0.game import Ex0
from netgame.util.reactor import Reactor


class Ex0ClientFactory(GameClientFactory):
    def __init__(self, reactor: Reactor, name: str = "Player", game: type[Ex0] = Ex0, **options: Any) -> None:
        super().__init__(reactor, game, name, **options)
