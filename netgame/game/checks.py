"""The mistakes in a Game that would otherwise show late, or never."""

import dataclasses
import inspect
import re

from netgame.game import events
from netgame.game.records import Message, Thing
from netgame.game.rules import Game, recordsOf
from netgame.protocol import v2
from netgame.wire.codec import Audience, codecFor
from netgame.wire.record import RecordError

MAX_TICK_RATE = 120
MAX_COMMAND_BYTES = 32
MAX_STATE_BYTES = 512

#: Their results are needed at once, or they run too often to be left waiting.
_NEVER_ASYNC = ("step", "spawn", "start", "tick", "sees", "saving", "migrate", "locate", "place")
_CLASS_METHODS = ("readLevel", "canStand", "outline")


def checkGame(game: type[Game]) -> None:
    """Raises RecordError."""
    if not (isinstance(game.tickRate, int) and 1 <= game.tickRate <= MAX_TICK_RATE):
        raise RecordError(f"{game.__name__}.tickRate must be a whole number from 1 to {MAX_TICK_RATE}")
    if not (type(game.saveVersion) is int and game.saveVersion >= 1):
        raise RecordError(f"{game.__name__}.saveVersion must be a whole number, 1 or more")
    _checkRecords(game)
    _checkMethods(game)


def _checkRecords(game: type[Game]) -> None:
    name, (command, state) = game.__name__, recordsOf(game)
    for listed, base, most in (("things", Thing, v2.REMOVED), ("messages", Message, 256)):
        kinds = getattr(game, listed)
        if len(kinds) > most or not all(isinstance(kind, type) and issubclass(kind, base) for kind in kinds):
            raise RecordError(f"{name}.{listed} must list at most {most} subclasses of {base.__name__}")
    for kind in (command, state, *game.things, *game.messages):
        if any(isinstance(default, dataclasses.Field) for default in kind.__struct_defaults__):
            raise RecordError(f"{kind.__name__}: give a default directly; `= []` makes a new list each time")
    if not 0 < (codecFor(command).size or 0) <= MAX_COMMAND_BYTES:
        raise RecordError(
            f"{command.__name__}: a command is 1 to {MAX_COMMAND_BYTES} bytes of numbers, bools and enums; "
            "send anything else as a Message"
        )
    if (codecFor(state).size or 0) > MAX_STATE_BYTES:
        raise RecordError(f"{name}: a state is at most {MAX_STATE_BYTES} bytes")
    for thing in game.things:
        if clash := {"id", "owner"}.intersection(thing.__struct_fields__):
            raise RecordError(
                f"{thing.__name__}.{clash.pop()}: every Thing has that already; rename the field"
            )
    for message in game.messages:
        if message.__name__ in events.__all__:
            raise RecordError(f"{message.__name__}: a client's event has that name; rename the message")
        if codecFor(message, Audience.PUBLIC).hidesFields:
            raise RecordError(
                f"{message.__name__}: a message is sent whole, so it cannot hold Private or Unsent"
            )


def _checkMethods(game: type[Game]) -> None:
    name = game.__name__
    if game.step is Game.step:
        raise RecordError(f"{name} needs a method step(self, state, command, world)")
    handlers = ["on" + message.__name__ for message in game.messages]
    spellings = {known.lower(): known for known in (*vars(Game), *handlers) if not known.startswith("_")}
    for member in dir(game):
        meant = spellings.get(member.replace("_", "").lower(), member)
        if meant != member and "_" in member[1:] and not member.startswith("_"):
            raise RecordError(f"{name}.{member} would be ignored; name it {meant}")
        if re.match("on[A-Z]", member) and member not in handlers and _takesAMessage(getattr(game, member)):
            raise RecordError(f"{name}.{member} would never be called: {name}.messages has no {member[2:]}")
    for hook in _NEVER_ASYNC:
        if inspect.iscoroutinefunction(getattr(game, hook)):
            raise RecordError(f"{name}.{hook} cannot be async")
    for hook in _CLASS_METHODS:
        if inspect.isfunction(inspect.getattr_static(game, hook)):
            raise RecordError(f"{name}.{hook} needs @classmethod")


def _takesAMessage(method: object) -> bool:
    """A helper such as `onGround(self, x, y)` is the game's own business."""
    names = list(inspect.signature(method).parameters) if inspect.isfunction(method) else []
    return len(names) == 3 and names[1] == "player"
