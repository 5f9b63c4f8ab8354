"""Hosts and ports."""

import socket
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from twisted.internet import tcp
from twisted.internet.abstract import isIPAddress, isIPv6Address
from twisted.internet.endpoints import HostnameEndpoint, TCP4ClientEndpoint, TCP6ClientEndpoint
from twisted.internet.interfaces import IReactorFDSet, IStreamClientEndpoint
from twisted.internet.protocol import Factory

from netgame.util.reactor import Port, Reactor

EVERY_ADDRESS = "::"


class Address(NamedTuple):
    """A host, by name or number, and a port."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str, defaultPort: int | None = None) -> Self:
        """Read `host:port` or `[::1]:port`. Raises ValueError."""
        with suppress(ValueError):
            parts = urlsplit("//" + text.strip())
            port = defaultPort if parts.port is None else parts.port
            if parts.hostname and port is not None and parts.netloc == text.strip() and "@" not in text:
                return cls(parts.hostname, port)
        raise ValueError(f"{text!r} is not an address such as 127.0.0.1:25045 or [::1]:25045")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def isLoopback(self) -> bool:
        if isIPAddress(self.host) or isIPv6Address(self.host):
            return ip_address(self.host).is_loopback
        return self.host == "localhost"

    def endpoint(self, reactor: Reactor, timeout: int = 5) -> IStreamClientEndpoint:
        """A TCP endpoint that dials this address."""
        if isIPAddress(self.host):
            return TCP4ClientEndpoint(reactor, self.host, self.port, timeout)
        if isIPv6Address(self.host):
            return TCP6ClientEndpoint(reactor, self.host, self.port, timeout)
        return HostnameEndpoint(reactor, self.host, self.port, timeout)

    def listen(self, reactor: Reactor, factory: Factory, backlog: int = 50) -> Port:
        """A TCP port bound to this address. Raises CannotListenError."""
        if self.host == EVERY_ADDRESS and IReactorFDSet.providedBy(reactor):
            port = _DualStackPort(self.port, factory, backlog, self.host, reactor)
            port.startListening()
            return port
        return reactor.listenTCP(self.port, factory, backlog, self.host)


def allowIpv4(unbound: socket.socket) -> None:
    """Twisted leaves it to the system whether an IPv6 socket takes IPv4 too, and on Windows it does not."""
    unbound.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)


class _DualStackPort(tcp.Port):
    """A Port on every address, IPv4's too."""

    def createInternetSocket(self) -> socket.socket:
        unbound: socket.socket = super().createInternetSocket()
        allowIpv4(unbound)
        return unbound
