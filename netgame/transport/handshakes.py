"""Pacing a server's TLS handshakes, so that no number of them holds up a tick."""

from collections.abc import Callable
from functools import cache

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from netgame.transport.serverkey import ServerKey
from netgame.util.reactor import Reactor
from netgame.util.turns import TurnQueue

HANDSHAKES_PER_SECOND, HANDSHAKES_BURST = 800, 16


class HandshakeQueue(TurnQueue):
    """Each step costs as much as signing with the server's key. A server's table of connections owns it."""

    def __init__(self, reactor: Reactor) -> None:
        super().__init__(reactor, HANDSHAKES_PER_SECOND, HANDSHAKES_BURST)
        #: Asked for each connection. Whoever runs the server replaces it with a key that lasts.
        self.key: Callable[[], ServerKey] = cache(lambda: ServerKey(Ed25519PrivateKey.generate()))

    def cost(self) -> float:
        return self.key().cost
