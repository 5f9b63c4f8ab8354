"""The hooks for one player on a proxy."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netgame.game.protocol import ConnectionProtocol
from netgame.protocol.identity import Identity

if TYPE_CHECKING:
    from netgame.proxy.factory import Ex0ProxyFactory


class Ex0ProxyProtocol(ConnectionProtocol):
    """Subclass it to react to one player, whose connection owns it."""

    factory: Ex0ProxyFactory
    #: Its `uuid`, `name` and `isGuest`; set from PUBLIC_CLIENT on.
    identity: Identity

    def switched(self, shardName: str) -> None:
        """Called when Zeus has given the player a shard: at login, after a transfer and after a crash."""
