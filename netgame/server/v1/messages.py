"""A game's message on its way to many clients."""

from functools import cache

from msgspec.structs import replace

from netgame.game.records import Message
from netgame.game.schema import Schema
from netgame.protocol.packet import MAX_PACKET_BYTES
from netgame.wire.codec import codecFor
from netgame.wire.fields import Mark
from netgame.wire.record import fieldsOf


class Outgoing(dict[tuple[int, float], bytes]):
    """`packet` is for version 2. Indexed by a slot and a clock offset, it gives version 1's."""

    def __init__(self, schema: Schema, message: Message, time: float) -> None:
        self._schema = schema
        self.time = time
        self.packet = schema.packMessage(message)
        self.reliable = message.RELIABLE
        self.isOriginal = message.TYPE is not None and len(self.packet) <= MAX_PACKET_BYTES - 2
        # Version 1's packets are made after the hook, which may change the message meanwhile.
        self._message = codecFor(type(message)).clone(message) if self.isOriginal else message
        self._aboutField = next(iter(_marked(type(message), Mark.PLAYER_ID)), None)
        #: The id of the player that it names.
        self.about: int | None = getattr(message, self._aboutField) if self._aboutField else None

    def __missing__(self, key: tuple[int, float]) -> bytes:
        message = shiftTimes(self._message, -key[1])
        if self._aboutField:
            setattr(message, self._aboutField, key[0])
        self[key] = self._schema.packMessage(message)
        return self[key]


def shiftTimes(message: Message, seconds: float) -> Message:
    return replace(
        message, **{name: getattr(message, name) + seconds for name in _marked(type(message), Mark.MOMENT)}
    )


@cache
def _marked(kind: type[Message], mark: Mark) -> list[str]:
    return [field.name for field in fieldsOf(kind) if mark in field.marks]
