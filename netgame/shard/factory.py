"""A game server that holds one region of a cluster, or rooms, or both."""

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IStreamClientEndpoint

from netgame.cluster.config import Config
from netgame.cluster.link.shard.protocol import ShardFactory
from netgame.frontend.table import ConnectionTable
from netgame.game.level import LevelFile
from netgame.game.protocol import ServerFactory
from netgame.game.rules import Game
from netgame.game.schema import schemaOf
from netgame.server.rooms.table import RoomTable
from netgame.server.services.access import ServerServices
from netgame.server.session import PLAYING
from netgame.services.records import worldKey
from netgame.shard.borders import boundsOf
from netgame.shard.broadcasts import ClusterMessages
from netgame.shard.confinement import Confinement
from netgame.shard.connection import ProxiedConnection
from netgame.shard.host import ShardHost
from netgame.shard.link import GameShardProtocol
from netgame.shard.neighbours.exchange import NeighbourExchange, needsNeighbours
from netgame.shard.session import ShardSession
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.roster import checkMaxPlayers
from netgame.simulation.world import Simulation
from netgame.transport.serverkey import keyOfSeed
from netgame.undo.transaction import hookEnded
from netgame.util.errors import SetupError
from netgame.util.reactor import Reactor, useSteadyClock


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
        checkRooms(config, game)
        if level is None:
            world = config.worlds.get(region.world)
            level = LevelFile.load(game, world.level, config.folder) if world else LevelFile()
        bounded = [axis for axis in "xyz" if region.world and getattr(region, axis) != (None, None)]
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
        self.connections.handshakes.key = lambda: keyOfSeed(links.welcome.keySeed)
        self.traffic, host = self.connections.traffic, ShardHost(self.link, schema, self.link.things)
        self.simulation = Simulation(reactor, now, self.connections.log, host, schema, region.world, level)
        self.simulation.ticked, self.link.server = self._checkBorders, self
        host.services = ServerServices(
            self.simulation, worldKey(name), self.link, lambda: self.link.worldLoaded, self.link.sessionOf
        )
        self._bots: dict[PlayerSimulation, Confinement] = {}
        #: None if the game has nothing to pass straight to other shards.
        self.neighbours: NeighbourExchange | None = None
        if region.world and needsNeighbours(game):
            self.neighbours = NeighbourExchange(self.simulation, self.link, self.link.territory, self.traffic)
        self.simulation.startsOnDemand = not region.world or (
            game.menu and bool(game.rooms) and not self.neighbours
        )
        self.world, self.rooms = self.simulation.world, RoomTable(self.simulation, host, self.link)
        self.world.region = region if region.world else None
        if any(kind.SAVED or kind.CROSSES for kind in game.things):
            self.simulation.shardAhead = self.link.territory.shardAhead
        self.link.things.serve(self.simulation)
        self.broadcasts, host.sendToAll = ClusterMessages(self.rooms), self.rooms.sendToAll

    def start(self) -> None:
        """The world starts once Zeus has sent its saved data."""
        self.linkFactory.start()

    def stop(self) -> Deferred[None]:
        self.rooms.stop()
        stopped = hookEnded().addCallback(lambda _: self.rooms.endRooms())
        stopped = stopped.addCallback(lambda _: self.linkFactory.stop())
        return stopped.addCallback(lambda _: self._closeAll())

    def buildConnection(self) -> ProxiedConnection:
        protocol = self.buildProtocol()
        protocol.factory, protocol.game = self, self.world.game
        connection = ProxiedConnection(self.connections, protocol)
        connection.handler = ShardSession(connection, protocol, self)
        return connection

    def _closeAll(self) -> None:
        self.connections.closeAll("the server is stopping")
        if self.neighbours:
            self.neighbours.stop()

    def _checkBorders(self) -> None:
        bots: dict[PlayerSimulation, Confinement] = {}
        for each in list(self.simulation.roster.entered.values()):
            try:
                if each.player.isBot:  # It cannot cross.
                    bots[each] = self._bots.get(each) or Confinement(each)
                    bots[each].hold(boundsOf(self.link.region, self.world.game.borderMargin))
                elif isinstance(session := each.hooks.session, ShardSession) and session.state is PLAYING:
                    session.ticked()
            except Exception:
                each.hooks.failed()
        self._bots = bots


def checkRooms(config: Config, game: type[Game]) -> None:
    """Raises SetupError if the file and the game disagree about rooms."""
    hosts, name = [each.name for each in config.shards.values() if each.rooms], game.__name__
    if game.rooms and not hosts:
        raise SetupError(
            f"{config.source}: shards: {name} has rooms, but no shard hosts any; give one `rooms: 100`"
        )
    if not (config.worlds or game.menu):
        raise SetupError(
            f"{config.source}: worlds: missing, and {name} has no menu to start in; set menu = True"
        )
