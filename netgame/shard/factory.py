"""A game server that holds one region: what Zeus asks of its world, and what its world asks of Zeus."""

from collections.abc import Iterable
from functools import partial, wraps
from typing import cast

from msgspec import json, to_builtins
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IStreamClientEndpoint

from netgame.cluster.config import Config
from netgame.cluster.link.shard.protocol import ShardFactory, ShardProtocol
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.reasons import Why
from netgame.cluster.region import portalExit
from netgame.frontend.connection import ConnectionTable
from netgame.game.level import LevelFile
from netgame.game.protocol import ServerFactory
from netgame.game.records import Message
from netgame.game.rules import Game
from netgame.game.schema import Schema, schemaOf
from netgame.protocol.build import GameBuild
from netgame.server.session import PLAYING
from netgame.shard.broadcasts import ClusterMessages, payloadOf
from netgame.shard.connection import ProxiedConnection
from netgame.shard.session import ShardSession
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.roster import checkMaxPlayers
from netgame.simulation.saves import readPlayer
from netgame.simulation.world import PendingSave, Simulation
from netgame.undo.atomic import Atomic
from netgame.undo.transaction import Transaction, current, hookEnded, onCommit
from netgame.util.errors import SetupError
from netgame.util.gamejson import JsonObject
from netgame.util.hooks import MaybeAsync
from netgame.util.location import Location
from netgame.util.payload import PayloadError, pack
from netgame.util.reactor import Reactor, useSteadyClock

GameResident = Resident[ShardSession]


class GameShardProtocol(ShardProtocol):
    """Subclass it and override `acceptPlayer` to veto arrivals. Its shard's factory owns it."""

    server: "ShardServerFactory"
    _usesIds = True

    @property
    def _simulation(self) -> Simulation:
        return self.server.simulation

    def acceptPlayer(self, resident: GameResident) -> MaybeAsync[bool]:
        source = self.config.shards.get(resident.source or "")
        return not (resident.guest and source and source.region.world != self.region.world)

    def locate(self, resident: GameResident) -> Location:
        simulated = resident.avatar.simulated if resident.avatar else None
        return (simulated.location if simulated and simulated.hooks.isSaved else None) or resident.location

    def movePlayer(self, resident: GameResident, to: Location) -> None:
        resident.avatar.jump(to)

    def savePlayer(self, resident: GameResident) -> tuple[Location, JsonObject]:
        if resident.avatar and (data := resident.avatar.simulated.savedData()) is not None:
            return self.locate(resident), data
        return resident.lastSave.loc or resident.location, json.decode(resident.lastSave.data)

    def freezePlayer(self, resident: GameResident) -> None:
        resident.avatar.freeze(resident.destination or resident.location)

    def unfreezePlayer(self, resident: GameResident, reason: Why) -> None:
        resident.avatar.thaw(reason)

    def playerState(self, resident: GameResident) -> JsonObject:
        return cast(JsonObject, to_builtins(resident.avatar.transferState(resident.destination)))

    def dropPlayer(self, resident: GameResident, reason: Why) -> None:
        if resident.avatar:
            resident.avatar.dropped(reason)

    def loadWorld(self, data: JsonObject) -> None:
        with Transaction():
            self._simulation.start(data)
            self.worldLoaded = True  # Before any save that `start` has made is queued.

    def saveWorld(self) -> JsonObject:
        return self._simulation.savedData()

    def load(self) -> float:
        return self._simulation.loop.load

    # What leaves the shard waits for the running hook.

    def save(self, *residents: GameResident, world: bool = False) -> Deferred[bool]:
        if current.transaction is None:
            return super().save(*residents, world=world)
        for each in residents:
            if self.residents.get(each.player) is not each:
                raise PayloadError(f"{each.name} is not on this shard")
        return self._simulation.save([each.avatar.simulated.player for each in residents], world)

    def release(self, resident: GameResident) -> None:
        onCommit(super().release, resident)

    def transfer(self, resident: GameResident, to: Location | None = None) -> bool:
        if mayTransfer := self._mayTransfer(resident, to):
            onCommit(super().transfer, resident, to)
        return mayTransfer

    def broadcast(self, payload: JsonObject) -> bool:
        onCommit(super().broadcast, json.decode(pack(payload, "payload")))
        return self.online

    def _setUp(self) -> None:
        super()._setUp()
        # The other hooks are ours, and run the game's one at a time.
        for name in ("acceptPlayer", "linkMade", "linkLost"):
            hook = getattr(self, name)
            setattr(self, name, wraps(hook)(partial(Atomic().run, hook)))

    def _broadcastReceived(self, number: int, payload: JsonObject) -> MaybeAsync[None]:
        self.server.broadcasts.received(number, payload)
        return super()._broadcastReceived(number, payload)

    def _idsInUse(self) -> Iterable[int]:
        return (*self._simulation.roster, *self._simulation.world.things)

    def _canServe(self, resident: GameResident) -> bool:
        """An original client describes nothing."""
        own = self._simulation.schema.build
        return not (resident.client and own.objectionTo(GameBuild.fromText(resident.client)))

    def _canLoad(self, resident: GameResident) -> bool:
        game = self._simulation.game
        return readPlayer(game.teams, resident.data, None).version <= game.saveVersion

    def _canStand(self, to: Location) -> bool:
        world = self._simulation.world
        # Another world's walls are not known here. Its shard spawns a player who would arrive in one.
        return to.world != world.name or world.game.canStand(world.level, to.x, to.y, to.z)


