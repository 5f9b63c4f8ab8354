"""A player's session on a shard: how they arrive, when they cross a border, and what goes with them."""

from typing import TYPE_CHECKING

import msgspec
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from netgame.cluster.link.shard.arrivals import TicketRefused
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.reasons import Reason, Why
from netgame.game.player import PlayerAway
from netgame.game.protocol import GameServerProtocol
from netgame.protocol.identity import Identity
from netgame.protocol.proxy import Attach
from netgame.protocol.v1 import MAX_NAME_BYTES, Refusal
from netgame.server.replicator import ReplicatorState
from netgame.server.session import FROZEN, JOINING, PLAYING, PlayerSession
from netgame.shard.borders import ONE_LEVEL_ONLY, BorderWatch
from netgame.shard.broadcasts import Heard
from netgame.shard.connection import ProxiedConnection
from netgame.simulation.playerhooks import GAME_ERROR
from netgame.simulation.saves import PLAYER_KEY
from netgame.util.location import Location
from netgame.util.text import printable

if TYPE_CHECKING:
    from netgame.shard.factory import ShardServerFactory

PROXY_LEAVES_SECONDS = 10.0

#: After any other, the proxy logs the player in again.
_FINAL = (Reason.KICKED, Reason.BANNED, Reason.ERROR)


class Handoff(msgspec.Struct):
    """What lets a player cross a border with no spawn. Queued moves stay behind: the client repeats them."""

    team: int
    mobile: bool
    tick: int
    #: Every field in the state's own encoding, as hex.
    state: str
    replicator: ReplicatorState = msgspec.field(name="view")


class TransferState(msgspec.Struct):
    """What goes with a player in a transfer, beside their save."""

    #: Before the changes that `joined` makes to it, which the next shard will make again.
    name: str
    #: The name to go back to if it makes none.
    shownName: str
    heard: Heard
    handoff: Handoff | None


