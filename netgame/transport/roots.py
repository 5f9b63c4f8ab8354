"""The root certificates that a client trusts, unless it names its own."""

import ssl

import certifi
from OpenSSL import crypto

from netgame.transport.channel import Channel


def addPublicRoots(channel: Channel) -> Channel:
    """Call it on a TLS connection that has just been made, before the server's certificate can come.

    Twisted trusts only the files of pyOpenSSL's OpenSSL, which has none on Windows or on a plain macOS.
    This adds certifi's roots and Python's, which on Windows are the system's.
    """
    store = channel.transport.getHandle().get_context().get_cert_store()
    store.load_locations(certifi.where())
    for root in ssl.create_default_context().get_ca_certs(binary_form=True):
        store.add_cert(crypto.load_certificate(crypto.FILETYPE_ASN1, root))
    return channel
