"""netgame serve"""

from typing import Unpack

import click

from netgame.cluster.config import DEFAULT_GAME, MAX_ROOMS
from netgame.game.protocol import GameServerProtocol
from netgame.lobby.directory import DEFAULT_MAX_ROOMS
from netgame.run import loneserver
from netgame.run.loading import loadClass, loadGame
from netgame.simulation.roster import MAX_PLAYERS
from netgame.transport.dial import DEFAULT_PORT

_SLOTS = "Slots.  [default: 16; with rooms, 2000]"
_PROXIES = "Reverse proxies, whose word on a player's address is taken."
_NAMES = "The hosts of the wss:// URLs that lead here."
_ORIGINS = "Web sites whose pages may connect, such as https://example.com."


@click.command(context_settings={"show_default": True})
@click.argument("game", default=DEFAULT_GAME)
@click.option("--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, help="The TCP and UDP port.")
@click.option("--interface", default="127.0.0.1", help="The address to listen on; :: for all.")
@click.option("--level", metavar="NAME|FILE", help="A level's file, or the name of a bundled one.")
@click.option("--world", default="world", help="The world's name, for Player.sendTo.")
@click.option("--max-players", "maxPlayers", type=click.IntRange(1, MAX_PLAYERS), help=_SLOTS)
@click.option(
    "--max-rooms", "maxRooms", type=click.IntRange(1, MAX_ROOMS), default=DEFAULT_MAX_ROOMS, help="At once."
)
@click.option("--store", metavar="FILE", help="A SQLite file for players' and the world's data.")
@click.option("--password", envvar="NETGAME_PASSWORD", show_envvar=True, help="What players must give.")
@click.option("--tunnel", metavar="ENDPOINT", help="Also serve the tunnel, at one such as tcp:25046.")
@click.option("--websocket", metavar="ENDPOINT", help="Also serve WebSocket, at one such as tcp:25047.")
@click.option("--trusted-proxies", "trustedProxies", metavar="NETWORK,...", multiple=True, help=_PROXIES)
@click.option("--allowed-origins", "allowedOrigins", metavar="ORIGIN,...", multiple=True, help=_ORIGINS)
@click.option("--public-names", "publicNames", metavar="HOST[:PORT],...", multiple=True, help=_NAMES)
@click.option("--certificate", metavar="FILE", help="A certificate for the server's name, and its chain.")
@click.option("--key", metavar="FILE", help="The server's key. By default it makes one, and keeps it.")
@click.option("--status", metavar="HOST:PORT", help="Where to serve metrics and health.")
@click.option("--protocol", "subclass", metavar="MODULE:CLASS", help="Your subclass of GameServerProtocol.")
def serve(game: str, port: int, subclass: str | None, **options: Unpack[loneserver.ServerOptions]) -> None:
    """Run one game server.

    GAME is module:Class, installed or in the current folder. The default is eX0.
    """
    options["protocol"] = loadClass(subclass, "--protocol", GameServerProtocol) if subclass else None
    loneserver.serve(loadGame(game, "GAME"), port=port, **options)
