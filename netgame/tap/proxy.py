"""twistd ex0proxy"""

from netgame.proxy.factory import Ex0ProxyFactory, GameProxyProtocol
from netgame.proxy.protocol import Ex0ProxyProtocol
from netgame.run.loading import loadCluster
from netgame.run.process import collectOften, globalReactor, oneLineErrors
from netgame.run.service import ListeningService, statusAddress
from netgame.status.server import ServerStatus
from netgame.tap.common import PluginOptions
from netgame.util.errors import SetupError
from netgame.util.user import userOf


class Options(PluginOptions):
    optParameters = [
        ["config", None, "cluster.yaml", "The cluster's file."],
        ["name", None, None, "Which proxy to be, if there are several."],
        ["tunnel", None, None, "An endpoint for the tunnel, in place of the file's."],
        ["websocket", None, None, "An endpoint for WebSocket, in place of the file's."],
        ["status", None, None, "HOST:PORT for metrics and health, in place of the file's."],
    ]


def makeService(options: Options) -> ListeningService:
    collectOften(globalReactor())
    with oneLineErrors():
        config, game, _ = loadCluster(options["config"])
        if options["name"] is None and len(config.proxies) != 1:
            raise SetupError(
                f"--name: say which proxy of {config.source} to be ({', '.join(config.proxies)})"
            )
        own = config.proxy(options["name"] or next(iter(config.proxies)))
        protocol, link = options.protocols(Ex0ProxyProtocol, GameProxyProtocol, folder=config.folder)
        proxy = Ex0ProxyFactory(
            globalReactor(), game, config, own.name, linkProtocol=link or GameProxyProtocol
        )
        proxy.protocol = protocol or Ex0ProxyProtocol
        service = ListeningService(f"Proxy {own.name}", proxy, [proxy])
        tunnel, webSocket = options["tunnel"] or own.tunnel, options["websocket"] or own.websocket
        place = f"{config.source}: proxies.{own.name}"
        service.listen(own.listen, place, tunnel, webSocket, own.trust)
        status = ServerStatus("proxy", own.name, proxy.connections, proxy.traffic, link=proxy.link)
        where = statusAddress(options["status"], own.status, place)
        service.serveStatus(status, *where, config.folder, userOf(options))
        return service
