"""twistd ex0client"""

import os
from pathlib import Path
from typing import Any

from twisted.application.service import Service
from twisted.logger import Logger

from netgame.client.factory import GameClientFactory
from netgame.client.protocol import GameClientProtocol
from netgame.cluster.config import DEFAULT_GAME
from netgame.ex0 import Ex0, Ex0Bot
from netgame.game import events
from netgame.tap.common import PluginOptions, between, globalReactor, loadGame, oneLineErrors
from netgame.transport.dial import Dialer

log = Logger("netgame")


class Options(PluginOptions):
    optParameters = [
        [
            "server",
            None,
            "127.0.0.1:25045",
            "HOST:PORT, ws://..., wss://..., tunnel:ENDPOINT or websocket:ENDPOINT.",
        ],
        ["name", None, "Player", "The player's name."],
        ["profile", None, None, "Whose key to use. [default: the first that is free]"],
        ["username", None, "", "The account, in a game that has them."],
        ["password", None, None, "The server's or the account's. [default: $NETGAME_PASSWORD]"],
        ["game", None, DEFAULT_GAME, "The game, as module:Class."],
        ["levels", None, ".", "The folder with an original server's levels."],
        ["wire-version", None, 2, "1 speaks the original protocol from the start.", between(1, 2)],
    ]


class ClientService(Service):
    """Keeps one player connected, logs what it sees, and ends the process when refused for good."""

    def __init__(self, factory: GameClientFactory, server: str) -> None:
        self._factory = factory
        self._server = server
        factory.listeners.append(self._report)

    def startService(self) -> None:
        super().startService()
        log.info("{name} connects to {server}", name=self._factory.name, server=self._server)
        self._factory.connect(self._server)

    def stopService(self) -> None:
        super().stopService()
        self._factory.stop()

    def _report(self, event: Any) -> None:
        connection = self._factory.connection
        match event:
            case events.Entered():
                log.info("In the game, with protocol version {version}", version=connection.version)
            case events.WorldEntered(world):
                log.info("On a server of {world}", world=world)
            case events.ChatLine(player, text):
                log.info("<{name}> {text}", name=player.name if player else "server", text=text)
            case events.Disconnected(reason, retrying):
                log.warn("Disconnected: {reason}{more}", reason=reason, more="; trying again" * retrying)
                if not retrying:
                    # twistd has no way for a service to set the exit status.
                    globalReactor().addSystemEventTrigger("after", "shutdown", os._exit, 1)
                    globalReactor().stop()


def makeService(options: Options) -> ClientService:
    with oneLineErrors():
        reactor, game = globalReactor(), loadGame(options["game"])
        [protocol] = options.protocols(GameClientProtocol)
        Dialer.to(reactor, options["server"])
        factory = GameClientFactory(
            reactor,
            game,
            options["name"],
            profile=options["profile"],
            username=options["username"],
            password=options["password"] or os.environ.get("NETGAME_PASSWORD", ""),
            version=options["wire-version"],
            levelFolder=Path(options["levels"]).absolute(),
            patient=True,
        )
        factory.protocol = protocol or (Ex0Bot if issubclass(game, Ex0) else None)
        return ClientService(factory, options["server"])
