"""The root certificates that a client trusts, unless it names its own."""

import ssl
from typing import cast

import certifi
from OpenSSL import SSL, crypto
from twisted.internet.interfaces import ISystemHandle

from netgame.transport.channel import Channel


def addPublicRoots(channel: Channel) -> None:
    """Call it on a TLS connection that has just been made, before the server's certificate can come.

    Twisted trusts only the files of pyOpenSSL's OpenSSL, which has none on Windows or on a plain macOS.
    This adds certifi's roots and Python's, which on Windows are the system's.
    """
    connection = cast(SSL.Connection, cast(ISystemHandle, channel.transport).getHandle())
    store = connection.get_context().get_cert_store()
    assert store is not None
    store.load_locations(certifi.where())
    for root in ssl.create_default_context().get_ca_certs(binary_form=True):
        store.add_cert(crypto.load_certificate(crypto.FILETYPE_ASN1, root))
