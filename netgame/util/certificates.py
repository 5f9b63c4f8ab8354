"""Making, reading and naming the keys and certificates of servers."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
)

from netgame.util.errors import SetupError

PrivateKey = Ed25519PrivateKey | EllipticCurvePrivateKey | RSAPrivateKey


def fingerprintOf(key: CertificatePublicKeyTypes) -> str:
    """It names the key, and so outlasts a certificate."""
    return hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest()


def pemOf(key: PrivateKey) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def selfSigned(key: PrivateKey, host: str) -> x509.Certificate:
    """It is valid whatever a peer's clock says."""
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, host)])
    return (
        x509.CertificateBuilder(name, name, key.public_key(), 1)
        .not_valid_before(datetime(1970, 1, 2, tzinfo=UTC))
        .not_valid_after(datetime(2999, 1, 1, tzinfo=UTC))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .sign(key, None if isinstance(key, Ed25519PrivateKey) else hashes.SHA256())
    )


def readCertificates(path: Path, cure: str) -> list[x509.Certificate]:
    """Raises SetupError. `cure` is for a file that cannot be read."""
    try:
        return x509.load_pem_x509_certificates(_read(path, cure))
    except ValueError:
        raise SetupError(f"{path}: holds no certificate; give one in PEM form") from None


def readKey(path: Path, cure: str) -> PrivateKey:
    """Raises SetupError. `cure` is for a file that cannot be read."""
    try:
        key = load_pem_private_key(_read(path, cure), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise SetupError(f"{path}: holds no private key; give one in PEM form, with no passphrase") from None
    if not isinstance(key, PrivateKey):
        raise SetupError(f"{path}: an unusual kind of key; give an ECDSA, Ed25519 or RSA one")
    return key


def readPair(certificate: Path, key: Path, cure: str) -> tuple[PrivateKey, list[x509.Certificate]]:
    """A key, and the chain that starts with its certificate. Raises SetupError."""
    chain, private = readCertificates(certificate, cure), readKey(key, cure)
    if chain[0].public_key() != private.public_key():
        raise SetupError(f"{key}: not the key of {certificate}; give a matching pair")
    return private, chain


def _read(path: Path, cure: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}; {cure}") from None
