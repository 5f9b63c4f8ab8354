"""The WebSocket handshake, close codes and certificates."""

import socket
from contextlib import suppress

import certifi
import pytest
import trustme

from netgame import Client, Host, events
from tests.games import Yard
from tests.processes import freePort, waitFor
from tests.transport.peers import ask, statusOf, upgrade


@pytest.fixture
def port():
    return freePort()


@pytest.fixture
def host(port):
    with Host(Yard, port=0, websocket=f"tcp:{port}", allowedOrigins=["https://Game.test:443/"]) as host:
        yield host


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", 400),
        (b"HEAD / HTTP/1.0\r\n\r\n", 400),
        (b"hello there\r\n\r\n", 400),
        (upgrade(host="é"), 400),
        (upgrade().replace(b": 13", b": 8"), 426),
    ],
    ids=range(5),
)
def test_what_is_no_websocket_request_gets_an_http_error(host, port, sent, status):
    assert statusOf(host, port, sent) == status


@pytest.mark.parametrize(
    ("origin", "dialled", "status"),
    [
        ("http://localhost/", "game.test:25047", 101),  # The original Go client's.
        ("http://[::1]:8080", "127.0.0.1", 101),
        ("http://192.0.2.1:8080", "192.0.2.1:25047", 101),
        ("https://game.test", "127.0.0.1", 101),
        ("http://game.test", "127.0.0.1", 403),
        ("https://game.test:8443", "127.0.0.1", 403),
        ("http://192.0.2.1", "127.0.0.1", 403),
        ("http://localhost.other.test", "localhost", 403),
        ("http://rebound.test:25047", "rebound.test:25047", 403),
        ("null", "127.0.0.1", 403),
        ("*", "127.0.0.1", 403),
    ],
)
def test_a_page_connects_only_from_the_servers_own_origin_or_an_allowed_one(
    host, port, origin, dialled, status
):
    assert statusOf(host, port, upgrade(f"Origin: {origin}", host=dialled)) == status


def test_a_star_allows_every_origin(port):
    with Host(Yard, port=0, websocket=f"tcp:{port}", allowedOrigins="*") as host:
        assert statusOf(host, port, upgrade("Origin: null")) == 101


@pytest.mark.parametrize(
    ("frame", "code"),
    [
        (b"\x82\x01x", 1002),  # Not masked.
        (b"\x82\x85\0\0\0\0" + b"\0\0\0\0\x63", 1002),  # No such packet.
        (b"\x81\x81\0\0\0\0x", 1003),
        (b"\x8a\x80\0\0\0\0" * 300, 1008),
        (b"\x88\x82\0\0\0\0" + (1001).to_bytes(2), 1001),
    ],
    ids=["bad frame", "bad packet", "text", "flood", "leaving"],
)
def test_the_close_code_says_what_was_wrong(host, port, frame, code):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        ask(connection, upgrade(), host)

        assert ask(connection, frame, host) == b"\x88\2" + code.to_bytes(2)


def test_a_url_keeps_its_query_and_a_refusal_its_status():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)

        def accept():
            with suppress(BlockingIOError):
                return server.accept()[0]

        with (
            Client(Yard, f"ws://127.0.0.1:{server.getsockname()[1]}/é?room=a%20b&c#d") as client,
            waitFor(accept, client) as connection,
        ):
            assert ask(connection, b"", client).startswith(b"GET /%C3%A9?room=a%20b&c HTTP/1.1\r\n")
            connection.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            assert "HTTP status 403" in waitFor(client.poll)[0].reason


@pytest.mark.parametrize(
    ("address", "source", "joins"),
    [
        ("wss://localhost:{port}", "certifi", True),
        ("wss://localhost:{port}", "SSL_CERT_FILE", True),
        ("wss://localhost:{port}", None, False),
        ("wss://127.0.0.1:{port}", "certifi", False),
        ("websocket:tls:localhost:{port}", "certifi", True),
        ("websocket:tls:localhost:{port}:trustRoots={folder}", "certifi", False),
    ],
)
def test_certifi_and_the_system_are_trusted_unless_roots_are_named(
    tmp_path, monkeypatch, port, address, source, joins
):
    authority, roots, key = trustme.CA(), tmp_path / "roots.crt", tmp_path / "server.key"
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(key)
    authority.cert_pem.write_to_path(roots)
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    if source == "certifi":
        monkeypatch.setattr(certifi, "where", lambda: str(roots))
    elif source:
        monkeypatch.setenv(source, str(roots))

    with (
        Host(Yard, port=0, websocket=f"ssl:{port}:privateKey={key}"),
        Client(Yard, address.format(port=port, folder=tmp_path)) as client,
    ):
        assert isinstance(waitFor(client.poll)[0], events.Disconnected) != joins
