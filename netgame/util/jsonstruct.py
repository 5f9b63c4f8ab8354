"""The base of what servers send each other as JSON."""

import re

import msgspec


def snakeCase(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


class MessagePart(msgspec.Struct, rename=snakeCase, omit_defaults=True, gc=False):
    """An object inside a message."""


class FrozenPart(msgspec.Struct, rename=snakeCase, omit_defaults=True, gc=False, frozen=True):
    """One that can be a key."""
