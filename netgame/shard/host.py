"""What a shard's world asks of Zeus."""

from collections.abc import Callable

from netgame.cluster.link.shard.leases import SaveChain
from netgame.cluster.link.shard.protocol import ShardProtocol
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.region import portalExit
from netgame.game.records import Message
from netgame.game.schema import Schema
from netgame.server.rooms.host import SaveInRoom
from netgame.server.services.access import ServerServices
from netgame.services.messages import Extras
from netgame.shard.things import ShardThings
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.savedthings import SavesOfThings
from netgame.simulation.world import Simulation
from netgame.simulation.worldsaves import PendingSave
from netgame.util.location import Location
from netgame.util.payload import PayloadError


class ShardHost:
    """The WorldHost of the ShardServerFactory that owns it: saves through Zeus, and ways to other shards."""

    #: Its owner sets these.
    sendToAll: Callable[[Message], None]
    services: ServerServices

    def __init__(self, link: ShardProtocol, schema: Schema, things: ShardThings) -> None:
        self._link, self._schema, self.things = link, schema, things

    def save(
        self,
        players: list[PlayerSimulation],
        world: Simulation | None,
        things: SavesOfThings,
        extras: Extras | None,
    ) -> PendingSave:
        residents = [self._resident(each) for each in players]
        return self._link.prepareSave(residents, world is not None, None, self.things.leased(things), extras)

    def savesOfRoom(self, refused: Callable[[], None]) -> SaveInRoom:
        chain = SaveChain(refused)
        return lambda players, extras: self._link.prepareSave(
            [self._resident(each) for each in players], False, chain, None, extras
        )

    def reaches(self, location: Location) -> bool:
        return location.world in self._link.levels

    def move(self, player: PlayerSimulation, location: Location) -> None:
        self._resident(player).avatar.borders.sendTo(location)

    def broadcast(self, message: Message) -> None:
        if not self._link.broadcast(self._schema.messages.toPayload(message)):
            self.sendToAll(message)

    def newId(self) -> int:
        return self._link.ids.take()

    def holds(self, location: Location) -> bool:
        return self._link.region.contains(location) and portalExit(self._link.portals, location) is None

    def _resident(self, simulated: PlayerSimulation) -> Resident:
        if (resident := self._link.residents.get(simulated.player.uuid)) is None:
            raise PayloadError(f"{simulated.player.name} is not on this shard")
        return resident
