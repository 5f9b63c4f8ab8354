"""A game's messages for version-1 clients, which number players and count time their own way."""

from functools import cache, lru_cache

from msgspec.structs import replace

from netgame.game.records import Message
from netgame.game.schema import Schema
from netgame.protocol import v2
from netgame.protocol.packet import MAX_PACKET_BYTES
from netgame.simulation.viewer import PackedMessage
from netgame.wire.record import Mark, fieldsOf


class V1Message(dict[tuple[int, float], bytes]):
    """One message's packets, by the client's slot for the player that it names and its clock offset."""

    def __init__(self, schema: Schema, packed: PackedMessage) -> None:
        self._schema = schema
        self._message = schema.readMessage(packed.packet, packed.reliable)
        self._aboutField = next(iter(_marked(type(self._message), Mark.PLAYER_ID)), None)
        #: The id of the player that it names.
        self.about: int | None = getattr(self._message, self._aboutField) if self._aboutField else None

    def __missing__(self, key: tuple[int, float]) -> bytes:
        message = shiftTimes(self._message, -key[1])
        if self._aboutField:
            setattr(message, self._aboutField, key[0])
        self[key] = self._schema.packMessage(message)
        return self[key]


@lru_cache(1)
def translate(schema: Schema, packed: PackedMessage) -> V1Message | None:
    """None for a message that has no packet type of its own, or is too long. One goes to many in a row."""
    envelope = v2.Envelope if packed.reliable else v2.LossyEnvelope
    fits = packed.packet[0] != envelope.TYPE and len(packed.packet) <= MAX_PACKET_BYTES - 2
    return V1Message(schema, packed) if fits else None


def shiftTimes(message: Message, seconds: float) -> Message:
    return replace(
        message, **{name: getattr(message, name) + seconds for name in _marked(type(message), Mark.MOMENT)}
    )


@cache
def _marked(kind: type[Message], mark: Mark) -> list[str]:
    return [field.name for field in fieldsOf(kind) if mark in field.marks]
