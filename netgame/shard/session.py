"""A player's session on a shard: how they arrive, when they cross a border, and what goes with them."""

from math import dist
from typing import TYPE_CHECKING

import msgspec
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from netgame.cluster.link.shard.arrivals import TicketRefused
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.reasons import Reason, Why
from netgame.game.grid import Point
from netgame.game.player import PlayerAway
from netgame.game.protocol import GameServerProtocol
from netgame.lobby.codes import MENU
from netgame.lobby.messages import Standing
from netgame.protocol import v3
from netgame.protocol.identity import Identity
from netgame.protocol.proxy import Attach, ShardGreeting
from netgame.protocol.v1 import Refusal
from netgame.server.replicator import ReplicatorState
from netgame.server.rooms.session import Names, RoomSession
from netgame.server.services.channels import CarriedChannels
from netgame.server.session import FROZEN, JOINING, PLAYING
from netgame.shard.borders import ONE_LEVEL_ONLY, BorderWatch
from netgame.shard.broadcasts import Heard
from netgame.shard.carriedview import CarriedView
from netgame.shard.connection import ProxiedConnection
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.playerhooks import GAME_ERROR
from netgame.simulation.saves import PLAYER_KEY
from netgame.util.gamejson import JsonObject
from netgame.util.location import Location
from netgame.util.payload import SaveData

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
    overdue: int = 0
    inSpentPortal: bool = False


class TransferState(msgspec.Struct):
    """What goes with a player in a transfer, beside their save."""

    #: As in Names.
    name: str
    shownName: str
    heard: Heard
    handoff: Handoff | None
    told: Standing | None = None
    sight: CarriedView | None = None
    channels: CarriedChannels | None = None


