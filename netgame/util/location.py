"""A point in a world."""

import msgspec


class Location(msgspec.Struct, frozen=True):
    """Where something stands. `z` is height."""

    world: str
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
