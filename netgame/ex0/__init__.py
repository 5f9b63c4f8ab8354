"""eX0, a top-down shooter, as a Game that the original clients can play too."""

import pkgutil
import typing

from netgame.ex0.bot import Ex0Bot
from netgame.ex0.client import Ex0ClientProtocol
from netgame.ex0.clientfactory import Ex0ClientFactory
from netgame.ex0.game import Ex0, Ex0ServerProtocol
from netgame.ex0.messages import Loadout, PlayerWasHit, Score, WeaponAction
from netgame.ex0.movement import BACK, FORWARD, LEFT, RIGHT, STILL, Move, Pose
from netgame.ex0.soldier import FULL_HEALTH, LAUNCHER, RIFLE, Soldier

__all__ = [
    "BACK", "Ex0", "Ex0Bot", "Ex0ClientFactory", "Ex0ClientProtocol", "Ex0ServerFactory", "Ex0ServerProtocol",
    "FORWARD", "FULL_HEALTH", "LAUNCHER", "LEFT", "Loadout", "Move", "PlayerWasHit", "Pose", "RIFLE", "RIGHT",
    "STILL", "Score", "Soldier", "WeaponAction",
]  # fmt: skip

if typing.TYPE_CHECKING:
    from netgame.ex0.serverfactory import Ex0ServerFactory
else:

    def __getattr__(name):
        """A client loads no server."""
        if name != "Ex0ServerFactory":
            raise AttributeError(f"module 'netgame.ex0' has no attribute {name!r}")
        return pkgutil.resolve_name(f"netgame.ex0.serverfactory:{name}")

    def __dir__():
        return {*globals(), *__all__}
