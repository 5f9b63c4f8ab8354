"""Zeus's certificate, and how each end of a link uses it."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from OpenSSL import SSL, crypto
from twisted.internet import ssl
from twisted.internet.interfaces import IOpenSSLClientConnectionCreator

from netgame.cluster.config import Config
from netgame.cluster.secrets import secretsFolder
from netgame.util.errors import SetupError
from netgame.util.permissions import createPrivately

# The certificate that Zeus makes is the only one its servers trust, so it need not name a host.
# A fixed name keeps it valid when Zeus moves, sits behind NAT or gains a standby.
OWN_NAME = "zeus.netgame.invalid"
OWN_LIFETIME = timedelta(days=36500)


def ensureCertificate(config: Config) -> tuple[Path, Path]:
    """The files of Zeus's certificate and key, first making them unless the configuration names its own."""
    certificatePath, keyPath = _certificatePath(config), config.zeus.key or secretsFolder(config) / "zeus.key"
    if config.zeus.certificate is None and not certificatePath.exists():
        key = ec.generate_private_key(ec.SECP256R1())
        createPrivately(keyPath, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        createPrivately(certificatePath, _selfSigned(_readKey(keyPath)))
    return certificatePath, keyPath


def serverOptions(config: Config) -> ssl.CertificateOptions:
    """What Zeus listens with."""
    certificatePath, keyPath = ensureCertificate(config)
    certificate, *chain = _readCertificates(certificatePath)
    options = ssl.CertificateOptions(_readKey(keyPath), certificate, extraCertChain=chain)
    try:
        options.getContext()
    except SSL.Error:
        raise SetupError(f"{keyPath}: not the key of {certificatePath}; give a matching pair") from None
    return options


def clientOptions(config: Config, host: str) -> IOpenSSLClientConnectionCreator:
    """What a server dials with: service-identity checks the name, and OpenSSL the signature."""
    trusted = _readCertificates(config.zeus.authority or _certificatePath(config))
    root = ssl.trustRootFromCertificates([ssl.Certificate(each) for each in trusted])
    return ssl.optionsForClientTLS(host if config.zeus.certificate else OWN_NAME, trustRoot=root)


def _certificatePath(config: Config) -> Path:
    return config.zeus.certificate or secretsFolder(config) / "zeus.crt"


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}; copy the file from Zeus's host") from None


def _readCertificates(path: Path) -> list[crypto.X509]:
    try:
        return [crypto.X509.from_cryptography(each) for each in x509.load_pem_x509_certificates(_read(path))]
    except ValueError:
        raise SetupError(f"{path}: holds no certificate; give one in PEM form") from None


def _readKey(path: Path) -> crypto.PKey:
    try:
        return crypto.load_privatekey(crypto.FILETYPE_PEM, _read(path), b"")
    except crypto.Error:
        raise SetupError(f"{path}: holds no private key; give one in PEM form, with no passphrase") from None


def _selfSigned(pair: crypto.PKey) -> bytes:
    key = pair.to_cryptography_key()
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise SetupError("secrets/zeus.key: not a key that Zeus made; delete it, or name it as zeus.key")
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, OWN_NAME)])
    # Yesterday, for hosts whose clocks are behind.
    start = datetime.now(UTC) - timedelta(days=1)
    return (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + OWN_LIFETIME)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(OWN_NAME)]), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(Encoding.PEM)
    )
