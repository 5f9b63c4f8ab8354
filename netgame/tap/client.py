"""twistd ex0client"""

import os
from pathlib import Path

from netgame.client.factory import VERSIONS, GameClientFactory
from netgame.client.protocol import GameClientProtocol
from netgame.cluster.config import DEFAULT_GAME
from netgame.ex0 import Ex0, Ex0Bot
from netgame.run.headless import ClientService
from netgame.run.loading import loadGame, subclassOf
from netgame.run.process import globalReactor, oneLineErrors
from netgame.tap.common import PluginOptions
from netgame.transport.dial import Dialer
from netgame.util.errors import SetupError


class Options(PluginOptions):
    """Runs a headless player."""

    optParameters = [
        ["server", None, "127.0.0.1:25045", "HOST:PORT, ws[s]://..., tunnel:ENDPOINT or websocket:ENDPOINT."],
        ["name", None, "Player", "The player's name."],
        ["profile", None, None, "Whose key to use. [default: the first that is free]"],
        ["username", None, "", "The account, in a game that has them."],
        ["password", None, None, "The server's or the account's. [default: $NETGAME_PASSWORD]"],
        ["game", None, DEFAULT_GAME, "The game, as module:Class."],
        ["levels", None, ".", "The folder with an original server's levels."],
        ["wire-version", None, 3, "1 speaks the original protocol from the start.", int],
    ]


@oneLineErrors()
def makeService(options: Options) -> ClientService:
    reactor, game = globalReactor(), loadGame(options["game"])
    if options["wire-version"] not in VERSIONS:
        raise SetupError(f"--wire-version: there is no version {options['wire-version']} (there are: 1, 3)")
    protocol = subclassOf(GameClientProtocol, options.protocols(GameClientProtocol))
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
