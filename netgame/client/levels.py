"""Finding the level that a server names."""

from contextlib import suppress
from pathlib import Path

from netgame.game.level import LevelFile
from netgame.game.rules import Game
from netgame.util.errors import SetupError

MAX_KEPT_LEVELS = 16


class LevelCache:
    """The levels that a client has. Those from servers are never written to disk. The factory owns it."""

    def __init__(self, game: type[Game], folder: Path) -> None:
        self._game = game
        self._folder = folder
        self._byDigest = {b"": LevelFile()}

    def named(self, name: str) -> LevelFile:
        """A bundled level, or a file in the folder, found by comparing names, not by building a path."""
        if name in self._game.levels:
            return LevelFile.load(self._game, name)
        suffixes = {path.suffix for path in self._game.levels.values()}
        for path in self._folder.glob("*"):
            if path.stem == name and path.suffix in suffixes:
                return LevelFile.load(self._game, path)
        raise SetupError(f"the server plays the level {name!r}, which is not in {self._folder.resolve()}")

    def withDigest(self, name: str, digest: bytes) -> LevelFile | None:
        if digest not in self._byDigest:
            with suppress(SetupError):
                self.keep(LevelFile.load(self._game, name if name in self._game.levels else None))
        return self._byDigest.get(digest)

    def keep(self, level: LevelFile) -> None:
        self._byDigest[level.digest] = level
        if len(self._byDigest) > MAX_KEPT_LEVELS:
            del self._byDigest[next(digest for digest in self._byDigest if digest)]
