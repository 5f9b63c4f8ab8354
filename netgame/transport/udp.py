"""A UDP socket that no peer can stall or stop."""

import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from twisted.internet.interfaces import IReactorFDSet, IReadDescriptor
from twisted.internet.protocol import DatagramProtocol
from twisted.python.failure import Failure
from zope.interface import implementer

from netgame.protocol.packet import MAX_PACKET_BYTES
from netgame.util.address import EVERY_ADDRESS, allowIpv4
from netgame.util.reactor import Reactor

#: Timers get their turn after this many datagrams. Twisted's own port counts bytes, so empty ones are free.
MAX_DATAGRAMS_PER_READ = 512
SERVER_BUFFER_BYTES = 4 * 1024 * 1024

Receiver = Callable[[bytes, Any], None]


class UdpSocket:
    """`sendto` is the socket's own, at less than half the cost of a port's `write`, and raises OSError."""

    def __init__(self, reactor: Reactor, port: int, interface: str, receive: Receiver) -> None:
        if IReactorFDSet.providedBy(reactor):
            self.port: Any = _Port(reactor, port, interface, receive)
        else:
            protocol: Any = DatagramProtocol()
            protocol.noisy, protocol.datagramReceived = False, receive
            self.port = reactor.listenUDP(port, protocol, interface, MAX_PACKET_BYTES + 1)
        self.sendto: Callable[[bytes, Any], object] = self.port.getHandle().sendto

    def widen(self) -> None:
        """Hold a whole tick's burst from every player, as far as the system allows."""
        for option in (socket.SO_RCVBUF, socket.SO_SNDBUF):
            with suppress(OSError):
                self.port.getHandle().setsockopt(socket.SOL_SOCKET, option, SERVER_BUFFER_BYTES)


@implementer(IReadDescriptor)
class _Port:
    """Unlike Twisted's, it logs nothing: a proxy opens one for every transfer."""

    def __init__(self, reactor: IReactorFDSet, port: int, interface: str, receive: Receiver) -> None:
        self._reactor = reactor
        self._receive = receive
        self._socket = socket.socket(
            socket.AF_INET6 if ":" in interface else socket.AF_INET, socket.SOCK_DGRAM
        )
        try:
            if interface == EVERY_ADDRESS:
                allowIpv4(self._socket)
            self._socket.bind((interface, port))
        except OSError:
            self._socket.close()
            raise
        self._socket.setblocking(False)
        reactor.addReader(self)

    def getHandle(self) -> socket.socket:
        return self._socket

    def fileno(self) -> int:
        return self._socket.fileno()

    def logPrefix(self) -> str:
        return "udp"

    def doRead(self) -> None:
        recvfrom, receive = self._socket.recvfrom, self._receive
        for _ in range(MAX_DATAGRAMS_PER_READ):
            try:
                data, address = recvfrom(MAX_PACKET_BYTES + 1)
            except BlockingIOError:
                return
            except OSError:
                # Windows reports a datagram that is too long, and each of ours that met a closed port.
                if self.fileno() < 0:
                    return
            else:
                receive(data, address)

    def stopListening(self) -> None:
        if self.fileno() >= 0:
            self._reactor.removeReader(self)
            self._socket.close()

    def connectionLost(self, reason: Failure) -> None:
        self._socket.close()
