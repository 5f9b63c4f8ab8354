"""The HTTP server's guards and bounds, on a fake reactor: nothing is bound."""

from base64 import b64encode

import pytest
from twisted.internet.testing import MemoryReactorClock, StringTransport
from twisted.logger import capturedLogs

from netgame.status.site import CONNECTION_SECONDS, MAX_CONNECTIONS, MAX_REQUEST_BYTES, Answer, StatusSite
from netgame.util.address import Address
from netgame.util.errors import SetupError

PAGES = {"/": lambda: Answer.text(200, "the page"), "/broken": lambda: 1 / 0}


@pytest.fixture
def serve(tmp_path):
    return lambda host="127.0.0.1": StatusSite(
        MemoryReactorClock(), PAGES, Address(host, 80), tmp_path, "here", None
    )


def connect(site):
    channel = site.buildProtocol(None)
    channel.makeConnection(StringTransport())
    return channel


def ask(site, *headers, line="GET /", host="localhost:80"):
    channel = connect(site)
    channel.dataReceived("\r\n".join([f"{line} HTTP/1.1", f"Host: {host}", *headers, "", ""]).encode())
    assert channel.transport.disconnecting
    text = channel.transport.value().decode()
    assert ("the page" in text) == (" 200 " in text and not line.startswith("HEAD"))
    return int(text.split()[1]), text


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1:25080", "[::1]:8000", "LOCALHOST:1"])
def test_loopback_names_are_served_on_any_port(serve, host):
    assert ask(serve(), host=host)[0] == 200


@pytest.mark.parametrize("host", ["rebound.test", "127.0.0.1.rebound.test", "localhost@a.test", "é", "[:"])
def test_another_name_for_loopback_is_refused(serve, host):
    assert ask(serve(), host=host)[0] == 403


def test_another_site_may_link_here_but_not_fetch_embed_or_frame(serve):
    def fromElsewhere(kind):
        return ask(serve(), "Origin: http://a.test", "Sec-Fetch-Site: cross-site", f"Sec-Fetch-Dest: {kind}")

    assert [fromElsewhere(kind)[0] for kind in ("empty", "script", "iframe")] == [403] * 3
    code, text = fromElsewhere("document")
    assert code == 200
    assert "default-src 'none'" in text and "frame-ancestors 'none'" in text
    assert "access-control" not in text.lower()


def test_pages_are_only_read(serve):
    lines = "POST /", "DELETE /", "HEAD /", "GET /?a=b", "GET /../secrets/operator"
    assert [ask(serve(), line=line)[0] for line in lines] == [405, 405, 200, 200, 404]


def test_error_in_a_page_goes_to_the_log_only(serve, loggedErrors):
    code, text = ask(serve(), line="GET /broken")

    assert code == 500 and "division" not in text
    assert isinstance(loggedErrors.pop(), ZeroDivisionError)


def test_off_loopback_a_token_is_needed_and_never_logged(serve, tmp_path):
    with capturedLogs() as events:
        site = serve("0.0.0.0")
        site.start()
        path = tmp_path / "secrets" / "status.token"
        token = path.read_text().strip()
        wrong = "X: y", "Authorization: Bearer", f"Authorization: Bearer {token}é", "Authorization: Basic !"
        right = f"Bearer {token}", f"Basic {b64encode(f'anyone:{token}'.encode()).decode()}"

        assert [ask(site, header)[0] for header in wrong] == [401] * 4
        assert [ask(site, f"Authorization: {each}", host="zeus.test")[0] for each in right] == [200] * 2

    assert events and token not in repr(events)
    assert path.stat().st_mode & 0o777 == 0o600


def test_empty_token_stops_the_start(serve, tmp_path):
    (tmp_path / "secrets").mkdir()
    (tmp_path / "secrets" / "status.token").write_text("\n")

    with pytest.raises(SetupError, match="status.token: under 16 characters"):
        serve("0.0.0.0")


def test_slow_request_is_cut_off(serve):
    site = serve()
    channel = connect(site)
    for byte in b"GET /":
        channel.dataReceived(bytes([byte]))
        site.reactor.advance(CONNECTION_SECONDS / 5)

    assert channel.transport.disconnected


def test_large_request_is_cut_off(serve):
    channel = connect(serve())
    channel.dataReceived(b"POST / HTTP/1.1\r\nContent-Length: 90000\r\n\r\n")
    channel.dataReceived(bytes(MAX_REQUEST_BYTES))

    assert channel.transport.disconnected


def test_idle_connections_make_way_for_a_new_one(serve):
    site = serve()
    idle = [connect(site) for _ in range(2 * MAX_CONNECTIONS)]

    assert sum(not each.transport.disconnected for each in idle) == MAX_CONNECTIONS
    assert ask(site)[0] == 200
    site.stop()
    assert not site.reactor.getDelayedCalls()
