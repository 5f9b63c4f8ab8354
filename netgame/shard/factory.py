"""A game server that holds one region of a cluster."""

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IStreamClientEndpoint

from netgame.cluster.config import Config
from netgame.cluster.link.shard.protocol import ShardFactory
from netgame.frontend.connection import ConnectionTable
from netgame.game.level import LevelFile
from netgame.game.protocol import ServerFactory
from netgame.game.rules import Game
from netgame.game.schema import schemaOf
from netgame.server.session import PLAYING
from netgame.shard.broadcasts import ClusterMessages
from netgame.shard.connection import ProxiedConnection
from netgame.shard.host import ShardHost
from netgame.shard.link import GameShardProtocol
from netgame.shard.session import ShardSession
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
        self.connections.handshakes.key = lambda: keyOfSeed(links.welcome.keySeed)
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
