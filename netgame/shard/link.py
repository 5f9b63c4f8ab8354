"""A game server's part in Zeus's protocol: freezing, saving and dropping its players."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from netgame.game.server.protocol import GameServerProtocol
from netgame.location import Location
from netgame.shard.door import TicketDoor
from netgame.wire import extended
from netgame.wire.codec import Audience
from netgame.wire.original import Refusal
from netgame.zeus import Reason, Resident, ShardProtocol, Why
from netgame.zeus.hooks import MaybeAsync
from netgame.zeus.messages import MovePlayer, Reply

if TYPE_CHECKING:
    from netgame.shard.factory import ShardServerFactory

PROXY_LEAVES_SECONDS = 10.0

#: After any other, the proxy logs the player in again.
_FINAL = (Reason.KICKED, Reason.BANNED, Reason.ERROR)


class GameShardProtocol(ShardProtocol):
    """Subclass it and override `acceptPlayer` to veto arrivals."""

    server: ShardServerFactory

    def acceptPlayer(self, resident: Resident) -> MaybeAsync[bool]:
        source = self.config.shards.get(resident.source or "")
        return not (resident.guest and source and source.region.world != self.region.world)

    def locate(self, resident: Resident) -> Location:
        connection: GameServerProtocol = resident.avatar
        return (connection.player.location if hasattr(connection, "body") else None) or resident.location

    def movePlayer(self, resident: Resident, to: Location) -> None:
        resident.avatar.body.teleport(to.x, to.y, to.z)
        resident.avatar.door.inSpentPortal = True

    def savePlayer(self, resident: Resident) -> tuple[Location, dict[str, Any]]:
        connection: GameServerProtocol = resident.avatar
        data = connection.saved() if hasattr(connection, "body") else resident.data
        return self.locate(resident), data

    def freezePlayer(self, resident: Resident) -> None:
        connection, door = _parts(resident)
        world = self.server.world
        if connection.entered:
            connection.guard(self.server.stage.game.saving, connection.player)
        connection.player.present = False
        world.players.pop(connection.player.id, None)
        if resident.destination and resident.destination.world != world.name and not resident.guest:
            connection.view.send(extended.WorldChange(resident.destination.world))
        door.freeze()
        connection.guard(connection.transferStarted)

    def unfreezePlayer(self, resident: Resident, reason: Why) -> None:
        connection, door = _parts(resident)
        world, moves = self.server.world, connection.body.moves
        connection.player.present = True
        if connection.entered:
            world.players[connection.player.id] = connection.player
        moves.resume(moves.tick, world.tick)
        if not resident.guest:
            connection.view.send(extended.TransferRefused(reason.code))
        connection.tell(reason.text)
        connection.guard(connection.transferRejected, reason.code.value)
        door.thaw()

    def playerState(self, resident: Resident) -> dict[str, Any]:
        """Queued moves stay behind: the client repeats them until they are acknowledged."""
        connection: GameServerProtocol = resident.avatar
        player, body = connection.player, connection.body
        if player.state is None or resident.destination != player.location:
            return {}
        return {
            "team": player.team,
            "mobile": player.mobile,
            "tick": body.moves.tick,
            "state": self.server.schema.state.encode(body.settled).hex(),
            "view": connection.view.carry(),
        }

    def dropPlayer(self, resident: Resident, reason: Why) -> None:
        connection, door = _parts(resident)
        connection.leave(reason.text)
        if reason.code is Reason.TRANSFERRED:
            door.closeIn(PROXY_LEAVES_SECONDS)
        else:
            door.refuse(Refusal.DISMISSED if reason.code in _FINAL else Refusal.UNAVAILABLE, reason.text)

    def loadWorld(self, data: dict[str, Any]) -> None:
        self.server.stage.start(data)

    def saveWorld(self) -> dict[str, Any]:
        self.server.stage.game.saving(self.server.world)
        return self.server.world.data

    def broadcastReceived(self, payload: dict[str, Any]) -> None:
        schema = self.server.schema
        if payload.get("schema") == schema.fingerprint.hex():
            packet = bytes.fromhex(payload["packet"])
            self.server.world.send(schema.readMessage(packet, payload["reliable"], Audience.FULL))

    def load(self) -> float:
        return self.server.stage.load

    def _onMovePlayer(self, message: MovePlayer) -> None:
        to, world = message.to, self.server.world
        # Another world's walls are not known here. Its shard spawns a player who would arrive in one.
        if to.world == world.name and not self.server.schema.game.canStand(world.level, to.x, to.y, to.z):
            self._send(Reply(message.id, Reason.VETOED))
        else:
            super()._onMovePlayer(message)


def _parts(resident: Resident) -> tuple[GameServerProtocol, TicketDoor]:
    return resident.avatar, resident.avatar.door
