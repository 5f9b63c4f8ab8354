"""The hooks for one player on a proxy."""

from netgame.frontend.connection import HostedProtocol
from netgame.protocol.identity import Identity


class Ex0ProxyProtocol(HostedProtocol):
    #: Its `uuid`, `name` and `isGuest`; set from PUBLIC_CLIENT on.
    identity: Identity

    def switched(self, shardName: str) -> None:
        """Called when Zeus has given the player a shard: at login, after a transfer and after a crash."""
