"""Numbers that wrap on the wire and count on for ever inside."""


def unwrap(value: int, near: int, modulus: int) -> int:
    """The number closest to `near` that equals `value` modulo `modulus`."""
    half = modulus // 2
    return near + (value - near + half) % modulus - half
