"""The base of the codes that come with a sentence."""

from enum import StrEnum
from typing import Self


class TextEnum(StrEnum):
    """Each member is spelled as on the wire, and has a `text` that a player can act on."""

    text: str

    def __new__(cls, code: str, text: str = "") -> Self:
        member = str.__new__(cls, code)
        member._value_, member.text = code, text
        return member
