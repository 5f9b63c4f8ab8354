"""A game's records, checked and ready for the wire."""

import hashlib
from collections.abc import Callable
from functools import cache
from typing import Generic, cast

from netgame.game.checks import MAX_STATE_BYTES, checkGame
from netgame.game.records import Message
from netgame.game.rules import Game, recordsOf
from netgame.game.types import CommandT
from netgame.protocol import proxy, v1, v2
from netgame.protocol.packet import MAX_MESSAGE_BYTES, MAX_SAFE_DATAGRAM_BYTES, Packet
from netgame.wire.codec import Audience, Codec, QuantizedCodec, codecFor
from netgame.wire.record import Malformed, Record, RecordError, Rounded, fieldsOf
from netgame.wire.values import Budget

MAX_THING_BYTES = 1024

_TAKEN_TYPES = {
    (kind.RELIABLE, kind.TYPE)
    for module in (v1, v2)
    for kind in vars(module).values()
    if isinstance(kind, type) and issubclass(kind, Packet) and hasattr(kind, "TYPE")
} | {(reliable, number) for reliable in (True, False) for number in (*proxy.TYPES, 255)}


class Schema(Generic[CommandT]):
    """The codecs of one game, shared by all who run it. Get it with `schemaOf`, which raises RecordError."""

    def __init__(self, game: type[Game]) -> None:
        self.game = game
        self.teamCount = max(1, len(game.teams))
        command, state = recordsOf(game)
        checkGame(game)
        self.command = codecFor(cast(type[CommandT], command), Audience.INPUT)
        self.state: Codec[Record] = codecFor(state)
        self.ownState: Codec[Record] = codecFor(state, Audience.OWNER)
        self.publicState: Codec[Record] = codecFor(state, Audience.PUBLIC)
        self.savedFields = {name: self.state.fields[name] for name in self.ownState.sent}
        #: Gives the state as a client would read it, or raises RecordError.
        self.quantizeState = self._quantizeWithin if self.state.size is None else self.state.quantize
        self.quantizedState = (
            QuantizedCodec(state) if any(field.mark(Rounded) for field in fieldsOf(state)) else None
        )
        #: The size of a state with its number, in version 1.
        self.originalStateBytes = 1 + (self.publicState.size or 0)
        self.thingIndex = {kind: index for index, kind in enumerate(game.things)}
        self._headers: dict[type[Message], bytes] = {}
        self._byHeader: dict[tuple[bool, bytes], type[Message]] = {}
        for index, kind in enumerate(game.messages):
            envelope = v2.Envelope if kind.RELIABLE else v2.LossyEnvelope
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
        if isinstance(message, type):
            raise RecordError(f"send {message.__name__}(), not the class itself")
        if kind not in self._headers:
            raise RecordError(f"{kind.__name__} is not listed in {self.game.__name__}.messages")
        packet = self._headers[kind] + codecFor(kind).encode(message)
        limit = MAX_MESSAGE_BYTES if kind.RELIABLE else MAX_SAFE_DATAGRAM_BYTES
        if len(packet) > limit:
            raise RecordError(f"{kind.__name__} takes {len(packet)} bytes; the limit is {limit}")
        return packet

    def readMessage(self, packet: bytes, reliable: bool, items: Budget | None = None) -> Message:
        """A message from a client has a budget of list `items`, which reading it spends."""
        for size in (1, 2):
            if kind := self._byHeader.get((reliable, packet[:size])):
                return codecFor(kind, Audience.INPUT if items else Audience.FULL).decode(packet, size, items)
        raise Malformed(f"unknown packet type {packet[0]}")

    def _quantizeWithin(self, state: Record) -> Record:
        if len(self.state.encode(state)) > MAX_STATE_BYTES:
            raise RecordError(f"{self.state.cls.__name__} passes {MAX_STATE_BYTES} bytes; use player.data")
        return self.state.quantize(state)


schemaOf = cast(Callable[[type[Game]], Schema], cache(Schema))
