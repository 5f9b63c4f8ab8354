"""Proving who a client is, in a way that is of no use on any other connection."""

import os
import uuid
from typing import Annotated, NamedTuple, TypeAlias

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from netgame.protocol.build import GameBuild
from netgame.protocol.packet import Reliable
from netgame.wire.record import Format, Malformed, Record

_NAMESPACE = uuid.UUID("6f0c1b1e-5d0a-4c57-9a43-0b7de3a0c9d2")

#: An Identify has room for every class of message.
MAX_IDENTIFY_BYTES = 4096

key: TypeAlias = Annotated[bytes, Format("32s")]


class Challenge(Reliable, type=50):
    """`nonce` is new for each connection, so no answer to it can be used twice."""

    nonce: key
    wantsPassword: bool


class Secrets(Record):
    """`password` opens the server or, in a game with accounts, the account `username`."""

    username: str = ""
    password: str = ""


class Identify(Reliable, type=51):
    """The client's answer to a Challenge. `publicName` is empty unless the proof is bound to that."""

    build: GameBuild
    publicKey: key
    proof: Annotated[bytes, Format("64s")]
    publicName: str
    secrets: Secrets


class Identity(NamedTuple):
    """Who a client has been found to be."""

    uuid: str
    name: str
    isGuest: bool


def uuidOfKey(publicKey: bytes) -> str:
    return str(uuid.uuid5(_NAMESPACE, "key " + publicKey.hex()))


def uuidOfAccount(avatarId: bytes) -> str:
    return str(uuid.uuid5(_NAMESPACE, "account " + avatarId.hex()))


def newChallenge(wantsPassword: bool) -> Challenge:
    return Challenge(os.urandom(32), wantsPassword)


def answer(
    challenge: Challenge, binding: bytes | str, build: GameBuild, key: Ed25519PrivateKey, secrets: Secrets
) -> Identify:
    """The client's side. `binding` is the channel's, or the host and port of a `wss://` URL."""
    proof, name = key.sign(_signed(challenge, binding)), binding if isinstance(binding, str) else ""
    told = secrets if challenge.wantsPassword else Secrets()
    return Identify(build, key.public_key().public_bytes_raw(), proof, name, told)


def verify(challenge: Challenge, binding: bytes | str, reply: Identify) -> None:
    """Raises Malformed unless `reply` answers this challenge, on this connection, with the key it names."""
    try:
        Ed25519PublicKey.from_public_bytes(reply.publicKey).verify(reply.proof, _signed(challenge, binding))
    except InvalidSignature:
        raise Malformed("the proof of identity is wrong, or was made for another connection") from None


def _signed(challenge: Challenge, binding: bytes | str) -> bytes:
    bound = b"wss " + binding.encode() if isinstance(binding, str) else binding
    return b"netgame 3 join" + challenge.pack() + bound
