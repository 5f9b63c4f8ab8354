"""A game server that holds one region, and hands on whoever walks out of it."""

from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IStreamClientEndpoint

from netgame.address import Reactor
from netgame.game.identity import Identity
from netgame.game.level import LevelFile
from netgame.game.records import Message
from netgame.game.rules import Game
from netgame.game.server.factory import GameServerFactory
from netgame.game.server.frame import Frame
from netgame.game.server.protocol import SAVED_KEY, GameServerProtocol
from netgame.location import Location
from netgame.shard.door import TicketDoor
from netgame.shard.link import GameShardProtocol
from netgame.transport.channel import Channel
from netgame.wire.original import Refusal
from netgame.zeus import Config, Reason, Resident, ShardFactory, portalExit

SHUT = "That way leads to another world, which this client cannot load."


class ShardServerFactory(GameServerFactory):
    """`secret` and `endpoint` are the link's, as for ShardFactory."""

    #: Whether a new player starts at the configuration's `spawn`, or where `Game.spawn` puts them.
    placesNewPlayers = True

    def __init__(
        self,
        reactor: Reactor,
        game: type[Game[Any, Any]],
        config: Config,
        name: str,
        secret: str | None = None,
        *,
        level: LevelFile | None = None,
        endpoint: IStreamClientEndpoint | None = None,
        linkProtocol: type[GameShardProtocol] = GameShardProtocol,
    ) -> None:
        world = config.shard(name).region.world
        level = level or LevelFile.load(game, config.worlds[world].level, config.folder)
        super().__init__(reactor, game, level, config.maxPlayers, worldName=world)
        self.linkFactory = ShardFactory(
            reactor, config, name, secret, endpoint=endpoint, protocol=linkProtocol
        )
        assert isinstance(self.linkFactory.link, GameShardProtocol)
        self.link = self.linkFactory.link
        self.link.server = self

    def now(self) -> float:
        return self.link.clock.now()

    def start(self) -> None:
        """The world starts once Zeus has sent its saved data."""
        self.linkFactory.start()

    def stop(self) -> Deferred[Any]:
        self.stage.stop()
        stopped = self.linkFactory.stop()
        return stopped.addCallback(lambda _: GameServerFactory.stop(self))

    def openDoor(self, connection: GameServerProtocol, channel: Channel) -> TicketDoor:
        return TicketDoor(self, connection, channel)

    def arrive(self, connection: GameServerProtocol, resident: Resident) -> None:
        door, carried = _doorOf(connection), resident.state
        if door.ledger.level not in ("", self.stage.levelFile.name):
            door.refuse(Refusal.DISMISSED, SHUT)
            return
        isPlaced = self.placesNewPlayers or resident.data.get(SAVED_KEY, {}).get("state")
        identity = Identity(resident.player, resident.name, resident.guest)
        connection.seat(self.freeId(0), identity, resident.data, resident.location if isPlaced else None)
        carriesOn = carried and connection.view.canCarryOn(carried["view"], carried["team"])
        if carriesOn:
            state = self.schema.state.decode(bytes.fromhex(carried["state"]))
            connection.body.carryOn(carried["team"], carried["tick"], state)
            connection.player.mobile = carried["mobile"]
        door.savedTeam = resident.data.get(SAVED_KEY, {}).get("team")
        door.inSpentPortal = not (resident.byLogin or carried)
        connection.begin(carried["view"] if carriesOn else None)
        if connection.entered:
            # The tick that fell during the switch reached nobody.
            connection.view.update(Frame(self.stage, None))

    def departed(self, connection: GameServerProtocol, reason: str) -> None:
        resident = _doorOf(connection).resident
        assert resident is not None
        self.link.release(resident)

    def ticked(self) -> None:
        link, margin = self.link, self.schema.game.borderMargin
        for resident in list(link.residents.values()):
            connection: GameServerProtocol = resident.avatar
            door = _doorOf(connection)
            if resident.frozen or not connection.entered:
                continue
            if self.schema.game.teams and connection.player.team != door.savedTeam:
                # Left to the autosave, a crash soon after would bring the player back as a spectator.
                door.savedTeam = connection.player.team
                link.save(resident)
            if door.destination is not None:
                self._sendOn(door, resident, door.destination)
            elif connection.player.state is not None:
                here = link.locate(resident)
                exit = portalExit(link.portals, here)
                if exit is None:
                    door.inSpentPortal = False
                elif not door.inSpentPortal and self._mayEnter(connection, exit):
                    link.transfer(resident, exit)
                    continue
                else:
                    door.inSpentPortal = True
                if not link.region.contains(here, margin):
                    link.transfer(resident, here if exit else None)

    def holds(self, x: float, y: float, z: float) -> bool:
        point = Location(self.world.name, x, y, z)
        return self.link.region.contains(point) and portalExit(self.link.portals, point) is None

    def send(self, connection: GameServerProtocol, location: Location) -> None:
        """The transfer starts after the tick, so the game may go on changing the player until then."""
        if self._mayEnter(connection, location):
            _doorOf(connection).destination = location

    def broadcast(self, message: Message) -> None:
        packet = self.schema.packMessage(message).hex()
        payload = {"schema": self.schema.fingerprint.hex(), "packet": packet, "reliable": message.RELIABLE}
        if not self.link.broadcast(payload):
            self.world.send(message)

    def save(self, connections: list[GameServerProtocol], world: bool) -> Deferred[Any]:
        return self.link.save(
            *[door.resident for door in map(_doorOf, connections) if door.resident], world=world
        )

    def _sendOn(self, door: TicketDoor, resident: Resident, to: Location) -> None:
        door.destination = None
        if self.link.transfer(resident, to):
            return
        if self.link.online:
            door.destination = to  # Backing off, for a few seconds at most.
        else:
            door.protocol.tell(Reason.TARGET_DOWN.text)

    def _mayEnter(self, connection: GameServerProtocol, destination: Location) -> bool:
        shut = connection.player.isGuest and destination.world != self.world.name
        if shut:
            connection.tell(SHUT)
        return not shut


def _doorOf(connection: GameServerProtocol) -> TicketDoor:
    assert isinstance(connection.door, TicketDoor)
    return connection.door