class ShardHost:
    """The WorldHost of the ShardServerFactory that owns it: saves through Zeus, and ways to other shards."""

    def __init__(self, link: ShardProtocol, schema: Schema) -> None:
        self._link, self._schema = link, schema

    def save(self, players: list[PlayerSimulation], world: Simulation | None) -> PendingSave:
        return self._link.prepareSave([self._resident(each) for each in players], world is not None)

    def move(self, player: PlayerSimulation, location: Location) -> None:
        self._resident(player).avatar.borders.sendTo(location)

    def broadcast(self, message: Message) -> bool:
        return self._link.broadcast(payloadOf(self._schema, message))

    def newId(self) -> int:
        return self._link.ids.take()

    def holds(self, location: Location) -> bool:
        return self._link.region.contains(location) and portalExit(self._link.portals, location) is None

    def _resident(self, simulated: PlayerSimulation) -> Resident:
        if (resident := self._link.residents.get(simulated.player.uuid)) is None:
            raise PayloadError(f"{simulated.player.name} is not on this shard")
        return resident


class ShardServerFactory(ServerFactory):
    """Whoever runs the shard owns it. `secret` and `endpoint` are the link's, as for ShardFactory."""

    #: Whether a new player starts at the configuration's `spawn`, or where `Game.spawn` puts them.
    placesNewPlayers = True

    def __init__(
        self,
        reactor: Reactor,
        game: type[Game],
        config: Config,
        name: str,
        secret: str | None = None,
        *,
        level: LevelFile | None = None,
        endpoint: IStreamClientEndpoint | None = None,
        linkProtocol: type[GameShardProtocol] = GameShardProtocol,
    ) -> None:
        region, schema = config.shard(name).region, schemaOf(game)
        level = level or LevelFile.load(game, config.worlds[region.world].level, config.folder)
        bounded = [axis for axis in "xyz" if getattr(region, axis) != (None, None)]
        if game.locate is Game.locate and (missing := [a for a in bounded if a not in schema.state.fields]):
            raise SetupError(
                f"{config.source}: shards.{name}.region.{missing[0]}: the game's state has no such field, so"
                " nobody would cross; rename the field, or write Game.locate and Game.place"
            )
        useSteadyClock(reactor)
        self.reactor, self.maxPlayers = reactor, checkMaxPlayers(config.maxPlayers)
        links = ShardFactory(reactor, config, name, secret, endpoint=endpoint, protocol=linkProtocol)
        assert isinstance(links.link, GameShardProtocol)
        self.linkFactory, self.link, now = links, links.link, links.link.clock.now
        self.connections = ConnectionTable(reactor, now)
        self.traffic, host = self.connections.traffic, ShardHost(self.link, schema)
        self.simulation = Simulation(reactor, now, self.connections.log, host, schema, region.world, level)
        self.simulation.ticked, self.link.server = self._checkBorders, self
        self.world, self.broadcasts = self.simulation.world, ClusterMessages(self.simulation)

    def start(self) -> None:
        """The world starts once Zeus has sent its saved data."""
        self.linkFactory.start()

    def stop(self) -> Deferred[None]:
        self.simulation.stop()
        stopped = hookEnded().addCallback(lambda _: self.linkFactory.stop())
        return stopped.addCallback(lambda _: self.connections.closeAll("the server is stopping"))

    def buildConnection(self) -> ProxiedConnection:
        protocol = self.buildProtocol()
        protocol.factory, protocol.game = self, self.world.game
        connection = ProxiedConnection(self.connections, protocol)
        connection.handler = ShardSession(connection, protocol, self)
        return connection

    def _checkBorders(self) -> None:
        for resident in list(self.link.residents.values()):
            session: ShardSession = resident.avatar
            try:
                if session.state is PLAYING:
                    session.ticked(resident)
            except Exception:
                session.simulated.hooks.failed()
