"""What the four plugins share."""

import gc
import importlib
import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from twisted.python import usage

from netgame.cluster.config import Config, loadConfig
from netgame.game.level import LevelFile
from netgame.game.rules import Game
from netgame.game.schema import schemaOf
from netgame.server.factory import MAX_PLAYERS
from netgame.util.address import Address
from netgame.util.errors import SetupError
from netgame.util.reactor import MainReactor, Reactor, useSteadyClock
from netgame.util.sockets import allowManySockets
from netgame.util.timer import Timer
from netgame.wire.record import RecordError

COLLECT_SECONDS = 10.0


class PluginOptions(usage.Options):
    """Takes `--protocol`, and lets several plugins run from one folder."""

    def __init__(self) -> None:
        super().__init__()
        self["protocols"] = []

    def opt_protocol(self, name: str) -> None:
        """A subclass, as module:Class, to run in place of the plugin's own."""
        self["protocols"].append(name)

    def postOptions(self) -> None:
        twistd: Any = self.parent
        if twistd is None or "pidfile" not in twistd:
            return
        stem = "-".join(
            str(part) for part in (twistd.subCommand, self.get("name") or self.get("port")) if part
        )
        if twistd["pidfile"] == "twistd.pid":
            twistd["pidfile"] = "" if twistd["nodaemon"] else f"{stem}.pid"
        if twistd["logfile"] is None and not twistd["nodaemon"]:
            twistd["logfile"] = f"{stem}.log"

    def protocols(self, *bases: type, folder: Path | None = None) -> list[Any]:
        """For each of `bases`, the subclass that was named, or None."""
        classes: list[type] = [loadClass(name, bases, "--protocol", folder) for name in self["protocols"]]
        return [next((each for each in classes if issubclass(each, base)), None) for base in bases]


@contextmanager
def oneLineErrors() -> Iterator[None]:
    """Use it in `makeService`, which runs before twistd takes over stderr or forks."""
    try:
        yield
    except (SetupError, RecordError) as error:
        raise SystemExit(str(error)) from None


def globalReactor() -> MainReactor:
    """Twisted's own, with the process made ready to serve and to log."""
    from twisted.internet import reactor as installed

    reactor = cast(MainReactor, installed)
    useSteadyClock(reactor)
    allowManySockets()
    escapeOutput()
    return reactor


def escapeOutput() -> None:
    """Print a character that stdout's encoding lacks as an escape, as stderr does, and not lose its line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def collectOften(reactor: Reactor) -> None:
    """For a process that is ours alone: free departed players, whose parts refer to each other, promptly.

    Python would wait until they came to megabytes. With all that was imported set aside, it is quick.
    """
    gc.freeze()
    Timer(reactor).repeat(COLLECT_SECONDS, gc.collect)


def parseAddress(text: str, option: str) -> Address:
    try:
        return Address.parse(text)
    except ValueError as error:
        raise SetupError(f"{option}: {error}") from None


def between(low: int, high: int) -> Callable[[str], int]:
    """An option's coercer."""

    def coerce(text: str) -> int:
        if not (text.isdecimal() and low <= int(text) <= high):
            raise SystemExit(f"{text!r} is not a whole number from {low} to {high}")
        return int(text)

    return coerce


def loadClass(name: str, base: type | tuple[type, ...], place: str, folder: Path | None = None) -> Any:
    """Import `module:Class`, looking in the current folder and in `folder` too."""
    moduleName, _, className = name.partition(":")
    moduleName = moduleName.removesuffix(".py")
    if not (className and all(part.isidentifier() for part in moduleName.split("."))):
        raise SetupError(f"{place}: {name!r} is not of the form module:Class")
    for each in (Path.cwd(), folder):
        if each is not None and str(each) not in sys.path:
            sys.path.insert(0, str(each))
    try:
        module = importlib.import_module(moduleName)
    except ModuleNotFoundError as error:
        if not f"{moduleName}.".startswith(f"{error.name}."):
            raise
        raise SetupError(
            f"{place}: no module named {moduleName!r} in {folder or Path.cwd()}, or installed"
        ) from None
    found = getattr(module, className, None)
    if not (isinstance(found, type) and issubclass(found, base)):
        wanted = " or ".join(each.__name__ for each in (base if isinstance(base, tuple) else (base,)))
        raise SetupError(f"{place}: {module.__file__} has no subclass of {wanted} named {className!r}")
    return found


def loadGame(name: str, place: str = "--game", folder: Path | None = None) -> type[Game]:
    game: type[Game] = loadClass(name, Game, place, folder)
    try:
        schemaOf(game)
    except RecordError as error:
        raise SetupError(f"{place}: {error}") from None
    return game


def loadCluster(path: Path | str) -> tuple[Config, type[Game], dict[str, LevelFile]]:
    """A cluster's file, its game and each world's level, checked against each other. Raises SetupError."""
    config = loadConfig(path)
    game, levels = loadGame(config.game, f"{config.source}: game", config.folder), {}
    if config.maxPlayers > MAX_PLAYERS:
        raise SetupError(f"{config.source}: max_players: a shard holds at most {MAX_PLAYERS}; add shards")
    for name, world in config.worlds.items():
        try:
            levels[name] = LevelFile.load(game, world.level, config.folder)
        except SetupError as error:
            raise SetupError(f"{config.source}: worlds.{name}.level: {error}") from None
    exits = {f"portals[{index}].to": portal.exit for index, portal in enumerate(config.portals)}
    for place, at in {"spawn": config.spawn, **exits}.items():
        if not game.canStand(levels[at.world].level, at.x, at.y, at.z):
            raise SetupError(f"{config.source}: {place}: ({at.x:g}, {at.y:g}) is inside a wall; move it")
    return config, game, levels
