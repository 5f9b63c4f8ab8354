"""Counting bytes and dropped packets."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Traffic:
    """Counts for all the connections of one server or client, whose factory owns it."""

    bytesIn: int = 0
    bytesOut: int = 0
    #: Connections that this end has closed, and whose last bytes may not have arrived yet.
    closing: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
