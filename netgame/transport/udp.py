"""A UDP socket that no peer can stall or stop."""

import socket
from collections.abc import Callable
from contextlib import suppress

from twisted.internet.interfaces import IReactorFDSet, IReadDescriptor
from twisted.internet.protocol import DatagramProtocol
from twisted.python.failure import Failure
from zope.interface import implementer

from netgame.protocol.packet import MAX_PACKET_BYTES
from netgame.transport.cipher import SEAL_BYTES
from netgame.util.address import EVERY_ADDRESS, allowIpv4
from netgame.util.reactor import Reactor, SocketAddress, UdpPort

#: Timers get their turn after this many datagrams, and more for each peer; or a server whose ticks are slow
#: would never empty its socket, and every move would come too late. Twisted's own port counts only bytes.
MAX_DATAGRAMS_PER_READ, DATAGRAMS_PER_PEER = 512, 8
SERVER_BUFFER_BYTES = 4 * 1024 * 1024
#: One more than the longest, so that a longer one is seen to be.
_READ_BYTES = MAX_PACKET_BYTES + SEAL_BYTES + 1

Receiver = Callable[[bytes, SocketAddress], None]


class UdpSocket:
    """A bound socket, real or simulated. A DatagramDemux or a ClientChannel owns it."""

    def __init__(
        self, reactor: Reactor, port: int, interface: str, receive: Receiver, peers: Callable[[], int] = int
    ) -> None:
        if IReactorFDSet.providedBy(reactor):
            self.port: UdpPort = _QuietPort(reactor, port, interface, receive, peers)
        else:
            protocol = DatagramProtocol()
            vars(protocol).update(noisy=False, datagramReceived=receive)
            self.port = reactor.listenUDP(port, protocol, interface, _READ_BYTES)
        #: The socket's own, at less than half the cost of a port's `write`. It raises OSError.
        self.sendto: Callable[[bytes, SocketAddress], object] = self.port.getHandle().sendto

    def widen(self) -> None:
        """Hold a whole tick's burst from every player, as far as the system allows."""
        if isinstance(handle := self.port.getHandle(), socket.socket):
            for option in (socket.SO_RCVBUF, socket.SO_SNDBUF):
                with suppress(OSError):
                    handle.setsockopt(socket.SOL_SOCKET, option, SERVER_BUFFER_BYTES)

    def stopListening(self) -> object:
        """Call it once. It lets go of the port, through which it would keep its owner alive."""
        port, self.sendto = self.port, _sendWhenClosed
        del self.port
        return port.stopListening()


def _sendWhenClosed(packet: bytes, address: SocketAddress) -> None:
    raise OSError("the socket is closed")


@implementer(IReadDescriptor)
class _QuietPort:
    """A UdpSocket's port. Unlike Twisted's, it logs nothing: a proxy opens one for every transfer."""

    def __init__(
        self, reactor: IReactorFDSet, port: int, interface: str, receive: Receiver, peers: Callable[[], int]
    ) -> None:
        self._reactor = reactor
        self._receive, self._peers = receive, peers
        family = socket.AF_INET6 if ":" in interface else socket.AF_INET
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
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
        for _ in range(MAX_DATAGRAMS_PER_READ + DATAGRAMS_PER_PEER * self._peers()):
            try:
                data, address = recvfrom(_READ_BYTES)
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
