"""The messages of the Zeus protocol, to lines of JSON and back."""

from collections.abc import Callable
from typing import Union

import msgspec

from netgame.cluster import messages as m
from netgame.util.jsonstruct import MessagePart


class MalformedLine(Exception):
    """A line that is no message. `id` is the one it seems to have."""

    def __init__(self, problem: str, line: bytes) -> None:
        super().__init__(problem[: m.MAX_TEXT_BYTES])
        try:
            self.id: str | None = msgspec.json.decode(line, type=_Identified).id
        except (ValueError, RecursionError, msgspec.DecodeError):
            self.id = None


class _Identified(MessagePart):
    """Any object with an id."""

    id: m.Id


_TYPES = tuple({*m.ZeusMessage.__subclasses__(), *m.IdMessage.__subclasses__()} - {m.IdMessage})
_decode: Callable[[bytes], m.ZeusMessage] = msgspec.json.Decoder(Union[_TYPES]).decode  # noqa: UP007


def encode(message: m.ZeusMessage) -> bytes:
    return msgspec.json.encode(message) + b"\n"


def decode(line: bytes) -> m.ZeusMessage:
    """Raises MalformedLine."""
    try:
        return _decode(line)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise MalformedLine(str(error), line) from None


def typeOf(message: m.ZeusMessage) -> str:
    return str(message.__struct_config__.tag)
