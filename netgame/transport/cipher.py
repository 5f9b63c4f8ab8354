"""Sealed datagrams: `connection id | counter | AES-GCM`. The first two are the nonce."""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from netgame.transport.tls import TlsStream

ID_BYTES, HEAD_BYTES = 6, 12
SEAL_BYTES = HEAD_BYTES + 16
#: A datagram that this many later ones have overtaken is dropped.
REPLAY_WINDOW = 256

_WINDOW_BITS = (1 << REPLAY_WINDOW) - 1


class DatagramCipher:
    """One end's keys, counter and replay window. A TcpUdpChannel owns it."""

    __slots__ = ("_decrypt", "_encrypt", "_newest", "_seen", "_sent", "id")

    def __init__(self, tls: TlsStream, isServer: bool) -> None:
        secret = tls.export(b"datagrams", 32 + ID_BYTES)
        up, down, self.id = AESGCM(secret[:16]), AESGCM(secret[16:32]), secret[32:]
        self._encrypt, self._decrypt = (down.encrypt, up.decrypt) if isServer else (up.encrypt, down.decrypt)
        # Each is a whole head as one number, so nothing is taken apart or put together for a datagram.
        self._sent = self._newest = int.from_bytes(self.id.ljust(HEAD_BYTES, b"\0"))
        self._seen = 1

    def seal(self, packet: bytes) -> bytes:
        self._sent = number = self._sent + 1
        head = number.to_bytes(HEAD_BYTES)
        return head + self._encrypt(head, packet, None)

    def open(self, datagram: bytes, spend: bool = True) -> bytes | None:
        """The packet, unless it is forged or repeated. Without `spend`, it may be opened again."""
        head = datagram[:HEAD_BYTES]
        ahead = (number := int.from_bytes(head)) - self._newest
        if ahead <= 0 and (ahead <= -REPLAY_WINDOW or self._seen >> -ahead & 1):
            return None
        try:
            packet = self._decrypt(head, datagram[HEAD_BYTES:], None)
        except (InvalidTag, ValueError):
            return None
        if spend:
            if ahead > 0:
                self._newest = number
                self._seen = (self._seen << ahead | 1) & _WINDOW_BITS if ahead < REPLAY_WINDOW else 1
            else:
                self._seen |= 1 << -ahead
        return packet