class ShardSession(RoomSession):
    """Its connection owns it. It is its Resident's `avatar`, once the player has been loaded."""

    connection: ProxiedConnection

    def __init__(
        self, connection: ProxiedConnection, protocol: GameServerProtocol, shard: "ShardServerFactory"
    ) -> None:
        super().__init__(connection, protocol, shard.rooms)
        self._link, self._game = shard.link, shard.simulation.game
        self._worldName, self._placesNewPlayers = shard.world.name, shard.placesNewPlayers
        self._broadcasts, self._neighbours = shard.broadcasts, shard.neighbours
        self._admission: Deferred[None] | None = None
        self._resident: Resident | None = None
        self._savedTeam: int | None = None
        #: The kind of room that a transfer is for.
        self._boundFor: str | None = None
        self._wasChangingWorld = self._isHomeward = False
        self._heard = Heard(0, shard.simulation.now())

    def showTicket(self, attach: Attach) -> None:
        self._admission = self._link.admit(attach.ticket).addCallback(self._admitted, attach)
        self._admission.addErrback(self._notAdmitted)

    def greetShard(self, greeting: ShardGreeting) -> bool:
        return bool(self._neighbours and self._neighbours.accept(self.connection.channel, greeting))

    @property
    def current(self) -> PlayerSimulation | None:
        """None while the player is between two worlds, when their last save stands."""
        return self._roster.find(self._player)

    def end(self, reason: str) -> None:
        super().end(reason)
        self._saveLast(reason)  # For one who was admitted, and then refused or in no world.
        self._resident = None
        if self._admission is not None:
            self._admission.cancel()

    def dropped(self, reason: Why) -> None:
        """The shard no longer holds the player."""
        self.simulated.isHandedOver &= reason.code is Reason.TRANSFERRED
        self.detach(reason.text)
        self._leaveServices()
        if reason.code is Reason.TRANSFERRED:
            self.connection.closeIn(PROXY_LEAVES_SECONDS)
        elif self.connection.status:
            refusal = Refusal.DISMISSED if reason.code in _FINAL else Refusal.UNAVAILABLE
            self.connection.refuse(refusal, reason.text)

    def transferState(self, destination: Location | None) -> TransferState:
        isWalking = self._resident and self._resident.room is None and self.current and self._boundFor is None
        handoff = self._handOff(destination) if isWalking else None
        sightings = self._roster.sightings if isWalking and self._roster.surroundings else None
        view = CarriedView.of(self.simulated, sightings.interest, self._roster.shown) if sightings else None
        told = self.agent.told if self.agent else None
        return TransferState(*self.names(), self._heard, handoff, told, view, self.channels.carried())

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
        moves, view = simulated.moves, self._replicator.handOff()
        isSpent = self.borders.inSpentPortal
        return Handoff(player.team, player.mobile, moves.tick, state, view, moves.overdue, isSpent)

    def jump(self, to: Location) -> None:
        if self._resident and self._resident.room is None and self.current:
            self.simulated.teleport(to.x, to.y, to.z)
            self.borders.inSpentPortal = True
        else:
            self._moveHere(None, to)

    def ticked(self) -> None:
        player, resident = self._player, self._resident
        assert resident
        if self._game.teams and player.team != self._savedTeam:
            # Left to the autosave, a crash soon after would bring the player back as a spectator.
            self._savedTeam = player.team
            self._link.autosaver.save(resident)
        if self.mustWait:
            self.borders.notePortalLeft()
            return
        self.borders.check(resident)
        if self._link.homecomings.isNeeded and self._link.mayTransfer(resident):
            self._followThings(resident)

    def _followThings(self, resident: Resident) -> None:
        player, link = self._player, self._link
        isWatching = player.state is None and player.viewpoint is not None
        anchor = self._anchors().get(player.id) if isWatching else None
        at = Location(self._worldName, *anchor) if anchor else link.locate(resident)
        if link.homecomings.claim(resident, at):
            self._isHomeward = True
            link.transferHome(resident, at)

    def freeze(self, destination: Location) -> None:
        self._heard = self._broadcasts.heardByNow(self._heard)
        self.channels.pause()
        if self.current:
            self._roster.freeze(self._player)
            self._become(FROZEN)
            self.simulated.isHandedOver = self._isInSight(destination)
            isMenu = self._resident and self._resident.room == MENU and self._link.draining
            name = self._boundFor or destination.world
            self._wasChangingWorld = not isMenu and name != self._player.world.name
            if self._wasChangingWorld:
                self._replicator.worldChanging(name)
            self._guard(self.protocol.transferStarted)
            self.closing()
        self.connection.freeze()

    def thaw(self, reason: Why) -> None:
        wasForRoom, self._boundFor = self._boundFor is not None, None
        wasHomeward, self._isHomeward = self._isHomeward, False
        self.channels.resume()
        if wasHomeward and self._resident:
            self._link.endBackoff(self._resident)  # Borders and portals stay open.
        if self.current:
            self._roster.thaw(self._player)
            self._become(PLAYING if self.connection.resume.entered else JOINING)
            self.simulated.isHandedOver = False
            isNews = not wasHomeward and (
                self._player.world is not self._table.world.world or self._guard(self.borders.close)
            )
            self._replicator.transferRejected(reason.code if isNews or self._wasChangingWorld else None)
            self._broadcasts.catchUp(self._player, self._heard)
            if isNews:
                self._player.tell(reason.text)
            self._guard(self.protocol.transferRejected, reason.code.value)
        else:
            self._notTransferred(reason, wasForRoom)
        if self.connection.status and not (self._resident and self._resident.frozen):
            self.connection.thaw()

    def _isInSight(self, destination: Location) -> bool:
        """Whether one who sees the player now may see them there."""
        radius, anchor = self._game.viewRadius, self._anchors().get(self._player.id)
        if not (radius and anchor and self._resident) or self._boundFor or self._resident.room:
            return False
        there = destination.x, destination.y, destination.z
        return destination.world == self._worldName and dist(anchor, there) <= 2 * radius

    def _anchors(self) -> dict[int, Point]:
        return self._roster.sightings.interest.anchors if self._roster.sightings else {}

    def _admitted(self, resident: Resident, attach: Attach) -> None:
        self._resident, held = resident, resident.avatar
        self.connection.admitted()
        if held:
            resident.avatar = self
            self.takeOver(held)
        elif attach.resume.level not in ("", self._table.world.levelFile.name):
            self.disconnect(ONE_LEVEL_ONLY)
        else:
            self._arrive(resident)
        if not resident.frozen:
            self.connection.releaseHeld()

    def _notAdmitted(self, failure: Failure) -> None:
        if failure.check(TicketRefused):
            self.connection.channel.close("the ticket was refused")
        else:
            self._log.failure("Error while admitting a player", failure)
            self.disconnect(GAME_ERROR)

    def _arrive(self, resident: Resident) -> None:
        code, spawn = resident.room, self._link.config.spawn
        if code and code != MENU and not self._table.reserved(code, resident.player):
            self._logInAgain(Why.of(Reason.TARGET_REJECT))  # The room has closed meanwhile.
            return
        places = self._placesOf(resident.data, resident.location)
        if self._placesNewPlayers and resident.byLogin and spawn.world == self._worldName:
            places += (spawn,)
        # Another kind of shard may have sent the player, with no state.
        carried = msgspec.convert(resident.state, TransferState) if resident.state else None
        names = Names(carried.name, carried.shownName) if carried else Names(resident.name, resident.name)
        handoff, told = (carried.handoff, carried.told) if carried else (None, None)
        who = Identity(resident.player, names.given, resident.guest)
        if not self.loadInto(code, who, names, resident.data, places, told):
            return
        resident.avatar, self._heard = self, carried.heard if carried else self._heard
        self.borders.inSpentPortal = handoff.inSpentPortal if handoff else not resident.byLogin
        if carried and carried.sight:
            carried.sight.restore(self.simulated)
        if carried and carried.channels:
            self.channels.restore(carried.channels)
            self.channels.resume()
        # The state in a handoff has not been through `migrate`.
        isSame = handoff and not self.simulated.saved.wasMigrated
        if handoff and isSame and self._replicator.canResume(handoff.replicator, handoff.team):
            state = self._schema.state.decode(bytes.fromhex(handoff.state))
            self.simulated.resume(handoff.team, handoff.tick, state, handoff.overdue)
            self._player.mobile = handoff.mobile
            self.attach(handoff.replicator)
        else:
            self.attach()
        if self._player in self._roster.entered:
            if carried:
                self._broadcasts.catchUp(self._player, self._heard)
            self._flush([self.simulated])  # The tick that fell during the switch reached nobody.
        if self._neighbours:
            self._neighbours.playerArrived(self._player.id, resident.source)

    def _notTransferred(self, reason: Why, wasForRoom: bool) -> None:
        """For a player who has left a room, and so is in no world."""
        if wasForRoom or self.connection.resume.flags & v3.FROM_MENU:
            self._goBack()
        else:
            self._logInAgain(reason)

    def _logInAgain(self, reason: Why) -> None:
        """Leave it to the proxy, which keeps asking Zeus for a shard, up to its own deadline."""
        self.connection.refuse(Refusal.UNAVAILABLE, reason.text)

    def _enter(self) -> None:
        super()._enter()
        if self._resident and self.simulated.hooks.isSaved:
            self._resident.data = self.simulated.data

    # RoomSession

    def handOver(self) -> tuple[Identity, Names, float]:
        self._resident = self._admission = None
        return super().handOver()

    def _loaded(self, code: str | None) -> None:
        assert self._resident
        self._resident.room, saved, teams = code, self.simulated.saved, self._game.teams
        self._savedTeam = teams.index(saved.team) if saved.team in teams else None
        self.borders = BorderWatch(self._link, self.simulated, self.connection.resume, self._anchors())
        self.borders.inSpentPortal = True

    def _placesOf(self, data: JsonObject, saved: Location | None) -> tuple[Location | None, ...]:
        return (saved if self._placesNewPlayers or data.get(PLAYER_KEY, {}).get("state") else None,)

    def _saveNow(self) -> bool:
        return self._link.autosaver.save(self._resident)

    def _lastSave(self) -> SaveData:
        assert self._resident
        return self._resident.lastSave

    def _mayTransfer(self) -> bool:
        return bool(self._resident and self._link.mayTransfer(self._resident))

    def _transferToRoom(self, code: str, kind: str) -> None:
        assert self._resident
        self._boundFor = kind
        self._link.transferToRoom(self._resident, code)

    def _goToWorld(self, to: Location | None) -> None:
        assert self._resident
        link, place = self._link, to or self._resident.location
        if link.region.contains(place) and not link.draining:
            self._moveHere(None, to)
        elif link.transfer(self._resident, place):
            pass
        elif self.current:
            self._player.tell(Reason.TARGET_DOWN.text)
        else:
            self._notTransferred(Why.of(Reason.TARGET_DOWN), False)

    def _saveLast(self, reason: str) -> None:
        if self._resident and self.connection.status:
            self._saveNow()
        elif self._resident:
            self._link.release(self._resident)
