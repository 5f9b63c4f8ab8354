"""A game's messages for version 1, which names players by their slots and is shown a smaller clock."""

from collections.abc import Iterable
from functools import cache, lru_cache

from msgspec.structs import replace

from netgame.game.records import Message
from netgame.game.schema import Schema
from netgame.protocol.packet import MAX_PACKET_BYTES
from netgame.simulation.viewer import PackedMessage
from netgame.wire.record import Mark, RecordError, fieldsOf

#: In a message, for a player whom the client does not know.
NO_SLOT = 255

_Key = tuple[tuple[int | None, ...], float]


class V1Message(dict[_Key, bytes]):
    """One message's packets, by a client's slots for the players that it names and by its clock offset.

    One that version 1 has no room for is empty. `packetsOf` keeps the newest.
    """

    def __init__(self, schema: Schema, message: Message) -> None:
        self._schema, self._message = schema, message
        self.about = playerIds(message)

    def __missing__(self, key: _Key) -> bytes:
        slots = [NO_SLOT if slot is None else slot for slot in key[0]]
        try:
            packet = self._schema.messages.pack(translated(self._message, slots, -key[1]), original=True)
        except RecordError:
            packet = b""
        return self.setdefault(key, packet if len(packet) <= MAX_PACKET_BYTES - 2 else b"")


@lru_cache(1)
def packetsOf(schema: Schema, packed: PackedMessage) -> V1Message | None:
    """None for a message that has no packet type of its own. One goes to many clients in a row."""
    message = schema.messages.read(packed.packet, packed.reliable)
    return None if message is None or message.TYPE is None else V1Message(schema, message)


def playerIds(message: Message) -> list[int]:
    return [getattr(message, name) for name in _marked(type(message), Mark.PLAYER_ID)]


def translated(message: Message, players: Iterable[int], seconds: float) -> Message:
    """With `players` in place of its `playerIds`, and its times later by `seconds`."""
    shifted = {name: getattr(message, name) + seconds for name in _marked(type(message), Mark.MOMENT)}
    return replace(
        message, **shifted, **dict(zip(_marked(type(message), Mark.PLAYER_ID), players, strict=True))
    )


@cache
def _marked(kind: type[Message], mark: Mark) -> list[str]:
    return [field.name for field in fieldsOf(kind) if mark in field.marks]
