"""A server or a proxy with its ports, as one service."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from twisted.application.service import Service
from twisted.internet.defer import Deferred
from twisted.logger import Logger

from netgame.status.server import ServerStatus
from netgame.status.site import StatusSite
from netgame.transport.listen import Listener, PacketFactory
from netgame.util.address import Address
from netgame.util.errors import SetupError
from netgame.util.trust import Trust
from netgame.util.user import User

log = Logger("netgame")


class Component(Protocol):
    def start(self) -> None: ...
    def stop(self) -> Deferred[Any]: ...


def parseAddress(text: str, option: str) -> Address:
    try:
        return Address.parse(text)
    except ValueError as error:
        raise SetupError(f"{option}: {error}") from None


def statusAddress(option: str | None, configured: Address | None, place: str) -> tuple[Address | None, str]:
    """`--status`, or else the `status` of the server at `place`; and which it was, for a SetupError."""
    return (parseAddress(option, "--status"), "--status") if option else (configured, f"{place}.status")


class ListeningService(Service):
    """`parts` start in order and stop in reverse. `listen` binds before the start, to fail early."""

    def __init__(self, title: str, front: PacketFactory, parts: Sequence[Component]) -> None:
        self.title = title
        self.front = front
        self.parts = list(parts)
        self.address: Address | None = None
        self._listener = Listener(front)
        self._extras: list[str] = []

    def listen(
        self,
        address: Address,
        place: str,
        tunnel: str | None = None,
        webSocket: str | None = None,
        trust: Trust | None = None,
    ) -> None:
        """`place` says where the addresses were given, for the SetupError."""
        try:
            self.address = self._listener.listen(address)
            for kind, description in (("tunnel", tunnel), ("websocket", webSocket)):
                if description:
                    self._listener.listenStream(
                        description, address.host, kind == "websocket", trust or Trust()
                    )
                    self._extras.append(f", {kind} {description}")
        except SetupError as error:
            self._listener.stop()
            raise SetupError(f"{place}: {error}; stop what uses it, or choose another") from None

    def serveStatus(
        self, status: ServerStatus, address: Address | None, place: str, folder: Path, user: User | None
    ) -> None:
        """Given an address, serve the pages there until the other parts have stopped. Raises SetupError."""
        if address is None:
            return
        try:
            self.parts.insert(0, StatusSite(self.front.reactor, status.pages(), address, folder, place, user))
        except SetupError:
            self._listener.stop()
            raise

    def startService(self) -> None:
        super().startService()
        for part in self.parts:
            part.start()
        if self.address is not None:
            where = f"{self.address} (TCP and UDP){''.join(self._extras)}"
            log.info("{title} listens on {where}", title=self.title, where=where)

    def stopService(self) -> Deferred[None]:
        super().stopService()
        return Deferred.fromCoroutine(self._stop())

    async def _stop(self) -> None:
        for part in reversed(self.parts):
            await part.stop()
        await self._listener.stop()
