"""A UDP socket that no peer can stall or stop."""

import socket
from collections.abc import Callable
from typing import Any

from twisted.internet.protocol import DatagramProtocol

from netgame.address import Reactor
from netgame.wire.packet import MAX_PACKET_BYTES

#: Timers get their turn after this many datagrams. Twisted's own limit counts bytes, so empty ones are free.
MAX_DATAGRAMS_PER_READ = 512
RECEIVE_BUFFER_BYTES = 4 * 1024 * 1024


class UdpSocket(DatagramProtocol):
    """`sendto` is the socket's own, at less than half the cost of `write`, and raises OSError."""

    noisy = False

    def __init__(self, reactor: Reactor, port: int, interface: str, receive: Callable[[bytes, Any], None]):
        self.datagramReceived = receive  # type: ignore[method-assign, assignment]
        self.port = reactor.listenUDP(port, self, interface, MAX_PACKET_BYTES + 1)
        self.port.doRead = self._read
        self._socket = self.port.getHandle()
        self.sendto: Callable[[bytes, Any], object] = self._socket.sendto

    def widen(self) -> None:
        """Hold a whole tick's burst from every player."""
        for option in (socket.SO_RCVBUF, socket.SO_SNDBUF):
            self._socket.setsockopt(socket.SOL_SOCKET, option, RECEIVE_BUFFER_BYTES)

    def _read(self) -> None:
        recvfrom, receive = self._socket.recvfrom, self.datagramReceived
        for _ in range(MAX_DATAGRAMS_PER_READ):
            try:
                data, address = recvfrom(MAX_PACKET_BYTES + 1)
            except OSError:
                return
            receive(data, address)
