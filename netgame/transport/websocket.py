"""The tunnel inside binary WebSocket messages, which are read as one stream."""

from wsproto import ConnectionType, WSConnection, events
from wsproto.connection import ConnectionState
from wsproto.utilities import RemoteProtocolError

from netgame.address import Reactor
from netgame.transport.channel import PacketProtocol, Traffic
from netgame.transport.tunnel import TunnelChannel


class WebSocketChannel(TunnelChannel):
    """A server's end; or, given the `request` to make, a client's.

    It uses wsproto directly, so that a connection is under the server's deadlines and limits from its first
    byte, and no message is ever buffered whole.
    """

    def __init__(
        self,
        reactor: Reactor,
        receiver: PacketProtocol,
        traffic: Traffic | None = None,
        request: events.Request | None = None,
    ) -> None:
        super().__init__(reactor, receiver, traffic)
        self._request = request
        self._socket = WSConnection(ConnectionType.CLIENT if request else ConnectionType.SERVER)
        self._early: list[bytes] = []

    def begin(self) -> None:
        if self._request:
            self._send(self._request)
        super().begin()

    def write(self, data: bytes) -> None:
        if self._socket.state is ConnectionState.OPEN:
            self._send(events.BytesMessage(data))
        elif self._request and self._socket.state is ConnectionState.CONNECTING:
            self._early.append(data)  # Only the join request: a client then waits for the answer.

    def close(self, reason: str) -> None:
        if self._socket.state in (ConnectionState.OPEN, ConnectionState.REMOTE_CLOSING):
            self._send(events.CloseConnection(1000))
        super().close(reason)

    def dataReceived(self, data: bytes) -> None:
        if not self.open:
            return
        try:
            self._socket.receive_data(data)
            for event in self._socket.events():
                self._handle(event)
                self.spendRecord()
                if not self.open:
                    return
        except (RemoteProtocolError, ValueError):
            self.traffic.dropped["malformed"] += 1
            super().close("the peer does not speak WebSocket")

    def _handle(self, event: events.Event) -> None:
        if isinstance(event, events.BytesMessage):
            super().dataReceived(bytes(event.data))
        elif isinstance(event, events.Request):
            self._send(events.AcceptConnection())
        elif isinstance(event, events.AcceptConnection):
            self.write(b"".join(self._early))
        elif isinstance(event, events.Ping):
            self._send(event.response())
        elif not isinstance(event, events.Pong):
            self.close("the WebSocket was refused or closed")

    def _send(self, event: events.Event) -> None:
        super().write(self._socket.send(event))
