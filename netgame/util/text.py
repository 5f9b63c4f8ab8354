"""Players' text, made safe to show."""

import re

# Controls, line breaks, direction overrides and lone surrogates. Joiners stay: scripts and emoji need them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, maxBytes: int) -> str:
    """`text` without control characters, cut to `maxBytes` of UTF-8 at a character's end."""
    if text.isascii() and text.isprintable():  # Names are made safe on every tick.
        return text[:maxBytes]
    return _UNSAFE.sub("", text[: 4 * maxBytes]).encode()[:maxBytes].decode(errors="ignore")


def checkText(value: object, call: str, argument: str) -> None:
    """For what a game's own code passes to `call`. Raises TypeError."""
    if not isinstance(value, str):
        raise TypeError(f"{call}: {argument} must be a str, not {value!r:.60}")
