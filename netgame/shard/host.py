"""What a world gets from a shard: saves through Zeus, and a way to every other place in the cluster."""

from netgame.cluster.link.shard.protocol import ShardProtocol
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.region import portalExit
from netgame.game.records import Message
from netgame.game.schema import Schema
from netgame.simulation.host import PendingSave
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.world import Simulation
from netgame.util.gamejson import JsonObject
from netgame.util.location import Location
from netgame.util.payload import PayloadError


class ShardHost:
    """The WorldHost of the ShardServerFactory that owns it."""

    def __init__(self, link: ShardProtocol, schema: Schema) -> None:
        self._link, self._schema = link, schema

    def save(self, players: list[PlayerSimulation], world: Simulation | None) -> PendingSave:
        return self._link.prepareSave([self._resident(each) for each in players], world is not None)

    def move(self, player: PlayerSimulation, location: Location) -> None:
        self._resident(player).avatar.sendTo(location)

    def broadcast(self, message: Message) -> bool:
        schema = self._schema
        packet = schema.packMessage(message).hex()
        return self._link.broadcast(
            {"schema": schema.fingerprint.hex(), "packet": packet, "reliable": message.RELIABLE}
        )

    def holds(self, location: Location) -> bool:
        return self._link.region.contains(location) and portalExit(self._link.portals, location) is None

    def _resident(self, simulated: PlayerSimulation) -> Resident:
        if (resident := self._link.residents.get(simulated.player.uuid)) is None:
            raise PayloadError(f"{simulated.player.name} is not on this shard")
        return resident


def readBroadcast(schema: Schema, payload: JsonObject) -> Message | None:
    """None if it is not from `ShardHost.broadcast`, or is from another version of the game."""
    if payload.get("schema") != schema.fingerprint.hex():
        return None
    return schema.readMessage(bytes.fromhex(payload["packet"]), payload["reliable"])
