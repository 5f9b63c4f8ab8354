"""A game's declarations, checked for mistakes that would show late or never, and ready for the wire."""

import dataclasses
import hashlib
import inspect
import re
from collections.abc import Callable
from functools import cache
from typing import Generic, cast

from netgame.game import events
from netgame.game.messages import MessageCodec
from netgame.game.records import Mail, Message, Thing, placed
from netgame.game.roomkinds import RoomKinds
from netgame.game.rules import Game, recordsOf
from netgame.game.types import CommandT
from netgame.game.world import predictsWorld
from netgame.protocol import v3
from netgame.protocol.build import MAX_MESSAGE_CLASSES, GameBuild
from netgame.wire.codec import Audience, Codec, codecFor
from netgame.wire.quantized import QuantizedCodec
from netgame.wire.record import Record, RecordError, Rounded, fieldsOf

MAX_TICK_RATE = 120
MAX_COMMAND_BYTES = 32
MAX_STATE_BYTES = 512
MAX_THING_BYTES = 1024
MAX_MAIL_CLASSES = 255

#: Their results are needed at once, or they run too often to be left waiting.
_NEVER_ASYNC = (
    "step", "spawn", "start", "tick", "sees", "saving", "migrate", "locate", "place", "quitting", "closing",
    "populate", "regionChanged", "mailReturned",
)  # fmt: skip
_CLASS_METHODS = ("readLevel", "canStand", "outline")


class Schema(Generic[CommandT]):
    """The codecs of one game, shared by all who run it. Get it with `schemaOf`, which raises RecordError."""

    def __init__(self, game: type[Game]) -> None:
        command, state = recordsOf(game)
        _checkDeclarations(game)
        _checkMethods(game)
        self.game, self.teamCount = game, max(1, len(game.teams))
        self.command = codecFor(cast(type[CommandT], command), Audience.INPUT)
        self.state: Codec[Record] = codecFor(state)
        self.ownState: Codec[Record] = codecFor(state, Audience.OWNER)
        self.publicState: Codec[Record] = codecFor(state, Audience.PUBLIC)
        self.savedFields = {name: self.state.fields[name] for name in self.ownState.sent}
        #: Gives the state as a client would read it, or raises RecordError.
        self.quantizeState = self._quantizeWithin if self.state.size is None else self.state.quantize
        self.predictsWorld = predictsWorld(game)
        isRounded = any(field.mark(Rounded) for field in fieldsOf(state))
        self.roundedState = QuantizedCodec(state) if isRounded and not game.predictsOthers else None
        #: The size of a state with its number, in version 1.
        self.originalStateBytes = 1 + (self.publicState.size or 0)
        self.thingIndex = {kind: index for index, kind in enumerate(game.things)}
        self.mailIndex = {kind: index for index, kind in enumerate(game.mail)}
        self.durableMail = {kind.__name__: kind for kind in game.mail if kind.DURABLE}
        self.messages = MessageCodec(game.__name__, game.messages)
        records = [codecFor(kind).description for kind in (command, state, *game.things)]
        if self.predictsWorld:
            records.append(repr((bool(game.predictsOthers), [bool(kind.PREDICTED) for kind in game.things])))
        digest = hashlib.sha256(repr((game.tickRate, list(game.teams), records)).encode()).digest()
        oldest = game.version if game.oldestClient is None else game.oldestClient
        self.rooms = RoomKinds(game, f"{game.version} {digest[:8].hex()}")
        shapes = [*self.messages.shapes.values(), *self.rooms.shapes]
        self.build = GameBuild(digest[:16], game.version, oldest, shapes)

    def checkListed(self, thing: Thing) -> None:
        if type(thing) not in self.thingIndex:
            raise RecordError(f"{type(thing).__name__} is not listed in {self.game.__name__}.things")

    def checkMail(self, mail: Mail) -> None:
        if type(mail) not in self.mailIndex:
            raise RecordError(f"{mail!r:.60} is not of a class in {self.game.__name__}.mail")

    def _quantizeWithin(self, state: Record) -> Record:
        if len(self.state.encode(state)) > MAX_STATE_BYTES:
            raise RecordError(f"{self.state.cls.__name__} passes {MAX_STATE_BYTES} bytes; use player.data")
        return self.state.quantize(state)


schemaOf = cast(Callable[[type[Game]], Schema], cache(Schema))


