"""Opening a client's connection."""

import re
import string
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self, cast
from urllib.parse import quote, urlsplit

from twisted.internet.defer import Deferred
from twisted.internet.endpoints import clientFromString, wrapClientTLS
from twisted.internet.interfaces import IStreamClientEndpoint
from twisted.internet.ssl import optionsForClientTLS
from twisted.protocols.tls import TLSMemoryBIOProtocol
from twisted.python.failure import Failure
from wsproto.events import Request

from netgame.transport.channel import Channel, PacketProtocol, TunnelChannel
from netgame.transport.clientchannel import ClientChannel
from netgame.transport.listen import ChannelFactory, PacketFactory, streamFactory
from netgame.transport.local import LocalChannel, LocalEndpoint
from netgame.transport.roots import addPublicRoots
from netgame.transport.tls import TlsStream
from netgame.transport.websocket import WebSocketChannel
from netgame.util.address import Address
from netgame.util.errors import SetupError
from netgame.util.reactor import Reactor
from netgame.util.traffic import Traffic

DEFAULT_PORT = 25045
_ENDPOINT_HOST = re.compile(r"(?:^(?:tcp|tls|ssl):(?!\w+=)|:host=)((?:\\.|[^:])+)")


@dataclass
class Dialer:
    """A way to reach one server. A client or a proxy keeps it for as long as it may dial."""

    reactor: Reactor
    endpoint: IStreamClientEndpoint
    kind: Callable[[Reactor, PacketProtocol, Traffic], Channel]
    needsRoots: bool = False
    #: What the server is remembered as, and the host that its certificate must be for.
    name: str = ""
    host: str = ""
    #: Whether the endpoint's own TLS checks the server's certificate.
    isCertified: bool = False
    #: The host and port of a `wss://` URL, which a proof of identity may sign in place of our TLS.
    publicName: str = ""
    #: Of the server's key, if the address gave one.
    fingerprint: str | None = None

    @property
    def isLocal(self) -> bool:
        return isinstance(self.endpoint, LocalEndpoint)

    @classmethod
    def to(cls, reactor: Reactor, server: str | Address | PacketFactory) -> Self:
        """`server` is a local factory, `HOST[:PORT]`, `ws[s]://HOST:PORT` or `tunnel|websocket:ENDPOINT`.

        Text may end with `#FINGERPRINT`.
        """
        if not isinstance(server, str | Address):
            return cls(reactor, LocalEndpoint(reactor, streamFactory(server, LocalChannel)), LocalChannel)
        address, mark, fingerprint = str(server).partition("#")
        if "://" in address and len(fingerprint) < 16:  # A URL's own fragment, too short to be meant as one.
            mark = fingerprint = ""
        try:
            if mark and not re.fullmatch("[0-9a-fA-F]{64}", fingerprint):
                raise ValueError("after # comes a fingerprint, which is 64 hexadecimal digits")
            dialer = cls._parse(reactor, address)
        except Exception as error:  # Each endpoint parser has errors of its own.
            raise SetupError(f"cannot dial {server}: {error}") from None
        dialer.fingerprint = fingerprint.lower() or None
        return dialer

    @classmethod
    def _parse(cls, reactor: Reactor, server: str) -> Self:
        scheme, _, description = server.partition(":")
        if scheme in ("tunnel", "websocket") and not description.isdigit():
            webSocket = partial(WebSocketChannel, request=Request("localhost", "/"))
            kind = TunnelChannel if scheme == "tunnel" else webSocket
            endpoint, isTls = clientFromString(reactor, description), description.lower().startswith("tls:")
            found = _ENDPOINT_HOST.search(description)
            host = found[1].replace("\\", "") if found else ""
            return cls(
                reactor, endpoint, kind, isTls and ":trustRoots=" not in description, server, host, isTls
            )
        if scheme in ("ws", "wss") and description.startswith("//"):
            url, isTls = urlsplit(server), scheme == "wss"
            address = Address.parse(url.netloc, 443 if isTls else 80)
            endpoint, name = address.endpoint(reactor), str(address)
            if isTls:
                endpoint = wrapClientTLS(optionsForClientTLS(address.host), endpoint, reactor)
            target = quote((url.path or "/") + (url.query and "?" + url.query), safe=string.punctuation)
            webSocket = partial(WebSocketChannel, request=Request(url.netloc, target))
            return cls(reactor, endpoint, webSocket, isTls, name, address.host, isTls, name if isTls else "")
        address = Address.parse(server, DEFAULT_PORT)
        return cls(reactor, address.endpoint(reactor), ClientChannel, name=str(address), host=address.host)

    def connect(
        self,
        receiver: PacketProtocol,
        traffic: Traffic | None = None,
        *,
        secure: bool = True,
        fingerprint: str | None = None,
    ) -> Deferred[None]:
        """With `secure` it speaks TLS, except within this process.

        Given a `fingerprint`, it sends nothing to a server with another key. Otherwise the receiver judges.
        """

        def build() -> Channel:
            channel = self.kind(self.reactor, receiver, traffic or Traffic())
            if secure and not self.isLocal:
                channel.tls, channel.fingerprint = TlsStream(), fingerprint
            return channel

        # Twisted leaves the factory and the Deferred in a cycle, so neither may keep the receiver or channel.
        factory = ChannelFactory.forProtocol(build)

        def finish(result: object) -> Failure | None:
            del factory.protocol
            if self.needsRoots and isinstance(result, Channel):
                # The connection has only just been made, so the server's certificate has yet to come.
                outer = cast(TLSMemoryBIOProtocol, result.transport).getHandle()
                addPublicRoots(outer.get_context().get_cert_store())
            return result if isinstance(result, Failure) else None

        return self.endpoint.connect(factory).addBoth(finish)
