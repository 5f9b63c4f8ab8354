"""twistd zeus"""

from pathlib import Path

from netgame.cluster.config import Config, ServerConfig
from netgame.cluster.secrets import ensureSecrets
from netgame.cluster.tls import ensureCertificate
from netgame.game.schema import schemaOf
from netgame.run.loading import loadCluster, subclassOf
from netgame.run.process import globalReactor, oneLineErrors
from netgame.run.service import statusAddress
from netgame.run.zeus import ZeusService, outlines
from netgame.status.site import StatusSite
from netgame.status.zeus import ZeusStatus
from netgame.tap.common import PluginOptions
from netgame.util.errors import SetupError
from netgame.util.user import actingAs
from netgame.zeus.factory import ZeusFactory
from netgame.zeus.protocol import ZeusProtocol
from netgame.zeus.stores import openStore

DEFAULT_CONFIG = "cluster.yaml"

STARTER = """\
# A netgame cluster. Every process reads this file; paths are relative to it.
# Run `netgame up` in this folder, or start each of these there, in any order:
#
#   twistd -n zeus
#   twistd -n ex0server --name alice
#   twistd -n ex0server --name bob
#   twistd -n ex0proxy --name gate

# game: netgame.ex0:Ex0    # or your own, as module:Class
# max_players: 16          # on each shard

zeus:
  address: 127.0.0.1:25040
  # status: 127.0.0.1:25080    # a live map, for a browser
  store: zeus.db           # or postgresql://user:password@host/database

worlds:
  overworld: {level: arena}    # a bundled level, or a file

spawn: {world: overworld, x: -100, y: 0}

# A range includes its lower bound and not its upper; null is no bound.
shards:
  alice: {address: "127.0.0.1:25101", region: {world: overworld, x: [null, 0]}}
  bob: {address: "127.0.0.1:25102", region: {world: overworld, x: [0, null]}}

# Players connect here.
proxies:
  gate: {address: "127.0.0.1:25045"}
"""


class Options(PluginOptions):
    """Runs Zeus."""

    optParameters = [
        ["config", None, None, f"The cluster's file. By default {DEFAULT_CONFIG}, written if it is absent."],
        ["address", None, None, "Which of the addresses in zeus.address to be, if there are several."],
        ["status", None, None, "HOST:PORT for the status page, in place of the file's."],
    ]


@oneLineErrors()
def makeService(options: Options) -> ZeusService:
    user = options.user()
    with actingAs(user):
        path = Path(options["config"]) if options["config"] else _defaultConfig()
    config, game, levels = loadCluster(path)
    server = _chooseServer(config, options["address"])
    protocol = subclassOf(ZeusProtocol, options.protocols(ZeusProtocol, folder=config.folder))
    reactor = globalReactor()
    with actingAs(user):
        store = openStore(reactor, config.zeus.store)
        factory = ZeusFactory(reactor, config, store, ensureSecrets(config))
        if config.zeus.usesTls(server):
            ensureCertificate(config)
    factory.protocol, factory.matchmakerFor = protocol or ZeusProtocol, schemaOf(game).rooms.matchmakerFor
    status = ZeusStatus(factory, outlines(game, levels))
    service = ZeusService(factory, server, path, status)
    address, place = statusAddress(options["status"], server.status, f"{config.source}: zeus")
    service.site = address and StatusSite(reactor, status.pages(), address, config.folder, place, user)
    return service


def _defaultConfig() -> Path:
    path = Path(DEFAULT_CONFIG)
    if path.exists():
        return path
    try:
        path.write_text(STARTER, "utf-8")
    except OSError as error:
        raise SetupError(f"{path}: cannot write a starter: {error.strerror}; use another folder") from None
    commands = [line[1:] for line in STARTER.splitlines() if "--name" in line]
    print(f"Wrote a starter {path}. Start the rest of the cluster with:", *commands, sep="\n", flush=True)
    return path


def _chooseServer(config: Config, address: str | None) -> ServerConfig:
    servers = {str(server.address): server for server in config.zeus.servers}
    if address is None and len(servers) == 1:
        return config.zeus.servers[0]
    if address not in servers:
        raise SetupError(f"{config.source}: zeus.address: choose one with --address: {', '.join(servers)}")
    return servers[address]
