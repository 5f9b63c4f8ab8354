"""Finding and reading a level."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from netgame.game.rules import Game
from netgame.protocol.packet import MAX_LARGE_LEVEL_BYTES, MAX_LEVEL_BYTES
from netgame.util.errors import SetupError
from netgame.util.text import printable


def checkLevelSize(game: type[Game], size: int) -> None:
    """Raises ValueError."""
    if size > (MAX_LARGE_LEVEL_BYTES if game.viewRadius else MAX_LEVEL_BYTES):
        small, large = MAX_LEVEL_BYTES >> 20, MAX_LARGE_LEVEL_BYTES >> 20
        raise ValueError(f"a level is at most {small} MiB, or {large} MiB in a game with a viewRadius")


@dataclass(frozen=True)
class LevelFile:
    """A level's name and bytes, and what `Game.readLevel` made of them. The default is no level."""

    name: str = ""
    data: bytes = b""
    level: object = None
    digest: bytes = b""

    @classmethod
    def parse(cls, game: type[Game], name: str, data: bytes) -> Self:
        """Raises ValueError."""
        checkLevelSize(game, len(data))
        return cls(printable(name, 255), data, game.readLevel(data), hashlib.sha256(data).digest())

    @classmethod
    def load(cls, game: type[Game], level: str | Path | None, folder: Path = Path()) -> Self:
        """Read a file, relative to `folder`, or one of `game.levels`. Raises SetupError."""
        level = game.defaultLevel if level is None else level
        if level is None:
            return cls()
        path = game.levels.get(str(level), folder / level)
        try:
            with path.open("rb") as file:
                return cls.parse(game, path.stem, file.read(MAX_LARGE_LEVEL_BYTES + 1))
        except OSError as error:
            bundled = f" (bundled levels: {', '.join(game.levels)})" if game.levels else ""
            raise SetupError(f"{path}: {error.strerror}{bundled}") from None
        except ValueError as error:
            raise SetupError(f"{path}: {error}") from None
