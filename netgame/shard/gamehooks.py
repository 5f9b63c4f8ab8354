"""A shard's answers to what its link asks of the game: whom it takes and keeps, edits, and its health."""

from typing import Protocol

from msgspec import Raw
from twisted.internet.defer import Deferred, succeed

from netgame.cluster.link.shard.hooks import GameHooks
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.messages import MAX_TEXT_BYTES, Peer, ReleasePlayer
from netgame.cluster.reasons import Reason, Why
from netgame.cluster.region import Portal
from netgame.cluster.reports import NOT_NOW
from netgame.lobby.codes import MENU
from netgame.lobby.messages import Body
from netgame.protocol.v1 import Refusal
from netgame.server.rooms.table import RoomTable
from netgame.services.messages import ServiceBody
from netgame.services.records import THING, WORLD, splitKey
from netgame.shard.borders import boundsOf
from netgame.shard.broadcasts import ClusterMessages
from netgame.shard.edits import editPlayer, editThing, editWorld
from netgame.shard.homecomings import Homecomings
from netgame.shard.neighbours.exchange import NeighbourExchange
from netgame.shard.territory import Territory
from netgame.shard.things import ShardThings
from netgame.simulation.saves import readPlayer
from netgame.util.box import Box
from netgame.util.gamejson import JsonObject
from netgame.util.location import Location
from netgame.util.text import printable

_QUITS = (Reason.REPLACED, Reason.KICKED, Reason.BANNED)


class _Server(Protocol):
    """A ShardServerFactory."""

    rooms: RoomTable
    broadcasts: ClusterMessages
    neighbours: NeighbourExchange | None


class _Link(Protocol):
    """A GameShardProtocol, which is given its server after it has made this."""

    residents: dict[str, Resident]
    portals: tuple[Portal, ...]
    region: Box
    worldLoaded: bool
    things: ShardThings
    territory: Territory
    homecomings: Homecomings

    @property
    def server(self) -> _Server: ...


class ShardGameHooks(GameHooks):
    """The GameHooks of a netgame server. Its GameShardProtocol owns it."""

    def __init__(self, link: _Link) -> None:
        self._link = link
        #: Of those whose seats are held and who have logged in again: the one ticket of each.
        self._tickets: dict[Resident, str] = {}

    @property
    def _rooms(self) -> RoomTable:
        return self._link.server.rooms

    def rejoining(self, ticket: str) -> Resident | None:
        resident = next((each for each, own in self._tickets.items() if own == ticket), None)
        return resident if resident and self._tickets.pop(resident) and self._isHeld(resident) else None

    def canServe(self, resident: Resident) -> bool:
        return not self._rooms.objectionTo(resident.client)

    def hasPlace(self, resident: Resident, hasFreeSlot: bool) -> bool:
        """The limit on rooms bounds those who have a seat."""
        if resident.room is None:
            return hasFreeSlot and not self.problem()
        if resident.room == MENU:
            return hasFreeSlot and self._rooms.schema.game.menu
        return not self._rooms.isStopping and self._rooms.reserved(resident.room, resident.player) is not None

    def problem(self) -> str | None:
        running, given = self._rooms.world.name, self._link.region.world
        if running != given:
            return f"it runs the world {running!r}, and Zeus gives it {given!r}; restart it with Zeus's file"
        return None

    def canLoad(self, resident: Resident) -> bool:
        game = self._rooms.schema.game
        return readPlayer(game.teams, resident.data, None).version <= game.saveVersion

    def canStand(self, to: Location) -> bool:
        world = self._rooms.world.world
        # Another world's walls are not known here. Its shard spawns a player who would arrive in one.
        return to.world != world.name or world.game.canStand(world.level, to.x, to.y, to.z)

    def keeps(self, resident: Resident, release: ReleasePlayer) -> bool:
        session, rejoin = resident.avatar, release.rejoin
        self._tickets = {e: own for e, own in self._tickets.items() if e is not resident and self._isHeld(e)}
        if session is None:
            return False
        mayHold = not self._rooms.objectionTo(rejoin.client) if rejoin else release.mayHold
        if (
            mayHold
            and session.hold(Refusal.UNAVAILABLE, Why.of(release.reason).text)
            and self._isHeld(resident)
        ):
            if rejoin:
                resident.client, self._tickets[resident] = rejoin.client, rejoin.ticket
            return True
        if session.connection.endsByPlayer or release.reason in _QUITS:
            session.quit()
        return False

    def configured(self, peers: tuple[Peer, ...]) -> None:
        simulation, region = self._rooms.world, self._link.region
        world, entrances = simulation.world, [each.entrance for each in self._link.portals]
        world.portals = [boundsOf(each, 0) for each in entrances if each.world == world.name]
        self._link.territory.configured(region, peers)
        if neighbours := self._link.server.neighbours:
            neighbours.configure(peers)
        self._link.things.configured(peers)
        self._link.homecomings.configured()
        if world.region not in (None, region) and not self.problem():
            world.region = region
            if simulation.saved.isStarted:
                simulation.run("regionChanged", simulation.game.regionChanged)

    def linked(self) -> None:
        self._rooms.linkMade()
        self._rooms.services.linkMade()

    def linkLost(self) -> None:
        self._rooms.services.linkLost()

    def serviceMessageReceived(self, message: ServiceBody) -> None:
        self._rooms.services.received(message)

    def edit(self, key: str, before: Raw, after: Raw) -> Deferred[str | None]:
        (kind, name), resident = splitKey(key), self._link.residents.get(key)
        if kind == THING:
            return editThing(self._link.things, int(name), before, after)
        if kind == WORLD and self._link.worldLoaded:
            return editWorld(self._rooms.world, before, after)
        ready = resident and resident.avatar and resident.avatar.readyIn()
        return editPlayer(ready[0], ready[1], before, after) if ready else succeed(NOT_NOW)

    def linkCount(self) -> int | None:
        neighbours = self._link.server.neighbours
        return sum(each.isUp for each in neighbours.mesh.neighbours.values()) if neighbours else None

    def crossingCount(self) -> int:
        neighbours = self._link.server.neighbours
        return neighbours.crossingCount() if neighbours else 0

    def unlinked(self) -> dict[str, str]:
        neighbours = self._link.server.neighbours
        reasons = neighbours.unlinked() if neighbours else {}
        return {name: printable(why, MAX_TEXT_BYTES) for name, why in reasons.items()}

    def unloaded(self) -> dict[str, int]:
        return self._rooms.world.saved.unloaded()

    def lobbyMessageReceived(self, message: Body) -> None:
        self._rooms.received(message)

    def broadcastReceived(self, number: int, payload: JsonObject) -> None:
        self._link.server.broadcasts.received(number, payload)

    def _isHeld(self, resident: Resident) -> bool:
        return self._link.residents.get(resident.player) is resident and resident.avatar.isHeld
