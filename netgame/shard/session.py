"""A player's seat on a shard: how they arrive, when they go on, and what goes with them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from twisted.python.failure import Failure

from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.reasons import Reason, Why
from netgame.cluster.region import portalExit
from netgame.game.player import PlayerAway
from netgame.protocol import v2
from netgame.protocol.identity import Identity
from netgame.protocol.v1 import Refusal
from netgame.server.replication.snapshots import SnapshotCache
from netgame.server.session import PlayerSession
from netgame.shard.connection import ProxiedConnection
from netgame.simulation.saves import PLAYER_KEY
from netgame.undo.transaction import remember
from netgame.util.location import Location

if TYPE_CHECKING:
    from netgame.shard.factory import ShardServerFactory

SHUT = "That way leads to another world, which this client cannot load."


class ShardSession(PlayerSession):
    factory: ShardServerFactory
    door: ProxiedConnection
    #: Set once Zeus has admitted the ticket.
    resident: Resident
    #: Whether the player stands in a portal that is not to take them: they came out in it, or it is shut.
    _inSpentPortal = False
    _destination: Location | None = None
    _savedTeam: int | None = None

    def arrive(self) -> None:
        resident, factory = self.resident, self.factory
        if self.door.ledger.level not in ("", self.simulation.levelFile.name):
            self.door.refuse(Refusal.DISMISSED, SHUT)
            return
        carried, spawn = resident.state, factory.link.config.spawn
        hasPlace = factory.placesNewPlayers or resident.data.get(PLAYER_KEY, {}).get("state")
        startsAtSpawn = (
            factory.placesNewPlayers and resident.byLogin and spawn.world == self.simulation.world.name
        )
        if not self.take(
            factory.freeId(0),
            Identity(resident.player, resident.name, resident.guest),
            resident.data,
            resident.location if hasPlace else None,
            spawn if startsAtSpawn else None,
        ):
            return
        teams = self.simulation.game.teams
        self._savedTeam = teams.index(self.body.savedTeam) if self.body.savedTeam in teams else None
        self._inSpentPortal = not (resident.byLogin or carried)
        # The state that was carried has not been through `migrate`.
        if carried and not self.wasMigrated and self.view.canCarryOn(carried["view"], carried["team"]):
            self.body.carryOn(
                carried["team"], carried["tick"], factory.schema.state.decode(bytes.fromhex(carried["state"]))
            )
            self.player.mobile = carried["mobile"]
            self.begin(carried["view"])
        else:
            self.begin()
        if self.entered:
            # The tick that fell during the switch reached nobody.
            self.view.update(SnapshotCache(self.simulation, None))

    def carry(self) -> dict[str, Any]:
        """What `arrive` needs at a border. Queued moves stay behind: the client repeats them."""
        player, body = self.player, self.body
        if player.state is not None and player.state != body.settled:
            away = PlayerAway(f"the state of {player!r} was changed during a transfer; check player.present")
            self.simulation.log.failure("A change to a player is lost", Failure(away))
            player.state = self.factory.schema.state.clone(body.settled)
        if player.state is None or self.resident.destination != player.location:
            return {}
        return {
            "team": player.team,
            "mobile": player.mobile,
            "tick": body.moves.tick,
            "state": self.factory.schema.state.encode(body.settled).hex(),
            "view": self.view.carry(),
        }

    def sendTo(self, location: Location) -> None:
        """The transfer starts after the tick, so the game may go on changing the player until then."""
        if self._mayEnter(location):
            remember(self, "_destination")
            self._destination = location

    def jump(self, to: Location) -> None:
        self.body.teleport(to.x, to.y, to.z)
        self._inSpentPortal = True

    def ticked(self) -> None:
        link, player = self.factory.link, self.player
        if self.simulation.game.teams and player.team != self._savedTeam:
            # Left to the autosave, a crash soon after would bring the player back as a spectator.
            self._savedTeam = player.team
            link.autosaver.save(self.resident)
        if self._destination is not None:
            # While the link backs off, which is for a few seconds at most, the destination waits.
            if link.transfer(self.resident, self._destination) or not link.online:
                if not link.online and not link.region.contains(self._destination):
                    self.hear(None, Reason.TARGET_DOWN.text)
                self._destination = None
        elif player.state is not None:
            here = Location(self.simulation.world.name, *self.simulation.game.locate(player.state))
            exit = portalExit(link.portals, here)
            if exit and not self._inSpentPortal and self._mayEnter(exit):
                link.transfer(self.resident, exit)
                return
            self._inSpentPortal = exit is not None
            if not link.region.contains(here, self.simulation.game.borderMargin):
                link.transfer(self.resident, here if exit else None)

    def freeze(self, destination: Location) -> None:
        world = self.simulation.world
        self.hooks.saving()
        self.player.present = False
        world.players.pop(self.player.id, None)
        if destination.world != world.name and not self.player.isGuest:
            self.view.send(v2.WorldChange(destination.world))
        self.door.freeze()
        self.hooks.guard(self.protocol.transferStarted)

    def thaw(self, reason: Why) -> None:
        world, moves = self.simulation.world, self.body.moves
        self.player.present = True
        if self.entered:
            world.players[self.player.id] = self.player
        moves.resume(moves.tick, world.tick)
        if not self.player.isGuest:
            self.view.send(v2.TransferRefused(reason.code))
        self.hear(None, reason.text)
        self.hooks.guard(self.protocol.transferRejected, reason.code.value)
        self.door.thaw()

    def leave(self, reason: str) -> None:
        if self.seated:
            super().leave(reason)
        elif hasattr(self, "resident"):  # Admitted, but turned away at the door.
            self.factory.link.release(self.resident)

    def _enter(self) -> None:
        super()._enter()
        if self.hooks.isSaved:
            self.resident.data = self.player._data

    def _mayEnter(self, destination: Location) -> bool:
        shut = self.player.isGuest and destination.world != self.simulation.world.name
        if shut:
            self.hear(None, SHUT)
        return not shut
