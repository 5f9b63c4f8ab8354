"""A game's kinds of room, checked, with their options as they travel."""

import inspect
import re
from collections.abc import Mapping
from pathlib import Path

from netgame.game.level import LevelFile
from netgame.game.messages import shapeOf
from netgame.game.rooms import Rooms
from netgame.game.rules import Game
from netgame.lobby.matchmaker import Matchmaker
from netgame.lobby.messages import MAX_OPTIONS_BYTES, MAX_ROOM_SIZE, RoomSpec
from netgame.lobby.refusals import MAX_WAIT_SECONDS
from netgame.util.errors import SetupError
from netgame.wire.codec import Audience, codecFor
from netgame.wire.record import Malformed, Record, RecordError

MAX_KINDS = 64
MAX_HOLD_SECONDS = 3600


class NoOptions(Record):
    """Stands in for the options of a kind that has none."""


class RoomKinds(dict[str, Rooms]):
    """By name. The game's Schema owns it, and `release` names that. Raises RecordError."""

    def __init__(self, game: type[Game], release: str) -> None:
        _check(game)
        super().__init__(game.rooms)
        self._game, self._release = game, release
        self._codecs = {
            name: codecFor(each.options or NoOptions, Audience.INPUT) for name, each in self.items()
        }
        #: A client with other options for a kind must update, as with other fields for a message.
        self.shapes = [shapeOf(f"room {name}", codec.description) for name, codec in self._codecs.items()]

    def named(self, kind: str) -> Rooms:
        if kind not in self:
            known = ", ".join(self) or "none"
            raise ValueError(f"{self._game.__name__}.rooms has no kind {kind!r} (there are: {known})")
        return self[kind]

    def encode(self, kind: str, options: Record | None) -> bytes:
        """With None, each option has its default. Raises ValueError."""
        wanted, codec = self.named(kind).options, self._codecs[kind]
        if options is not None and type(options) is not wanted:
            raise RecordError(
                f"the options of {kind!r} are {wanted and wanted.__name__}, not {options!r:.60}"
            )
        if len(encoded := codec.encode(codec.zero() if options is None else options)) > MAX_OPTIONS_BYTES:
            raise RecordError(
                f"the options of {kind!r} take {len(encoded)} bytes; the limit is {MAX_OPTIONS_BYTES}"
            )
        return encoded

    def decode(self, kind: str, encoded: bytes) -> Record | None:
        """None for a kind that has no options, or that this release lacks. Raises Malformed."""
        if len(encoded) > MAX_OPTIONS_BYTES:
            raise Malformed("the options are too long")
        return self._codecs[kind].decode(encoded) if kind in self and self[kind].options else None

    def specOf(self, kind: str, options: Record | None) -> RoomSpec:
        encoded, rooms = self.encode(kind, options), self[kind]
        numbers = rooms.size, rooms.least or rooms.size, rooms.spectators, float(rooms.waitSeconds)
        return RoomSpec(kind, encoded.hex(), *numbers, self._release, len(self._game.teams) * rooms.teams)

    def optionsOf(self, spec: RoomSpec) -> Record | None:
        return self.decode(spec.kind, bytes.fromhex(spec.options))

    def matchmakerFor(self, spec: RoomSpec) -> Matchmaker:
        """A Zeus that is older than the shards has only the default rule for a new or changed kind."""
        try:
            rule, options = self[spec.kind].matchmaker, self.optionsOf(spec)
        except (KeyError, Malformed):
            rule, options = Matchmaker, None
        return rule(spec.size, spec.least, spec.waitSeconds, options, spec.teams)

    def loadLevels(self) -> dict[str, LevelFile]:
        """Raises SetupError."""
        levels = {}
        for name, rooms in self.items():
            try:
                levels[name] = LevelFile.load(
                    self._game, rooms.level, self._folder() if rooms.level else Path()
                )
            except SetupError as error:
                raise SetupError(f"{self._game.__name__}.rooms[{name!r}].level: {error}") from None
        return levels

    def _folder(self) -> Path:
        declarer = next(each for each in self._game.__mro__ if "rooms" in vars(each))
        return Path(getattr(inspect.getmodule(declarer), "__file__", None) or "").parent


def _check(game: type[Game]) -> None:
    name, kinds = game.__name__, game.rooms
    if type(game.menu) is not bool:
        raise RecordError(f"{name}.menu must be True or False")
    if not (isinstance(kinds, Mapping) and all(isinstance(each, Rooms) for each in kinds.values())):
        raise RecordError(f'{name}.rooms must be a dict such as {{"match": Rooms(size=4)}}')
    if len(kinds) > MAX_KINDS:
        raise RecordError(f"{name}.rooms has at most {MAX_KINDS} kinds")
    for kind, rooms in kinds.items():
        place = f"{name}.rooms[{kind!r}]"
        if not (isinstance(kind, str) and re.fullmatch(r"\w[\w -]{0,47}", kind)):
            raise RecordError(f"{place}: name it with up to 48 letters, digits, spaces, - and _")
        for setting, types, low, high in (
            ("size", (int,), 1, MAX_ROOM_SIZE),
            ("least", (int,), 1, rooms.size),
            ("spectators", (int,), 0, MAX_ROOM_SIZE),
            ("waitSeconds", (int, float), 0, MAX_WAIT_SECONDS),
            ("holdSeconds", (int, float), 0, MAX_HOLD_SECONDS),
        ):
            value = getattr(rooms, setting)
            if not ((type(value) in types and low <= value <= high) or (setting, value) == ("least", None)):
                raise RecordError(
                    f"{place}.{setting} must be a {'whole ' * (len(types) == 1)}number from {low} to {high}"
                )
        if not type(rooms.teams) is type(rooms.gameOnly) is bool:
            raise RecordError(f"{place}.teams and .gameOnly must each be True or False")
        if rooms.teams and not game.teams:
            raise RecordError(f'{place}.teams needs {name}.teams, such as ("Red", "Blue")')
        for setting, base in (("options", Record), ("matchmaker", Matchmaker)):
            value = getattr(rooms, setting)
            if not (
                (isinstance(value, type) and issubclass(value, base)) or (setting, value) == ("options", None)
            ):
                raise RecordError(
                    f"{place}.{setting} must be a subclass of {base.__name__}, not {value!r:.60}"
                )
