"""Zeus's certificate, and how each end of a link uses it."""

from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding
from OpenSSL.crypto import FILETYPE_PEM, X509, load_privatekey
from twisted.internet import ssl
from twisted.internet.interfaces import IOpenSSLClientConnectionCreator

from netgame.cluster.config import Config
from netgame.cluster.secrets import secretsFolder
from netgame.util.certificates import pemOf, readCertificates, readKey, readPair, selfSigned
from netgame.util.secretfile import createPrivately

# The certificate that Zeus makes is the only one its servers trust, so it need not name a host.
# A fixed name keeps it valid when Zeus moves, sits behind NAT or gains a standby.
OWN_NAME = "zeus.netgame.invalid"

_CURE = "copy the file from Zeus's host"


def ensureCertificate(config: Config) -> tuple[Path, Path]:
    """The files of Zeus's certificate and key, first making them unless the configuration names its own."""
    certificatePath, keyPath = _certificatePath(config), config.zeus.key or secretsFolder(config) / "zeus.key"
    if config.zeus.certificate is None and not certificatePath.exists():
        createPrivately(keyPath, pemOf(ec.generate_private_key(ec.SECP256R1())))
        certificate = selfSigned(readKey(keyPath, _CURE), OWN_NAME)
        createPrivately(certificatePath, certificate.public_bytes(Encoding.PEM))
    return certificatePath, keyPath


def serverOptions(config: Config) -> ssl.CertificateOptions:
    """What Zeus listens with."""
    key, chain = readPair(*ensureCertificate(config), _CURE)
    certificate, *issuers = map(X509.from_cryptography, chain)
    return ssl.CertificateOptions(
        load_privatekey(FILETYPE_PEM, pemOf(key)), certificate, extraCertChain=issuers
    )


def clientOptions(config: Config, host: str) -> IOpenSSLClientConnectionCreator:
    """What a server dials with: service-identity checks the name, and OpenSSL the signature."""
    trusted = readCertificates(config.zeus.authority or _certificatePath(config), _CURE)
    root = ssl.trustRootFromCertificates([ssl.Certificate(X509.from_cryptography(each)) for each in trusted])
    return ssl.optionsForClientTLS(host if config.zeus.certificate else OWN_NAME, trustRoot=root)


def _certificatePath(config: Config) -> Path:
    return config.zeus.certificate or secretsFolder(config) / "zeus.crt"
