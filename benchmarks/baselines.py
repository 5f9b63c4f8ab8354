"""Bare Twisted programs that move the same bytes and do nothing else."""

import sys
from typing import Any

from twisted.internet import reactor as globalReactor
from twisted.internet.protocol import DatagramProtocol, Factory
from twisted.internet.task import LoopingCall
from twisted.protocols.basic import LineOnlyReceiver

reactor: Any = globalReactor

#: To a Pong and to a Time Request.
ANSWERS = {11: b"\x0c" + bytes(12), 105: b"\x6a" + bytes(9)}


class Relay(DatagramProtocol):
    """Sends updates, pings and answers of the real sizes and rates, and passes on `share` of the shots."""

    transport: Any

    def __init__(self, updateBytes: int, share: float) -> None:
        self._update = b"\2" + bytes(updateBytes - 1)
        self._share = share
        self._owed = 0.0
        self._latest: dict[Any, bytes] = {}
        LoopingCall(self._send, self._update).start(0.05)
        LoopingCall(lambda: self._send(b"\x0a" + bytes(4 + 2 * len(self._latest)))).start(2.5)

    def datagramReceived(self, datagram: bytes, addr: Any) -> None:
        self._latest[addr] = datagram
        if datagram[0] in ANSWERS:
            self.transport.write(ANSWERS[datagram[0]], addr)
        elif datagram[0] == 3:
            self._owed += self._share
            if self._owed >= 1:
                self._owed -= 1
                action = b"\4\0" + datagram[1:]
                for other in self._latest:
                    if other != addr:
                        self.transport.write(action, other)

    def _send(self, datagram: bytes) -> None:
        for address in self._latest:
            self.transport.write(datagram, address)


class Forwarder(DatagramProtocol):
    """Gives each client a socket of its own toward the server."""

    transport: Any

    def __init__(self, serverPort: int) -> None:
        self._server = ("127.0.0.1", serverPort)
        self._legs: dict[Any, Any] = {}

    def datagramReceived(self, datagram: bytes, addr: Any) -> None:
        if addr not in self._legs:
            leg: Any = DatagramProtocol()
            leg.datagramReceived = lambda answer, _: self.transport.write(answer, addr)
            self._legs[addr] = reactor.listenUDP(0, leg, "127.0.0.1")
        self._legs[addr].write(datagram, self._server)


class LineRelay(LineOnlyReceiver):
    """Answers each of a transfer's lines with lines like Zeus's. It reads only the type and the id."""

    delimiter = b"\n"
    links: dict[bytes, "LineRelay"] = {}
    #: For each type: whom to answer, with what type, and how many more bytes that has.
    ANSWERS = {
        b"save_player_data": [("self", b"player_data_saved", 0)],
        b"init_transfer": [("other", b"receive_player_request", 160)],
        b"reply_receive_player_request": [("other", b"accept_transfer", 0)],
        b"transfer_player_data": [("other", b"transfer_player_data", 60)],
        b"load_player_data": [("self", b"player_data", 4140)],
        b"ready_player_transfer": [
            ("self", b"commit_transfer", 50),
            ("other", b"commit_transfer", 50),
            ("gate", b"transfer_player_bungee", 180),
        ],
    }

    def lineReceived(self, line: bytes) -> None:
        _, _, _, kind, _, _, _, id, _ = line.split(b'"', 8)
        if kind == b"hello":
            self.links[id], self._otherName = self, b"bob" if id == b"alice" else b"alice"
            self.transport.setTcpNoDelay(True)
        for whom, answer, size in self.ANSWERS.get(kind, ()):
            link = self if whom == "self" else self.links[self._otherName if whom == "other" else b"gate"]
            link.sendLine(b'{"type":"%b","id":"%b","more":"%b"}' % (answer, id, b"x" * size))


if __name__ == "__main__":
    kind, port, *more = sys.argv[1:]
    if kind == "lines":
        reactor.listenTCP(int(port), Factory.forProtocol(LineRelay), interface="127.0.0.1")
    else:
        protocol = Relay(int(more[0]), float(more[1])) if kind == "relay" else Forwarder(int(more[0]))
        reactor.listenUDP(int(port), protocol, "127.0.0.1")
    print("ready", flush=True)
    reactor.run()
