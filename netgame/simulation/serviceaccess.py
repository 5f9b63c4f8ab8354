"""What a world's use of the services needs: of its simulation, and of its server."""

from typing import Protocol, TypeVar

from twisted.internet.defer import Deferred

from netgame.game.schema import Schema
from netgame.game.world import World
from netgame.services import messages as m
from netgame.simulation.roster import Roster
from netgame.simulation.worldsaves import WorldSaves
from netgame.util.gamejson import JsonObject
from netgame.util.throttledlog import ThrottledLog

T = TypeVar("T")


class SimulationParts(Protocol):
    """What mail, shared blocks and boards need of a Simulation."""

    world: World
    schema: Schema
    roster: Roster
    saves: WorldSaves
    log: ThrottledLog

    def now(self) -> float: ...


class ServiceAccess(Protocol):
    """All the worlds of a server have the same."""

    #: That of the server's own world, to which mail comes back if it has no other sender.
    address: str

    def send(self, message: m.ServiceBody) -> None:
        """It is lost if the link is."""

    def ask(self, request: m.Request, kind: type[T]) -> Deferred[T]:
        """It gives the request an id, and sends it when the hook awaits. Raises or fails with Unavailable."""

    def reserve(self, letter: m.Letter) -> None:
        """Count a letter until `unreserve`, or raise LimitReached."""

    def unreserve(self, letter: m.Letter) -> None: ...

    def publish(self, channel: str, payload: JsonObject) -> None: ...