class ShardSession(PlayerSession):
    """Its connection owns it. It is its Resident's `avatar`, once the player has been loaded."""

    connection: ProxiedConnection

    def __init__(
        self, connection: ProxiedConnection, protocol: GameServerProtocol, shard: "ShardServerFactory"
    ) -> None:
        super().__init__(connection, protocol)
        self._link, self._simulation, self._game = shard.link, shard.simulation, shard.simulation.game
        self._worldName, self._placesNewPlayers = shard.world.name, shard.placesNewPlayers
        self._broadcasts = shard.broadcasts
        self._admission: Deferred[None] | None = None
        self._resident: Resident | None = None
        self._savedTeam: int | None = None
        self._heard = Heard(0, self._simulation.now())

    def showTicket(self, attach: Attach) -> None:
        self._admission = self._link.admit(attach.ticket).addCallback(self._admitted, attach)
        self._admission.addErrback(self._notAdmitted)

    def closed(self, reason: str) -> None:
        super().closed(reason)
        self._saveLast(reason)  # For one who was admitted, and then refused.
        self._resident = None
        if self._admission is not None:
            self._admission.cancel()

    def dropped(self, reason: Why) -> None:
        """The shard no longer holds the player."""
        self.detach(reason.text)
        if reason.code is Reason.TRANSFERRED:
            self.connection.closeIn(PROXY_LEAVES_SECONDS)
        else:
            refusal = Refusal.DISMISSED if reason.code in _FINAL else Refusal.UNAVAILABLE
            self.connection.refuse(refusal, reason.text)

    def transferState(self, destination: Location | None) -> TransferState:
        given, joinedAs = self._names
        name = printable(str(self._player.name), MAX_NAME_BYTES)
        return TransferState(
            given if self._player.name == joinedAs else name, name, self._heard, self._handOff(destination)
        )

    def _handOff(self, destination: Location | None) -> Handoff | None:
        """None unless the player is to go on from where they stand."""
        player, simulated = self._player, self.simulated
        if player.state is not None and player.state != simulated.quantized:
            away = PlayerAway(f"the state of {player!r} was changed during a transfer; check player.present")
            self._log.failure("A change to a player is lost", Failure(away))
            simulated.revertState()
        if player.state is None or player.team is None or destination != player.location:
            return None
        state = self._schema.state.encode(simulated.quantized).hex()
        return Handoff(player.team, player.mobile, simulated.moves.tick, state, self._replicator.handOff())

    def jump(self, to: Location) -> None:
        self.simulated.teleport(to.x, to.y, to.z)
        self.borders.inSpentPortal = True

    def ticked(self, resident: Resident) -> None:
        player = self._player
        if self._game.teams and player.team != self._savedTeam:
            # Left to the autosave, a crash soon after would bring the player back as a spectator.
            self._savedTeam = player.team
            self._link.autosaver.save(resident)
        self.borders.check(resident)

    def freeze(self, destination: Location) -> None:
        self._roster.freeze(self._player)
        self._become(FROZEN)
        if destination.world != self._worldName:
            self._replicator.worldChanging(destination.world)
        self._heard = self._broadcasts.heardByNow(self._heard)
        self._guard(self.protocol.transferStarted)
        self.closing()
        self.connection.freeze()

    def thaw(self, reason: Why) -> None:
        self._roster.thaw(self._player)
        self._become(PLAYING if self.connection.resume.entered else JOINING)
        self._replicator.transferRejected(reason.code)
        self._broadcasts.catchUp(self._player, self._heard)
        self._player.tell(reason.text)
        self._guard(self.protocol.transferRejected, reason.code.value)
        self.connection.thaw()

    def _admitted(self, resident: Resident, attach: Attach) -> None:
        self._resident = resident
        self.connection.admitted()
        if attach.resume.level not in ("", self._simulation.levelFile.name):
            self.disconnect(ONE_LEVEL_ONLY)
        else:
            self._arrive(resident)
            self.connection.releaseHeld()

    def _notAdmitted(self, failure: Failure) -> None:
        if failure.check(TicketRefused):
            self.connection.channel.close("the ticket was refused")
        else:
            self._log.failure("Error while admitting a player", failure)
            self.disconnect(GAME_ERROR)

    def _arrive(self, resident: Resident) -> None:
        spawn, teams = self._link.config.spawn, self._game.teams
        hasPlace = self._placesNewPlayers or resident.data.get(PLAYER_KEY, {}).get("state")
        startsAtSpawn = self._placesNewPlayers and resident.byLogin and spawn.world == self._worldName
        places = resident.location if hasPlace else None, spawn if startsAtSpawn else None
        # Another kind of shard may have sent the player, with no state.
        carried = msgspec.convert(resident.state, TransferState) if resident.state else None
        identity = Identity(resident.player, carried.name if carried else resident.name, resident.guest)
        if not self.load(self._simulation, identity, resident.data, *places):
            return
        resident.avatar, saved = self, self.simulated.saved
        self._savedTeam = teams.index(saved.team) if saved.team in teams else None
        handoff, self._names = (
            carried.handoff if carried else None,
            (identity.name, carried.shownName if carried else identity.name),
        )
        self._heard = carried.heard if carried else self._heard
        self.borders = BorderWatch(self._link, self._player, self.connection.resume)
        self.borders.inSpentPortal = not (resident.byLogin or handoff)
        # The state in a handoff has not been through `migrate`.
        if handoff and not saved.wasMigrated and self._replicator.canResume(handoff.replicator, handoff.team):
            state = self._schema.state.decode(bytes.fromhex(handoff.state))
            self.simulated.resume(handoff.team, handoff.tick, state)
            self._player.mobile = handoff.mobile
            self.attach(handoff.replicator)
        else:
            self.attach()
        if self._player in self._roster.entered:
            if carried:
                self._broadcasts.catchUp(self._player, self._heard)
            self._flush([self.simulated])  # The tick that fell during the switch reached nobody.

    def _enter(self) -> None:
        super()._enter()
        if self._player.name == self._names[0]:
            self._player.name = self._names[1]
        self._names = self._names[0], self._player.name
        if self._resident and self.simulated.hooks.isSaved:
            self._resident.data = self.simulated.data

    def _saveLast(self, reason: str) -> None:
        if self._resident:
            self._link.release(self._resident)
