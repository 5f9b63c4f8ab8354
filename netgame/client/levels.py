"""Finding the level that a server names."""

from contextlib import suppress
from pathlib import Path

from netgame.game.level import LevelFile
from netgame.game.rules import Game
from netgame.util.errors import SetupError

MAX_KEPT_LEVELS, MAX_KEPT_BYTES = 16, 64 * 1024 * 1024


class LevelCache:
    """The levels that a client has. Those from servers are never written to disk. The factory owns it."""

    def __init__(self, game: type[Game], folder: Path) -> None:
        self._game = game
        self._folder = folder
        self._byDigest = {b"": LevelFile()}
        self._unfinished = b"", bytearray()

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

    def startOf(self, digest: bytes) -> bytearray:
        """What has come of a level so far, for a download to add to. Only the last one's is kept."""
        if digest != self._unfinished[0]:
            self._unfinished = digest, bytearray()
        return self._unfinished[1]

    def keep(self, level: LevelFile) -> None:
        self._byDigest[level.digest] = level
        kept = self._byDigest.values()
        while len(kept) > MAX_KEPT_LEVELS or sum(len(each.data) for each in kept) > MAX_KEPT_BYTES:
            del self._byDigest[next(digest for digest in self._byDigest if digest)]
