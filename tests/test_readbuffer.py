"""Reading TCP in a process of ours."""

import socket
import struct
import tracemalloc

import pytest
from twisted.internet import tcp
from twisted.internet.error import ConnectionDone, ConnectionLost
from twisted.internet.testing import AccumulatingProtocol, MemoryReactor

from netgame.util.readbuffer import reuseReadBuffer


@pytest.fixture
def ends(monkeypatch):
    """A bare socket, and Twisted's connection at its other end."""
    monkeypatch.setattr(tcp.Connection, "doRead", tcp.Connection.doRead)
    reuseReadBuffer()
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as peer,
        server.accept()[0] as accepted,
    ):
        connection = tcp.Connection(accepted, AccumulatingProtocol(), MemoryReactor())
        assert connection.doRead() is None
        accepted.settimeout(30)
        yield peer, connection


def test_short_reads_allocate_little_and_keep_their_bytes(ends):
    peer, connection = ends
    connection.protocol.dataReceived = (received := []).append

    tracemalloc.start()
    for word in b"first", b"next":
        peer.sendall(word)
        connection.doRead()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert received == [b"first", b"next"] and peak < 8192


@pytest.mark.parametrize(("isReset", "reason"), [(False, ConnectionDone), (True, ConnectionLost)])
def test_a_close_is_told_from_a_reset(ends, isReset, reason):
    peer, connection = ends
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", isReset, 0))

    peer.close()

    assert type(connection.doRead()) is reason
