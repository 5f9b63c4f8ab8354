"""The tunnel inside binary WebSocket messages, which are read as one stream."""

import re
from http import HTTPStatus

from wsproto import ConnectionType, WSConnection, events
from wsproto.connection import ConnectionState
from wsproto.events import Request
from wsproto.frame_protocol import CloseReason
from wsproto.utilities import RemoteProtocolError

from netgame.transport.channel import PacketProtocol, TunnelChannel
from netgame.util.reactor import Reactor
from netgame.util.traffic import Traffic

_CLOSE_CODES = {"malformed": CloseReason.PROTOCOL_ERROR, "flood": CloseReason.POLICY_VIOLATION}
_FOR = re.compile(r'(?:^|;)\s*for="?([^";]*)', re.IGNORECASE)


class WebSocketChannel(TunnelChannel):
    """A server's end of a WebSocket; or, given the `request` to make, a client's."""

    def __init__(
        self, reactor: Reactor, receiver: PacketProtocol, traffic: Traffic, request: Request | None = None
    ) -> None:
        super().__init__(reactor, receiver, traffic)
        self._request = request
        # With bare wsproto, deadlines and limits hold from the first byte, and no message is buffered whole.
        self._socket = WSConnection(ConnectionType.CLIENT if request else ConnectionType.SERVER)
        self._first = b""
        self._closeCode: int | None = None

    def begin(self) -> None:
        if self._request:
            self._send(self._request)
        self.publicNames = self.trust.publicNames
        super().begin()

    def writeStream(self, data: bytes) -> None:
        if data and self._socket.state is ConnectionState.OPEN:
            self._send(events.BytesMessage(data))
        elif self._request and self._socket.state is ConnectionState.CONNECTING:
            self._first += data  # Only the hello or the join request: a client then waits for the answer.

    def hangUp(self) -> None:
        if self._socket.state in (ConnectionState.OPEN, ConnectionState.REMOTE_CLOSING):
            self._send(events.CloseConnection(self._closeCode or CloseReason.NORMAL_CLOSURE))
        super().hangUp()

    def closeFor(self, fault: str, reason: str) -> None:
        self._closeCode = self._closeCode or _CLOSE_CODES[fault]
        super().closeFor(fault, reason)

    def dataReceived(self, data: bytes) -> None:
        if self.hasHungUp:
            return
        try:
            self._socket.receive_data(data)
            for event in self._socket.events():
                self._handle(event)
                self.spendRecord()
                if self.hasHungUp:
                    return
        except (RemoteProtocolError, ValueError) as error:
            if not self._request and self._socket.state is ConnectionState.CONNECTING:
                self._send(getattr(error, "event_hint", None) or events.RejectConnection())
            self.closeFor("malformed", "the peer does not speak WebSocket")

    def _handle(self, event: events.Event) -> None:
        if isinstance(event, events.BytesMessage):
            super().dataReceived(bytes(event.data))
        elif isinstance(event, Request):
            self._answer(event)
        elif isinstance(event, events.AcceptConnection):
            self.writeStream(self._first)
        elif isinstance(event, events.Ping):
            self._send(event.response())
        elif isinstance(event, events.RejectConnection):
            self.hasHeard = True
            self.close(f"the WebSocket was refused with HTTP status {event.status_code}")
        elif isinstance(event, events.TextMessage):
            self._closeCode = CloseReason.UNSUPPORTED_DATA
            self.closeFor("malformed", "the peer sent text, where only binary messages are taken")
        elif isinstance(event, events.CloseConnection):
            # wsproto reports a bad frame as a close too, with the code to send, but stays open.
            self._closeCode = event.code
            if self._socket.state is ConnectionState.OPEN:
                self.closeFor("malformed", "the peer sent a bad WebSocket frame")
            else:
                self.close("the WebSocket was closed")
                self.hangUp()

    def _answer(self, request: Request) -> None:
        if len(clients := self._forwardedClients(request)) > 1:
            reason = "Forwarded and X-Forwarded-For disagree; have the reverse proxy set or clear both"
            self._refuse(HTTPStatus.BAD_REQUEST, reason)
            return
        [self.host] = clients
        for origin in _header(request, b"origin"):
            if not self.trust.allowsOrigin(origin, request.host):
                reason = f"a web page of {origin[:128]!r}; if it is yours, add it to the allowed origins"
                self._refuse(HTTPStatus.FORBIDDEN, reason)
                return
        self._send(events.AcceptConnection())
        self.confirmHost(self.host)

    def _forwardedClients(self, request: Request) -> set[str]:
        """The client by each header. A proxy that writes one passes on the other as the client sent it."""
        # Quotes are not honoured, or a client's open one would swallow the hop that the proxy appends.
        listed = ",".join(_header(request, b"x-forwarded-for")).split(",")
        elements = ",".join(_header(request, b"forwarded")).split(",")
        standard = [found[1] if (found := _FOR.search(element)) else "" for element in elements]
        peer = self.proxiedHost()
        return {self.trust.client(peer, hops) for hops in (listed, standard) if any(hops)} or {peer}

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self._send(events.RejectConnection(status))
        self.receiver.handshakeRefused(reason)
        self.close(reason)

    def _send(self, event: events.Event) -> None:
        super().writeStream(self._socket.send(event))


def _header(request: Request, name: bytes) -> list[str]:
    return [value.decode("latin-1") for key, value in request.extra_headers if key == name]