def _checkDeclarations(game: type[Game]) -> None:
    name, (command, state) = game.__name__, recordsOf(game)
    if not (isinstance(game.tickRate, int) and 1 <= game.tickRate <= MAX_TICK_RATE):
        raise RecordError(f"{name}.tickRate must be a whole number from 1 to {MAX_TICK_RATE}")
    if not (type(game.saveVersion) is int and game.saveVersion >= 1):
        raise RecordError(f"{name}.saveVersion must be a whole number, 1 or more")
    if not (type(game.version) is int and 0 <= game.version < 2**32):
        raise RecordError(f"{name}.version must be a whole number, such as 7")
    if not (
        game.oldestClient is None
        or (type(game.oldestClient) is int and 0 <= game.oldestClient <= game.version)
    ):
        raise RecordError(f"{name}.oldestClient must be a whole number, at most {name}.version")
    if not (
        game.viewRadius is None or (type(game.viewRadius) in (int, float) and 0 < game.viewRadius < 1e30)
    ):
        raise RecordError(f"{name}.viewRadius must be a number above 0, or None")
    for listed, base, most in (
        ("things", Thing, v3.NO_VALUE),
        ("messages", Message, MAX_MESSAGE_CLASSES),
        ("mail", Mail, MAX_MAIL_CLASSES),
    ):
        kinds = getattr(game, listed)
        if len(kinds) > most or not all(isinstance(kind, type) and issubclass(kind, base) for kind in kinds):
            raise RecordError(f"{name}.{listed} must list at most {most} subclasses of {base.__name__}")
    for kind in (command, state, *game.things, *game.messages, *game.mail):
        if any(isinstance(default, dataclasses.Field) for default in kind.__struct_defaults__):
            raise RecordError(f"{kind.__name__}: give a default directly; `= []` makes a new list each time")
    if not 0 < (codecFor(command).size or 0) <= MAX_COMMAND_BYTES:
        raise RecordError(
            f"{command.__name__}: a command is 1 to {MAX_COMMAND_BYTES} bytes of numbers, bools and enums; "
            "send anything else as a Message"
        )
    if (codecFor(state).size or 0) > MAX_STATE_BYTES:
        raise RecordError(f"{name}: a state is at most {MAX_STATE_BYTES} bytes")
    if game.originalClients and predictsWorld(game):
        raise RecordError(f"{name}: original clients predict only themselves; set originalClients = False")
    for thing in game.things:
        if thing.CROSSES and not placed(thing, 0, 0, 0):
            raise RecordError(f"{thing.__name__} has no place, and so cannot cross; give it fields x and y")
        if clash := {"id", "owner"}.intersection(thing.__struct_fields__):
            field = f"{thing.__name__}.{clash.pop()}"
            raise RecordError(f"{field}: every Thing has that already; rename the field")
    for message in game.messages:
        name = message.__name__
        if name in events.__all__:
            raise RecordError(f"{name}: a client's event has that name; rename the message")
        if codecFor(message, Audience.PUBLIC).hidesFields:
            raise RecordError(f"{name}: a message is sent whole, so it cannot hold Private or Unsent")


def _checkMethods(game: type[Game]) -> None:
    name = game.__name__
    if game.step is Game.step:
        raise RecordError(f"{name} needs a method step(self, state, command, world)")
    handlers = ["on" + message.__name__ for message in game.messages]
    for handler in ["on" + mail.__name__ for mail in game.mail]:
        if handler in handlers:  # Or a client's message would be taken for mail.
            raise RecordError(f"{name} lists two classes named {handler[2:]}; rename one")
        if not hasattr(game, handler):
            raise RecordError(f"{name} needs a method {handler}(self, target, mail)")
        handlers.append(handler)
    spellings = {known.lower(): known for known in (*vars(Game), *handlers) if not known.startswith("_")}
    for member in dir(game):
        meant = spellings.get(member.replace("_", "").lower(), member)
        # VIEW_RADIUS is a likely name for a constant of the game's own.
        if meant != member and "_" in member[1:] and not member.startswith("_") and member != "VIEW_RADIUS":
            raise RecordError(f"{name}.{member} would be ignored; name it {meant}")
        if re.match("on[A-Z]", member) and member not in handlers and _takesAMessage(getattr(game, member)):
            raise RecordError(f"{name}.{member} would never be called: {name}.messages has no {member[2:]}")
    durable = ["on" + mail.__name__ for mail in game.mail if mail.DURABLE]
    for hook in (*_NEVER_ASYNC, *durable, *("simulate", "repeat") * predictsWorld(game)):
        if inspect.iscoroutinefunction(getattr(game, hook, None)):
            raise RecordError(f"{name}.{hook} cannot be async")
    for hook in _CLASS_METHODS:
        if inspect.isfunction(inspect.getattr_static(game, hook)):
            raise RecordError(f"{name}.{hook} needs @classmethod")


def _takesAMessage(method: object) -> bool:
    """A helper such as `onGround(self, x, y)` is the game's own business."""
    names = list(inspect.signature(method).parameters) if inspect.isfunction(method) else []
    return len(names) == 3 and names[1] == "player"
