"""netgame play"""

import os
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path

import click
from click.core import ParameterSource

from netgame.cli.swarm import Swarm
from netgame.ex0 import Ex0
from netgame.run.client import Client
from netgame.run.loneserver import Host
from netgame.run.polledreactor import privateReactor
from netgame.transport.listen import PacketFactory
from netgame.util.errors import SetupError

MAX_BOTS, SLOTS_FOR_PEOPLE = 32, 16


@click.command(context_settings={"show_default": True})
@click.argument("address", required=False)
@click.option("--name", default="Player", help="What the others see.")
@click.option("--profile", help="Whose key and saved player to use.  [default: the first that is free]")
@click.option("--password", envvar="NETGAME_PASSWORD", show_envvar=True, help="The server's password.")
@click.option("--levels", type=Path, default=".", help="The folder with an original server's levels.")
@click.option("--level", metavar="NAME|FILE", help="When hosting: a level's file, or a bundled one.")
@click.option("--bots", type=click.IntRange(0, MAX_BOTS), default=7, help="When hosting: how many bots.")
@click.option("--port", type=click.IntRange(0, 65535), help="When hosting: let friends join on this port.")
@click.option("--interface", default="127.0.0.1", help="With --port: where to listen; :: for everywhere.")
def play(
    address: str | None,
    name: str,
    profile: str | None,
    password: str | None,
    levels: Path,
    level: str | None,
    bots: int,
    port: int | None,
    interface: str,
) -> None:
    """Play eX0 in a window.

    ADDRESS is HOST[:PORT], ws://..., wss://... or tunnel:ENDPOINT. Without one, host a game with bots.
    """
    _checkHostingOptions(address, port)
    if find_spec("pygame") is None:
        raise SetupError("netgame play: pygame-ce is not installed; run pip install pygame-ce")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    import pygame

    if not hasattr(pygame, "IS_CE"):
        cure = "run pip uninstall pygame, then pip install pygame-ce"
        raise SetupError(f"netgame play: it needs pygame-ce; {cure}")
    from netgame.ex0.window import Window

    with ExitStack() as stack:
        server: str | PacketFactory
        if address:
            server = where = address
        else:
            slots = bots + SLOTS_FOR_PEOPLE
            host = Host(Ex0, port, interface=interface, level=level, maxPlayers=slots, password=password)
            server, where = stack.enter_context(host).server, "your own game"
            swarm = Swarm(privateReactor(), Ex0, server, bots, joinsPerSecond=10, password=password or "")
            stack.callback(swarm.stop)
            swarm.start()
            if host.address is not None:
                where = f"your game on {host.address}"
                click.echo(f"Friends can join on {host.address} (TCP and UDP)")
        client = Client(Ex0, server, name, profile=profile, password=password or "", levelFolder=levels)
        stack.enter_context(client)
        window = stack.enter_context(Window(client, where))
        with suppress(KeyboardInterrupt):
            window.run()
    if window.failure is not None:
        raise SetupError(f"{where}: {window.failure}")


def _checkHostingOptions(address: str | None, port: int | None) -> None:
    source = click.get_current_context().get_parameter_source
    for option in ("level", "bots", "port", "interface"):
        if address and source(option) is ParameterSource.COMMANDLINE:
            raise SetupError(f"--{option}: only for a game that you host; leave out it or the address")
    if port is None and source("interface") is ParameterSource.COMMANDLINE:
        raise SetupError("--interface: no port is open; add --port")
