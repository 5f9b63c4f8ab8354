"""Whose address counts, behind a reverse proxy."""

import socket

import pytest

from netgame import Client, GameServerProtocol, Host, events
from tests.games import Yard
from tests.processes import freePort, waitFor
from tests.transport.peers import ask, reverseProxy, statusOf, upgrade

PROXY_LINE = b"PROXY TCP4 192.0.2.7 192.0.2.1 5000 80\r\n"
PROXY_BINARY = b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c" + bytes([192, 0, 2, 7, 192, 0, 2, 1, 1, 1, 0, 80])


@pytest.fixture
def hosts():
    return []


@pytest.fixture
def noting(hosts):
    class Noting(GameServerProtocol):
        def connectionMade(self):
            hosts.append(self.host)

    return Noting


@pytest.mark.parametrize(
    ("trusted", "headers", "client"),
    [
        ("", ["X-Forwarded-For: 192.0.2.7"], "127.0.0.1"),
        ("10.0.0.0/8", ["Forwarded: for=192.0.2.7", "X-Forwarded-For: 10.0.0.1"], "127.0.0.1"),
        ("127.0.0.1", [], "127.0.0.1"),
        ("127.0.0.1", ["X-Forwarded-For: 192.0.2.66, 192.0.2.7:5000"], "192.0.2.7"),
        ("127.0.0.1", ["X-Forwarded-For: 192.0.2.66", "X-Forwarded-For: ::ffff:192.0.2.7"], "192.0.2.7"),
        ("127.0.0.1, 10.0.0.0/8", ["X-Forwarded-For: 192.0.2.66, 192.0.2.7, 10.1.1.1"], "192.0.2.7"),
        ("127.0.0.1", ["X-Forwarded-For: 192.0.2.66, unknown"], "127.0.0.1"),
        ("127.0.0.1", ['Forwarded: for="open, proto=https;For="[2001:DB8::7]:5000"'], "2001:db8::7"),
        ("127.0.0.1", ["Forwarded: for=192.0.2.7", "X-Forwarded-For: 192.0.2.7"], "192.0.2.7"),
    ],
)
def test_the_client_is_the_rightmost_hop_that_is_not_trusted(hosts, noting, trusted, headers, client):
    port = freePort()
    with Host(Yard, port=0, websocket=f"tcp:{port}", trustedProxies=trusted, protocol=noting) as host:
        assert statusOf(host, port, upgrade(*headers)) == 101
    assert hosts == [client]


def test_a_client_cannot_overrule_the_proxy_with_the_other_header():
    port = freePort()
    with Host(Yard, port=0, websocket=f"tcp:{port}", trustedProxies="127.0.0.1") as host:
        assert statusOf(host, port, upgrade("Forwarded: for=192.0.2.66", "X-Forwarded-For: 192.0.2.7")) == 400


@pytest.mark.parametrize(
    ("kind", "header", "trusted", "expected"),
    [
        ("tunnel", PROXY_LINE, "127.0.0.1", "192.0.2.7"),
        ("websocket", PROXY_BINARY, "127.0.0.1", "192.0.2.7"),
        ("tunnel", PROXY_LINE, "192.0.2.7", "127.0.0.1"),
        ("websocket", PROXY_LINE, "192.0.2.7", "127.0.0.1"),
    ],
    ids=range(4),
)
def test_a_proxy_header_counts_only_from_a_trusted_peer(hosts, noting, kind, header, trusted, expected):
    port = freePort()
    with (
        Host(Yard, port=0, trustedProxies=[trusted], protocol=noting, **{kind: f"haproxy:tcp:{port}"}),
        reverseProxy(port, prefix=header) as front,
        Client(Yard, f"{kind}:tcp:127.0.0.1:{front}") as client,
    ):
        waitFor(lambda: client.inGame, client)
    assert hosts == [expected]


def test_a_proxy_on_a_unix_socket_is_trusted_as_local(hosts, noting, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (
        Host(Yard, port=0, websocket="unix:game:lockfile=0", trustedProxies="local", protocol=noting) as host,
        socket.socket(socket.AF_UNIX) as connection,
    ):
        connection.connect("game")
        ask(connection, upgrade("X-Forwarded-For: 192.0.2.7"), host)
    assert hosts == ["192.0.2.7"]


def test_one_clients_wrong_passwords_lock_out_nobody_else():
    port = freePort()

    def attempt(address, password):
        with (
            reverseProxy(port, f"X-Forwarded-For: {address}") as front,
            Client(Yard, f"ws://127.0.0.1:{front}", password=password) as client,
        ):
            event = waitFor(client.poll, pause=0)[0]
            return event.reason if isinstance(event, events.Disconnected) else "joined"

    with Host(Yard, port=0, websocket=f"tcp:{port}", trustedProxies="127.0.0.1", password="sesame"):
        assert any("too many" in attempt("192.0.2.66", "typo") for _ in range(30))
        assert attempt("192.0.2.7", "sesame") == "joined"
