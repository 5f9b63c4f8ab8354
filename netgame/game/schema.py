"""A game's records, checked and ready for the wire."""

import hashlib
from collections.abc import Callable
from functools import cache
from typing import Any, get_args, get_origin

from netgame.game import events
from netgame.game.records import Message, Thing
from netgame.game.rules import Game
from netgame.wire import backstage, extended, original
from netgame.wire.codec import Audience, Codec, codecFor
from netgame.wire.fields import Rounded
from netgame.wire.glimpse import Glimpse
from netgame.wire.packet import MAX_MESSAGE_BYTES, MAX_SAFE_DATAGRAM_BYTES, Packet
from netgame.wire.record import Malformed, Record, RecordError, fieldsOf

MAX_TICK_RATE = 120
MAX_COMMAND_BYTES = 32
MAX_STATE_BYTES = 512
MAX_THING_BYTES = 1024

_TAKEN_TYPES = {
    (kind.RELIABLE, kind.TYPE)
    for module in (original, extended)
    for kind in vars(module).values()
    if isinstance(kind, type) and issubclass(kind, Packet) and hasattr(kind, "TYPE")
} | {(reliable, number) for reliable in (True, False) for number in (*backstage.TYPES, 255)}


class Schema:
    """Get one with `schemaOf`, which raises RecordError for a game that cannot be run."""

    def __init__(self, game: type[Game[Any, Any]]) -> None:
        self.game = game
        command, state = _recordsOf(game)
        _check(game, command)
        self.command: Codec[Any] = codecFor(command, Audience.INPUT)
        self.state: Codec[Any] = codecFor(state)
        self.ownState: Codec[Any] = codecFor(state, Audience.OWNER)
        self.publicState: Codec[Any] = codecFor(state, Audience.PUBLIC)
        self.glimpse = Glimpse(state) if any(field.mark(Rounded) for field in fieldsOf(state)) else None
        #: The size of a state with its number, in version 1.
        self.originalStateBytes = 1 + (self.publicState.size or 0)
        self.thingIndex = {kind: index for index, kind in enumerate(game.things)}
        self._headers: dict[type[Message], bytes] = {}
        self._byHeader: dict[tuple[bool, bytes], type[Message]] = {}
        for index, kind in enumerate(game.messages):
            envelope = extended.Envelope if kind.RELIABLE else extended.LossyEnvelope
            header = bytes([envelope.TYPE, index] if kind.TYPE is None else [kind.TYPE])
            if (kind.RELIABLE, kind.TYPE) in _TAKEN_TYPES or (kind.RELIABLE, header) in self._byHeader:
                raise RecordError(f"{kind.__name__}: packet type {kind.TYPE} is taken")
            self._headers[kind] = header
            self._byHeader[kind.RELIABLE, header] = kind
        records = [codecFor(kind).describe() for kind in (command, state, *game.things, *game.messages)]
        described = repr((game.tickRate, list(game.teams), records, list(self._byHeader)))
        #: Equal at two ends only if they read each other's bytes alike.
        self.fingerprint = hashlib.sha256(described.encode()).digest()

    def packMessage(self, message: Message) -> bytes:
        kind = type(message)
        if kind not in self._headers:
            raise RecordError(f"{kind.__name__} is not listed in {self.game.__name__}.messages")
        packet = self._headers[kind] + codecFor(kind).encode(message)
        limit = MAX_MESSAGE_BYTES if kind.RELIABLE else MAX_SAFE_DATAGRAM_BYTES
        if len(packet) > limit:
            raise RecordError(f"{kind.__name__} takes {len(packet)} bytes; the limit is {limit}")
        return packet

    def readMessage(self, packet: bytes, reliable: bool, audience: Audience) -> Message:
        for size in (1, 2):
            if kind := self._byHeader.get((reliable, packet[:size])):
                return codecFor(kind, audience).decode(packet, size)
        raise Malformed(f"unknown packet type {packet[0]}")

    def settleState(self, state: Any) -> Any:
        """The state as a client would read it. Raises RecordError."""
        if self.state.size is None and len(self.state.encode(state)) > MAX_STATE_BYTES:
            raise RecordError(f"{self.state.cls.__name__} passes {MAX_STATE_BYTES} bytes; use player.data")
        return self.state.settle(state)


schemaOf: Callable[[type[Game[Any, Any]]], Schema] = cache(Schema)  # type: ignore[assignment]


def _recordsOf(game: type) -> tuple[type[Record], type[Record]]:
    for ancestor in game.__mro__:
        for base in vars(ancestor).get("__orig_bases__", ()):
            records = get_args(base)
            if get_origin(base) is Game and all(
                isinstance(r, type) and issubclass(r, Record) for r in records
            ):
                return records
    raise RecordError(f"{game.__name__} must subclass Game[YourCommand, YourState], with two Record classes")


def _check(game: type[Game[Any, Any]], command: type[Record]) -> None:
    name = game.__name__
    if not (isinstance(game.tickRate, int) and 1 <= game.tickRate <= MAX_TICK_RATE):
        raise RecordError(f"{name}.tickRate must be a whole number from 1 to {MAX_TICK_RATE}")
    if game.step is Game.step:
        raise RecordError(f"{name} needs a method step(self, state, command, world)")
    if not 0 < (codecFor(command).size or 0) <= MAX_COMMAND_BYTES:
        raise RecordError(
            f"{command.__name__}: a command is 1 to {MAX_COMMAND_BYTES} bytes of numbers, bools and enums; "
            "send anything else as a Message"
        )
    if (codecFor(_recordsOf(game)[1]).size or 0) > MAX_STATE_BYTES:
        raise RecordError(f"{name}: a state is at most {MAX_STATE_BYTES} bytes")
    for listed, base, most in (("things", Thing, extended.REMOVED), ("messages", Message, 256)):
        kinds = getattr(game, listed)
        if len(kinds) > most or not all(isinstance(kind, type) and issubclass(kind, base) for kind in kinds):
            raise RecordError(f"{name}.{listed} must list at most {most} subclasses of {base.__name__}")
    for thing in game.things:
        if clash := {"id", "owner"}.intersection(thing.__struct_fields__):
            raise RecordError(
                f"{thing.__name__}.{clash.pop()}: every Thing has that already; rename the field"
            )
    for message in game.messages:
        if message.__name__ in events.__all__:
            raise RecordError(f"{message.__name__}: a client's event has that name; rename the message")
