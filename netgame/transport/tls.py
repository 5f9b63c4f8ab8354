"""TLS 1.3 in memory, for whatever stream carries it.

Twisted's own wraps a whole transport, so it could neither follow a look at the first byte nor go inside a
WebSocket, and it holds small writes for the global reactor, which a polled client never turns.
"""

from contextlib import suppress
from functools import cache, cached_property

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ec import SECP256R1
from OpenSSL import SSL

from netgame.util.certificates import fingerprintOf

#: The first byte of a ClientHello. As the start of a clear frame it would be a length far over the limit.
TLS_HANDSHAKE = 0x16
#: What a peer may send that yields nothing: its handshake, and later such records as ask for new keys.
MAX_IDLE_BYTES = 64 * 1024

_RECORD_BYTES = 16 * 1024


class TlsFailed(Exception):
    """The stream cannot go on. The text says why."""


def newContext() -> SSL.Context:
    context = SSL.Context(SSL.TLS_METHOD)
    context.set_min_proto_version(SSL.TLS1_3_VERSION)
    # Left to choose, a client could ask for a group that costs the server many times as much.
    context.set_tmp_ecdh(SECP256R1())
    context.set_options(SSL.OP_NO_TICKET)
    context.set_session_cache_mode(SSL.SESS_CACHE_OFF)
    context.set_mode(SSL.MODE_RELEASE_BUFFERS)
    return context


_clientContext = cache(newContext)


class TlsStream:
    """One end's state. A Channel owns it. A client's takes any certificate, for its owner to judge."""

    def __init__(self, serverContext: SSL.Context | None = None) -> None:
        self._serverContext, self._fed = serverContext, b""
        #: Whether the costly part of the handshake is over.
        self.hasAgreedKeys = False
        self.isEstablished = False
        #: Whether the peer has said that it will send no more.
        self.hasEnded = False
        self._credit = MAX_IDLE_BYTES

    @cached_property
    def _tls(self) -> SSL.Connection:
        """Made late, so that a handshake which waits its turn has cost nothing."""
        tls = SSL.Connection(self._serverContext or _clientContext())
        (tls.set_accept_state if self._serverContext else tls.set_connect_state)()
        return tls

    def feed(self, data: bytes) -> None:
        """Take what the peer has sent, and do no work on it yet. Raises TlsFailed."""
        if self._credit < 0:
            raise TlsFailed("too much that holds no data")
        self._credit -= len(data)
        self._fed += data

    def shakeHands(self) -> bool:
        """Go as far as what was fed allows, and say whether that is to the end. Raises TlsFailed."""
        try:
            self._handOver()
            self._tls.do_handshake()
        except SSL.WantReadError:
            self.hasAgreedKeys = self._tls.get_finished() is not None
            return False
        except SSL.Error as error:
            raise _failed(error) from None
        self.isEstablished = self.hasAgreedKeys = True
        return True

    def read(self) -> bytes:
        """Raises TlsFailed."""
        plain = b""
        try:
            self._handOver()
            while True:
                plain += self._tls.recv(_RECORD_BYTES)
        except SSL.WantReadError:
            pass
        except SSL.ZeroReturnError:
            self.hasEnded = True
        except SSL.Error as error:
            raise _failed(error) from None
        # The shortest frame, in a record of its own, takes less than nine times its size.
        self._credit = min(MAX_IDLE_BYTES, self._credit + 9 * len(plain))
        return plain

    def encrypt(self, plain: bytes = b"") -> bytes:
        """All that is to be sent: what TLS itself has to say, and then `plain`."""
        size, records = len(plain) + len(plain) // 512 + 2048, b""
        try:
            if plain:
                self._tls.sendall(plain)
            while len(part := self._tls.bio_read(size)) == size:
                records += part
        except SSL.Error:  # There is no more, or the stream has failed and is being closed.
            return records
        return records + part

    def end(self) -> bytes:
        """What tells the peer that no more will come."""
        with suppress(SSL.Error):
            self._tls.shutdown()
        return self.encrypt()

    def export(self, label: bytes, size: int) -> bytes:
        """A secret that the two ends of this connection share, and no other."""
        return self._tls.export_keying_material(b"EXPORTER-netgame-" + label, size)

    def binding(self) -> bytes:
        """What a proof of identity signs."""
        return b"tls " + self.export(b"identity", 32)

    def peerChain(self) -> list[x509.Certificate]:
        """The peer holds the key of the first. It is empty if any cannot be read."""
        with suppress(ValueError, x509.InvalidVersion):
            return self._tls.get_peer_cert_chain(as_cryptography=True) or []
        return []

    def peerFingerprint(self) -> str | None:
        with suppress(ValueError, IndexError, UnsupportedAlgorithm):
            return fingerprintOf(self.peerChain()[0].public_key())
        return None

    def _handOver(self) -> None:
        fed, self._fed = self._fed, b""
        if fed:
            self._tls.bio_write(fed)


def _failed(error: SSL.Error) -> TlsFailed:
    causes = error.args[0] if error.args and isinstance(error.args[0], list) else []
    return TlsFailed(causes[0][2] if causes else "an error in the stream")
