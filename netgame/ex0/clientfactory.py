"""The factory of eX0's client."""

from typing import Unpack

from netgame.client.factory import ClientOptions, GameClientFactory
from netgame.ex0.game import Ex0
from netgame.ex0.level import Level
from netgame.ex0.movement import Move, Pose
from netgame.util.reactor import Reactor


class Ex0ClientFactory(GameClientFactory[Move, Pose, Level]):
    """A GameClientFactory whose game is Ex0 unless another is named."""

    def __init__(
        self, reactor: Reactor, name: str = "Player", game: type[Ex0] = Ex0, **options: Unpack[ClientOptions]
    ) -> None:
        super().__init__(reactor, game, name, **options)
