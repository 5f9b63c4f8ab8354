"""What a shard's world asks of Zeus."""

from collections.abc import Callable

from netgame.cluster.link.shard.outbox import SaveChain
from netgame.cluster.link.shard.protocol import ShardProtocol
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.region import portalExit
from netgame.game.records import Message
from netgame.game.schema import Schema
from netgame.shard.broadcasts import payloadOf
from netgame.shard.things import ShardThings
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.savedthings import SavesOfThings
from netgame.simulation.world import PendingSave, Simulation
from netgame.util.location import Location
from netgame.util.payload import PayloadError


class ShardHost:
    """The WorldHost of the ShardServerFactory that owns it: saves through Zeus, and ways to other shards."""

    #: Its owner sets it.
    sendToAll: Callable[[Message], None]

    def __init__(self, link: ShardProtocol, schema: Schema, things: ShardThings) -> None:
        self._link, self._schema, self.things = link, schema, things

    def save(
        self, players: list[PlayerSimulation], world: Simulation | None, things: SavesOfThings
    ) -> PendingSave:
        residents = [self._resident(each) for each in players]
        return self._link.prepareSave(residents, world is not None, things=self.things.leased(things))

    def savesOfRoom(self, refused: Callable[[], None]) -> Callable[[list[PlayerSimulation]], PendingSave]:
        chain = SaveChain(refused)
        return lambda players: self._link.prepareSave(
            [self._resident(each) for each in players], False, chain
        )

    def reaches(self, location: Location) -> bool:
        return location.world in self._link.levels

    def move(self, player: PlayerSimulation, location: Location) -> None:
        self._resident(player).avatar.borders.sendTo(location)

    def broadcast(self, message: Message) -> None:
        if not self._link.broadcast(payloadOf(self._schema, message)):
            self.sendToAll(message)

    def newId(self) -> int:
        return self._link.ids.take()

    def holds(self, location: Location) -> bool:
        return self._link.region.contains(location) and portalExit(self._link.portals, location) is None

    def _resident(self, simulated: PlayerSimulation) -> Resident:
        if (resident := self._link.residents.get(simulated.player.uuid)) is None:
            raise PayloadError(f"{simulated.player.name} is not on this shard")
        return resident
