"""Proving who a client is, without sending its key or a readable password."""

import hashlib
import uuid
from typing import Annotated, NamedTuple, TypeAlias

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from netgame.protocol.build import GameBuild
from netgame.protocol.packet import Reliable
from netgame.wire.codec import codecFor
from netgame.wire.record import Format, Malformed, Record, rest

_NAMESPACE = uuid.UUID("6f0c1b1e-5d0a-4c57-9a43-0b7de3a0c9d2")
_NONCE = bytes(12)  # Each key seals one message.

#: An Identify has room for every class of message.
MAX_IDENTIFY_BYTES = 4096

key: TypeAlias = Annotated[bytes, Format("32s")]


class Challenge(Reliable, type=50):
    """`exchangeKey` is new for each connection, so no answer to it can be used twice."""

    exchangeKey: key
    wantsPassword: bool


class Identify(Reliable, type=51):
    """The client's answer to a Challenge."""

    build: GameBuild
    publicKey: key
    exchangeKey: key
    proof: Annotated[bytes, Format("64s")]
    sealed: rest


class Identity(NamedTuple):
    """Who a client has been found to be."""

    uuid: str
    name: str
    isGuest: bool


class Secrets(Record):
    """`password` opens the server or, in a game with accounts, the account `username`."""

    username: str = ""
    password: str = ""


def uuidOfKey(publicKey: bytes) -> str:
    return str(uuid.uuid5(_NAMESPACE, "key " + publicKey.hex()))


def uuidOfAccount(avatarId: bytes) -> str:
    return str(uuid.uuid5(_NAMESPACE, "account " + avatarId.hex()))


def answer(challenge: Challenge, build: GameBuild, key: Ed25519PrivateKey, secrets: Secrets) -> Identify:
    """The client's side."""
    exchange = X25519PrivateKey.generate()
    exchangeKey, sealed = exchange.public_key().public_bytes_raw(), b""
    if challenge.wantsPassword:
        plain = codecFor(Secrets).encode(secrets)
        sealed = _cipher(exchange, challenge.exchangeKey).encrypt(_NONCE, plain, None)
    proof = key.sign(_signed(challenge, exchangeKey, sealed))
    return Identify(build, key.public_key().public_bytes_raw(), exchangeKey, proof, sealed)


class Challenger:
    """The server's side of the proof. One connection owns it."""

    def __init__(self, wantsPassword: bool) -> None:
        self._exchange = X25519PrivateKey.generate()
        self.challenge = Challenge(self._exchange.public_key().public_bytes_raw(), wantsPassword)

    def verify(self, reply: Identify) -> Secrets:
        """Raises Malformed unless `reply` answers this very challenge with the key that it names."""
        try:
            signed = _signed(self.challenge, reply.exchangeKey, reply.sealed)
            Ed25519PublicKey.from_public_bytes(reply.publicKey).verify(reply.proof, signed)
            if not self.challenge.wantsPassword:
                return Secrets()
            opened = _cipher(self._exchange, reply.exchangeKey).decrypt(_NONCE, reply.sealed, None)
        except (InvalidSignature, InvalidTag):
            raise Malformed("the proof of identity is wrong") from None
        return codecFor(Secrets).decode(opened)


def _signed(challenge: Challenge, exchangeKey: bytes, sealed: bytes) -> bytes:
    return b"netgame join" + challenge.pack() + exchangeKey + sealed


def _cipher(own: X25519PrivateKey, peer: bytes) -> ChaCha20Poly1305:
    try:
        shared = own.exchange(X25519PublicKey.from_public_bytes(peer))
    except ValueError:
        raise Malformed("the exchange key is weak") from None
    return ChaCha20Poly1305(hashlib.sha256(b"netgame password" + shared).digest())
