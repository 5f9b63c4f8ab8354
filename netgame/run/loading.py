"""Loading what a command line names: classes, games and clusters."""

import importlib
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from netgame.cluster.config import Config, loadConfig
from netgame.game.level import LevelFile
from netgame.game.rules import Game
from netgame.game.schema import schemaOf
from netgame.shard.factory import checkRooms
from netgame.simulation.roster import MAX_PLAYERS
from netgame.util.errors import SetupError
from netgame.wire.record import RecordError

T = TypeVar("T")


def loadClass(name: str, place: str, *bases: type[T], folder: Path | None = None) -> type[T]:
    """Import `module:Class`, a subclass of one of `bases`. It may be in the current folder or `folder`."""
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
        searched = folder or Path.cwd()
        raise SetupError(f"{place}: no module named {moduleName!r} in {searched}, or installed") from None
    found = getattr(module, className, None)
    if not (isinstance(found, type) and issubclass(found, bases)):
        wanted = " or ".join(each.__name__ for each in bases)
        raise SetupError(f"{place}: {module.__file__} has no subclass of {wanted} named {className!r}")
    return found


@contextmanager
def mistakesInOneLine() -> Iterator[None]:
    """Turn whatever a user's code raises as it is loaded into a SetupError that says where."""
    try:
        yield
    except SetupError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        # The innermost line of a module's own body is the user's, even if a library raised.
        frame = next((each for each in reversed(frames) if each.name == "<module>"), frames[-1])
        place, text = f"{frame.filename}:{frame.lineno}", str(error)
        if isinstance(error, SyntaxError) and error.filename:
            place, text = f"{error.filename}:{error.lineno}", error.msg
        raise SetupError(" ".join(f"{place}: {type(error).__name__}: {text}".splitlines())) from None


def subclassOf(base: type[T], classes: Iterable[type]) -> type[T] | None:
    return next((each for each in classes if issubclass(each, base)), None)


def loadGame(name: str, place: str = "--game", folder: Path | None = None) -> type[Game]:
    game = loadClass(name, place, Game, folder=folder)
    try:
        schemaOf(game).rooms.loadLevels()
    except RecordError as error:
        raise SetupError(f"{place}: {error}") from None
    return game


def loadCluster(path: Path | str) -> tuple[Config, type[Game], dict[str, LevelFile]]:
    """A cluster's file, its game and each world's level, checked against each other. Raises SetupError."""
    config = loadConfig(path)
    game = loadGame(config.game, f"{config.source}: game", config.folder)
    return config, game, loadLevels(config, game)


def loadLevels(config: Config, game: type[Game]) -> dict[str, LevelFile]:
    """Each world's level, with the file checked against those and the game. Raises SetupError."""
    levels = {}
    if config.maxPlayers > MAX_PLAYERS:
        raise SetupError(f"{config.source}: max_players: a shard holds at most {MAX_PLAYERS}; add shards")
    checkRooms(config, game)
    for name, world in config.worlds.items():
        try:
            levels[name] = LevelFile.load(game, world.level, config.folder)
        except SetupError as error:
            raise SetupError(f"{config.source}: worlds.{name}.level: {error}") from None
    exits = {f"portals[{index}].to": portal.exit for index, portal in enumerate(config.portals)}
    for place, at in {"spawn": config.spawn, **exits}.items():
        if config.worlds and not game.canStand(levels[at.world].level, at.x, at.y, at.z):
            raise SetupError(f"{config.source}: {place}: ({at.x:g}, {at.y:g}) is inside a wall; move it")
    return levels
