"""A server or a proxy with its ports, as one service."""

from collections.abc import Awaitable, Sequence
from pathlib import Path
from typing import Protocol

from twisted.application.service import Service
from twisted.internet.defer import Deferred
from twisted.logger import Logger

from netgame.status.server import ServerStatus
from netgame.status.site import StatusSite
from netgame.transport.listen import Listener, PacketFactory
from netgame.transport.stream import flushed
from netgame.util.address import Address
from netgame.util.errors import SetupError
from netgame.util.trust import NO_TRUST, Trust
from netgame.util.user import User

log = Logger("netgame")


class Component(Protocol):
    """What a ListeningService starts and stops: a factory, or the status site."""

    def start(self) -> None: ...
    def stop(self) -> Awaitable[object]: ...


def statusAddress(option: str | None, configured: Address | None, place: str) -> tuple[Address | None, str]:
    """`--status`, or else the `status` of the server at `place`; and which it was, for a SetupError."""
    try:
        return (Address.parse(option), "--status") if option else (configured, f"{place}.status")
    except ValueError as error:
        raise SetupError(f"--status: {error}") from None


class ListeningService(Service):
    """Owns a server's ports and components; twistd, `serve` or a Host owns it. `front` takes the clients.

    Components start in order and stop in reverse. Unlike in a MultiService, each has stopped before the next
    is told to, so that a shard's last saves still find their store.
    """

    def __init__(self, title: str, front: PacketFactory, components: Sequence[Component]) -> None:
        self.front = front
        self.address: Address | None = None
        #: Set by `serveStatus`, whether or not there are pages.
        self.status: ServerStatus | None = None
        self._title = title
        self._components = list(components)
        self._listener = Listener(front)
        self._extras: list[str] = []

    def listen(
        self,
        address: Address,
        place: str,
        tunnel: str | None = None,
        webSocket: str | None = None,
        trust: Trust = NO_TRUST,
    ) -> None:
        """Bind before the start, to fail early. `place` says where the addresses were given, for an error."""
        try:
            self.address = self._listener.listen(address)
            for kind, description in (("tunnel", tunnel), ("websocket", webSocket)):
                if description:
                    self._listener.listenStream(description, address.host, kind == "websocket", trust)
                    self._extras.append(f", {kind} {description}")
        except SetupError as error:
            self._listener.stop()
            raise SetupError(f"{place}: {error}; stop what uses it, or choose another") from None

    def serveStatus(
        self, status: ServerStatus, address: Address | None, place: str, folder: Path, user: User | None
    ) -> None:
        """Given an address, serve the pages there until all else has stopped. Raises SetupError."""
        self.status = status
        if address is None:
            return
        try:
            site = StatusSite(self.front.reactor, status.pages(), address, folder, place, user)
        except SetupError:
            self._listener.stop()
            raise
        self._components.insert(0, site)

    def startService(self) -> None:
        super().startService()
        for component in self._components:
            component.start()
        if self.address is not None:
            where = f"{self.address} (TCP and UDP){''.join(self._extras)}"
            log.info("{title} listens on {where}", title=self._title, where=where)

    def stopService(self) -> Deferred[None]:
        super().stopService()
        return Deferred.fromCoroutine(self._stop())

    async def _stop(self) -> None:
        for component in reversed(self._components):
            await component.stop()
        await self._listener.stop()
        await flushed(self.front.reactor, self.front.traffic)
