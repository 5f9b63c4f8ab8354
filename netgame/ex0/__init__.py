"""eX0, a top-down shooter, as a Game that the original clients can play too."""

import typing

from netgame.ex0.bot import Ex0Bot as Ex0Bot
from netgame.ex0.client import Ex0ClientProtocol as Ex0ClientProtocol
from netgame.ex0.clientfactory import Ex0ClientFactory as Ex0ClientFactory
from netgame.ex0.game import Ex0 as Ex0
from netgame.ex0.game import Ex0ServerProtocol as Ex0ServerProtocol
from netgame.ex0.messages import Loadout as Loadout
from netgame.ex0.messages import PlayerWasHit as PlayerWasHit
from netgame.ex0.messages import Score as Score
from netgame.ex0.messages import WeaponAction as WeaponAction
from netgame.ex0.movement import BACK as BACK
from netgame.ex0.movement import FORWARD as FORWARD
from netgame.ex0.movement import LEFT as LEFT
from netgame.ex0.movement import RIGHT as RIGHT
from netgame.ex0.movement import STILL as STILL
from netgame.ex0.movement import Move as Move
from netgame.ex0.movement import Pose as Pose
from netgame.ex0.soldier import FULL_HEALTH as FULL_HEALTH
from netgame.ex0.soldier import LAUNCHER as LAUNCHER
from netgame.ex0.soldier import RIFLE as RIFLE
from netgame.ex0.soldier import Soldier as Soldier

if typing.TYPE_CHECKING:
    from netgame.ex0.serverfactory import Ex0ServerFactory as Ex0ServerFactory
else:
    __all__ = [name for name in dir() if name[0].isupper()] + ["Ex0ServerFactory"]

    def __getattr__(name):
        """A client loads no server."""
        if name != "Ex0ServerFactory":
            raise AttributeError(f"module 'netgame.ex0' has no attribute {name!r}")
        from netgame.ex0.serverfactory import Ex0ServerFactory

        return Ex0ServerFactory

    def __dir__():
        return {*globals(), *__all__}
