"""twistd ex0server"""

import os
import re

from twisted.logger import Logger

from netgame.cluster.config import DEFAULT_GAME, MAX_ROOMS
from netgame.game.protocol import GameServerProtocol
from netgame.lobby.directory import DEFAULT_MAX_ROOMS
from netgame.run.embedded import hideClusterLog
from netgame.run.loading import loadCluster, loadGame, subclassOf
from netgame.run.loneserver import LoneServer
from netgame.run.process import globalReactor, oneLineErrors, stopWithError, tuneCollector
from netgame.run.service import ListeningService, statusAddress
from netgame.shard.factory import ShardServerFactory
from netgame.shard.link import GameShardProtocol
from netgame.simulation.roster import MAX_PLAYERS
from netgame.status.server import ServerStatus
from netgame.tap.common import PluginOptions, between
from netgame.util.errors import SetupError
from netgame.util.reactor import Reactor

#: The options that only a lone server takes.
_ALONE: list[list[object]] = [
    ["port", None, None, "The TCP and UDP port. [default: 25045]", between(0, 65535)],
    ["interface", None, None, "The address to listen on; :: for all. [default: 127.0.0.1]"],
    ["level", None, None, "A level's file, or the name of a bundled one."],
    ["world", None, None, "The world's name, for Player.sendTo. [default: world]"],
    ["max-players", None, None, "Slots. [default: 16; with rooms, 2000]", between(1, MAX_PLAYERS)],
    ["max-rooms", None, None, f"The most at once. [default: {DEFAULT_MAX_ROOMS}]", between(1, MAX_ROOMS)],
    ["game", None, None, "The game, as module:Class. [default: eX0]"],
    ["store", None, None, "A SQLite file for players' and the world's data."],
    ["password", None, None, "What players must give. [default: $NETGAME_PASSWORD]"],
    ["tunnel", None, None, "An endpoint for the tunnel, such as tcp:25046."],
    ["websocket", None, None, "An endpoint for WebSocket, such as tcp:25047."],
    ["trusted-proxies", None, None, "Reverse proxies' addresses or networks, with commas between."],
    ["allowed-origins", None, None, "Web sites whose pages may connect, with commas between."],
    ["public-names", None, None, "The HOST[:PORT] of each wss:// URL that leads here, with commas between."],
    ["certificate", None, None, "A PEM file with a certificate for the server's name, and its chain."],
    ["key", None, None, "A PEM file with the server's key. [default: one that it makes and keeps]"],
]

log = Logger("netgame")


class Options(PluginOptions):
    """Runs a lone server or a shard."""

    optParameters = [
        *_ALONE,
        ["config", None, None, "Be a shard of this cluster.yaml, which gives the game, port and so on."],
        ["name", None, None, "Which shard to be."],
        ["status", None, None, "HOST:PORT for metrics and health; for a shard, in place of the file's."],
    ]


@oneLineErrors()
def makeService(options: Options) -> ListeningService:
    reactor = globalReactor()
    tuneCollector()
    given = [str(name) for name, *_ in _ALONE if options[str(name)] is not None]
    if not (options["config"] or options["name"]):
        return _alone(reactor, options, given)
    if given:
        raise SetupError(f"--{given[0]}: a shard takes its settings from the cluster's file; leave it out")
    return _shard(reactor, options)


def _alone(reactor: Reactor, options: Options, given: list[str]) -> LoneServer:
    keywords = {re.sub("-(.)", lambda dash: dash[1].upper(), name): options[name] for name in given}
    keywords.setdefault("password", os.environ.get("NETGAME_PASSWORD") or None)
    keywords["protocol"] = subclassOf(GameServerProtocol, options.protocols(GameServerProtocol))
    game = loadGame(keywords.pop("game", None) or DEFAULT_GAME)
    service = LoneServer(reactor, game, status=options["status"], user=options.user(), **keywords)
    service.failed.addCallback(_exit)
    hideClusterLog()
    return service


def _exit(error: SetupError) -> None:
    log.critical("{problem}", problem=str(error))
    stopWithError()


def _shard(reactor: Reactor, options: Options) -> ListeningService:
    config, game, levels = loadCluster(options["config"] or "cluster.yaml")
    if options["name"] is None:
        raise SetupError(f"--name: say which shard of {config.source} to be ({', '.join(config.shards)})")
    own = config.shard(options["name"])
    named = options.protocols(GameServerProtocol, GameShardProtocol, folder=config.folder)
    level, link = levels.get(own.region.world), subclassOf(GameShardProtocol, named) or GameShardProtocol
    server = ShardServerFactory(reactor, game, config, own.name, level=level, linkProtocol=link)
    server.protocol = subclassOf(GameServerProtocol, named)
    service = ListeningService(f"Shard {own.name}", server, [server])
    place = f"{config.source}: shards.{own.name}"
    service.listen(own.listen, place)
    status = ServerStatus("shard", own.name, server.connections, server.traffic, server.rooms, server.link)
    where = statusAddress(options["status"], own.status, place)
    service.serveStatus(status, *where, config.folder, options.user())
    return service
