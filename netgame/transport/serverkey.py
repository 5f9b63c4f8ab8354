"""The key with which a server proves itself."""

from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from OpenSSL import SSL
from twisted.logger import Logger

from netgame.transport.tls import newContext
from netgame.util.certificates import PrivateKey, fingerprintOf, pemOf, readKey, readPair, selfSigned
from netgame.util.errors import SetupError
from netgame.util.secretfile import createPrivately

#: The name in the certificate of a server that has only a key.
NO_NAME = "key.netgame.invalid"

_CURE = "check the path, and who may read it"

log = Logger("netgame")


class ServerKey:
    """A key and its certificates, ready for handshakes. Any number of servers may share one."""

    def __init__(self, key: PrivateKey, chain: Sequence[x509.Certificate] = ()) -> None:
        self.fingerprint = fingerprintOf(key.public_key())
        #: What a handshake costs, where one with the key that a server makes costs 1.
        self.cost = 1.0
        if not isinstance(key, Ed25519PrivateKey):
            usual = 2048 if isinstance(key, RSAPrivateKey) else 256
            self.cost = 4 * (key.key_size / usual) ** 3
        self.context = newContext()
        own, *issuers = chain or [selfSigned(key, NO_NAME)]
        self.context.use_certificate(own)
        self.context.use_privatekey(key)
        for issuer in issuers:
            self.context.add_extra_chain_cert(issuer)


@cache
def standInKey() -> ServerKey:
    """For a server that has yet to learn its own. It lets a client hear that it should try again."""
    return ServerKey(Ed25519PrivateKey.generate())


@lru_cache(maxsize=16)
def keyOfSeed(seed: str | None) -> ServerKey:
    return ServerKey(Ed25519PrivateKey.from_private_bytes(bytes.fromhex(seed))) if seed else standInKey()


def givenKey(certificate: Path | None, key: Path | None) -> ServerKey | None:
    """From an operator's files, if any. A key with no certificate is made if absent. Raises SetupError."""
    try:
        if certificate is not None:
            return ServerKey(*readPair(certificate, key or certificate, _CURE))
        if key is not None:
            createPrivately(key, pemOf(Ed25519PrivateKey.generate()))
            return ServerKey(readKey(key, _CURE))
    except SSL.Error:
        raise SetupError(f"{certificate or key}: too weak for TLS 1.3; get a new one") from None
    return None


def keptKey(path: Path, isNeeded: bool) -> ServerKey:
    """The key in `path`, made on first use. Unless `isNeeded`, a passing one will do. Raises SetupError."""
    key = Ed25519PrivateKey.generate()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        createPrivately(path, pemOf(key))
    except (OSError, SetupError):
        if isNeeded:
            fault = "cannot write the server's key, which players with a password remember"
            raise SetupError(f"{path}: {fault}; name another file with --key") from None
        message = "Cannot write {path}, so the server's key lasts only until it stops; use --key"
        log.warn(message, path=path)
        return ServerKey(key)
    return ServerKey(readKey(path, _CURE))
