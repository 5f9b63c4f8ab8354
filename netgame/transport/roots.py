"""The authorities that a client trusts, and what is wrong with a certificate, in a player's words."""

import ssl
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache

import certifi
from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID
from OpenSSL import crypto
from service_identity import CertificateError, VerificationError
from service_identity.cryptography import verify_certificate_hostname, verify_certificate_ip_address
from twisted.internet.abstract import isIPAddress, isIPv6Address
from twisted.python.failure import Failure

_ASK = "ask the server's operator"
_OTHER_NAME = "the server's certificate is for another name; check the address that you were given"


def addPublicRoots(store: crypto.X509Store) -> None:
    # Twisted trusts only the files of pyOpenSSL's OpenSSL, which has none on Windows or on a plain macOS.
    store.load_locations(certifi.where())
    # Python's roots, which on Windows are the system's.
    for root in ssl.create_default_context().get_ca_certs(binary_form=True):
        store.add_cert(crypto.load_certificate(crypto.FILETYPE_ASN1, root))


@lru_cache(maxsize=1)
def _publicStore(paths: ssl.DefaultVerifyPaths) -> crypto.X509Store:
    """Reading the roots takes longer than a frame, so it is done again only for other `paths`."""
    store = crypto.X509Store()
    addPublicRoots(store)
    return store


def faultOfChain(chain: list[x509.Certificate], host: str) -> str | None:
    """Why `chain` does not prove that its holder is `host`, if it does not. Raises ValueError."""
    own = chain[0]
    start, end = own.not_valid_before_utc, own.not_valid_after_utc
    if not start <= datetime.now(UTC) <= end:
        fault = f"has expired or is not valid yet ({start:%Y-%m-%d} to {end:%Y-%m-%d})"
        return f"the server's certificate {fault}; check this computer's date, or {_ASK} to renew it"
    store = _publicStore(ssl.get_default_verify_paths())
    first, *issuers = map(crypto.X509.from_cryptography, chain)
    try:
        crypto.X509StoreContext(store, first, issuers).verify_certificate()
    except crypto.X509StoreContextError:
        cure = f"{_ASK} for an address with its fingerprint"
        return f"the server's certificate is from no authority that this computer trusts; {cure}"
    with suppress(x509.ExtensionNotFound):
        uses = own.extensions.get_extension_for_class(x509.ExtendedKeyUsage).value
        if ExtendedKeyUsageOID.SERVER_AUTH not in uses:
            return f"the server's certificate is not one for a server; {_ASK} to replace it"
    isNumber = isIPAddress(host) or isIPv6Address(host)
    try:
        (verify_certificate_ip_address if isNumber else verify_certificate_hostname)(own, host)
    except (VerificationError, CertificateError, ValueError):
        return _OTHER_NAME
    return None


def faultOfEndpoint(reason: Failure) -> str | None:
    """What is wrong with the certificate, if that is why Twisted's own TLS has closed a connection."""
    if reason.check(VerificationError, CertificateError):
        return _OTHER_NAME
    if "certificate verify failed" in str(reason.value):
        fault = "the server's certificate has expired, or is from no authority that this computer trusts"
        return f"{fault}; check this computer's date, or {_ASK}"
    return None
