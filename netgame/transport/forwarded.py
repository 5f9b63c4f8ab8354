"""The headers in which a reverse proxy names its client."""

import re
from collections.abc import Sequence

from netgame.util.trust import Trust

Headers = Sequence[tuple[bytes, bytes]]

_FOR = re.compile(r'(?:^|;)\s*for="?([^";]*)', re.IGNORECASE)


def valuesOf(headers: Headers, name: bytes) -> list[str]:
    return [value.decode("latin-1") for key, value in headers if key == name]


def forwardedClient(trust: Trust, peer: str, headers: Headers) -> str | None:
    """None if the two headers disagree: a proxy that writes one passes on the other as the client sent it."""
    # Quotes are not honoured, or a client's open one would swallow the hop that the proxy appends.
    listed, elements = (
        [hop for value in valuesOf(headers, name) for hop in value.split(",")]
        for name in (b"x-forwarded-for", b"forwarded")
    )
    standard = [found[1] if (found := _FOR.search(element)) else "" for element in elements]
    clients = {trust.client(peer, hops) for hops in (listed, standard) if any(hops)} or {peer}
    return clients.pop() if len(clients) == 1 else None
