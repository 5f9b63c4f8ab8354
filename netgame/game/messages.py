"""A game's messages as packets."""

import hashlib
from collections.abc import Sequence

from msgspec import to_builtins

from netgame.game.records import Message
from netgame.protocol import identity, proxy, rooms, v1, v3
from netgame.protocol.build import MessageShape
from netgame.protocol.packet import MAX_MESSAGE_BYTES, Packet
from netgame.util.gamejson import JsonObject
from netgame.wire.codec import Audience, codecFor
from netgame.wire.record import Malformed, RecordError
from netgame.wire.values import Budget

#: So that a lossy message fits one datagram, with what goes before it.
MAX_LOSSY_MESSAGE_BYTES = 1203

_TAKEN_TYPES = {
    (kind.RELIABLE, kind.TYPE)
    for module in (identity, rooms, v1, v3)
    for kind in vars(module).values()
    if isinstance(kind, type) and issubclass(kind, Packet) and hasattr(kind, "TYPE")
} | {(reliable, number) for reliable in (True, False) for number in (*proxy.TYPES, 255)}
_ENVELOPES = {True: v3.Envelope.TYPE, False: v3.LossyEnvelope.TYPE}
_HEAD_BYTES = 5


class MessageCodec:
    """Names each class by a hash, so that other classes may come and go. The game's Schema owns it.

    With `original`, a message that has a packet type of its own is as version 1 has it.
    """

    def __init__(self, gameName: str, kinds: Sequence[type[Message]]) -> None:
        self._gameName = gameName
        self.shapes = {kind: shapeOf(kind.__name__, _describe(kind)) for kind in kinds}
        self._heads = {
            kind: bytes([_ENVELOPES[kind.RELIABLE]]) + shape.id.to_bytes(4)
            for kind, shape in self.shapes.items()
        }
        self._kinds: dict[tuple[bool, bytes], type[Message]] = {}
        names: dict[int, str] = {}
        for kind in kinds:
            if (id := self.shapes[kind].id) in names:
                raise RecordError(
                    f"{gameName}.messages cannot tell {kind.__name__} from {names[id]}; rename one"
                )
            names[id], self._kinds[kind.RELIABLE, self._heads[kind]] = kind.__name__, kind
            if kind.TYPE is not None:
                key = kind.RELIABLE, bytes([kind.TYPE])
                if (kind.RELIABLE, kind.TYPE) in _TAKEN_TYPES or key in self._kinds:
                    raise RecordError(f"{kind.__name__}: packet type {kind.TYPE} is taken")
                self._kinds[key] = kind

    def pack(self, message: Message, original: bool = False) -> bytes:
        kind = type(message)
        if isinstance(message, type):
            raise RecordError(f"send {message.__name__}(), not the class itself")
        if kind not in self._heads:
            raise RecordError(f"{kind.__name__} is not listed in {self._gameName}.messages")
        if original and kind.TYPE is not None:
            return bytes([kind.TYPE]) + codecFor(kind, Audience.ORIGINAL).encode(message)
        packet = self._heads[kind] + codecFor(kind).encode(message)
        limit = MAX_MESSAGE_BYTES if kind.RELIABLE else MAX_LOSSY_MESSAGE_BYTES
        if len(packet) > limit:
            raise RecordError(
                f"{kind.__name__} takes {len(packet)} bytes with its header; the limit is {limit}"
            )
        return packet

    def toPayload(self, message: Message) -> JsonObject:
        """For Zeus to pass to other servers, which may run another release."""
        packet, shape = self.pack(message), self.shapes[type(message)]
        return {"shape": to_builtins(shape), "packet": packet.hex(), "reliable": message.RELIABLE}

    def fromPayload(self, payload: JsonObject) -> Message | None:
        """None for a program's own payload, or a message that this release lacks or has otherwise."""
        if payload.get("shape") not in to_builtins(list(self.shapes.values())):
            return None
        return self.read(bytes.fromhex(payload["packet"]), payload["reliable"])

    def read(
        self, packet: bytes, reliable: bool, items: Budget | None = None, original: bool = False
    ) -> Message | None:
        """None for a class that this release lacks. A client's message spends a budget of list `items`."""
        if packet[0] == _ENVELOPES[reliable] and len(packet) >= _HEAD_BYTES:
            kind = self._kinds.get((reliable, packet[:_HEAD_BYTES]))
            audience = Audience.INPUT if items else Audience.FULL
            return codecFor(kind, audience).decode(packet, _HEAD_BYTES, items) if kind else None
        if original and (kind := self._kinds.get((reliable, packet[:1]))):
            return codecFor(kind, Audience.ORIGINAL).decode(packet, 1, items)
        raise Malformed(f"unknown packet type {packet[0]}")


def shapeOf(name: str, fields: str) -> MessageShape:
    return MessageShape(_hash(name), _hash(fields))


def _describe(kind: type[Message]) -> str:
    return f"{codecFor(kind).description}{kind.RELIABLE}"


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:4])
