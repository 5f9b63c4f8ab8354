"""How a server proves itself, and whom a password goes to."""

import os
from datetime import UTC, datetime
from pathlib import Path

import pytest
import trustme
from twisted.logger import capturedLogs

from netgame import Client, DisconnectCode, Host, SetupError, events
from netgame.cluster.config import buildConfig
from netgame.cluster.secrets import ensureSecrets, fingerprintFor
from netgame.frontend.authenticator import Refused
from netgame.protocol import v3
from netgame.protocol.v1 import Refusal
from netgame.server.v3.dialect import V3Dialect
from netgame.testing import TWO_SHARDS
from netgame.transport.serverkey import givenKey, keyOfSeed
from tests.games import Yard
from tests.processes import freePort, waitFor

OTHER_KEY = keyOfSeed("11" * 32)


@pytest.fixture
def issue(tmp_path, monkeypatch):
    """Gives the file of a new certificate, from an authority that this computer trusts."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "roots.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "roots.pem"))

    def issue(host="127.0.0.1", issuer=None, hasChain=False, **options):
        certificate = (issuer or (authority.create_child_ca() if hasChain else authority)).issue_cert(
            host, **options
        )
        certificate.private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
        return tmp_path / "server.pem"

    return issue


def distrusts(server, name="ann", **options):
    """Why the client would not go on. It has told the server nothing but its version, and does not retry."""
    sent = []
    server.advance(0.1)
    server.network.packetTaps.append(
        lambda sender, _, kind, packet: sender.name == name and sent.append(packet)
    )
    player = server.connect(name, patient=True, **options)
    server.advance(10)
    [event] = player.events
    assert (event.code, event.retrying) == (DisconnectCode.UNTRUSTED, False)
    assert [packet[0] for packet in sent] == [1]
    return event.reason


def outcome(address, **options):
    """The first Entered or Disconnected of a real client."""
    with Client(Yard, address, **options) as client:
        kinds = events.Entered, events.Disconnected
        return waitFor(lambda: [each for each in client.poll() if isinstance(each, kinds)])[0]


def test_a_password_is_withheld_from_a_server_whose_key_has_changed(startServer):
    server = startServer(Yard, password="sesame")
    server.join("ann", password="sesame").leave()
    true, server.key = server.key, OTHER_KEY

    for _ in range(2):
        assert "has changed its key" in distrusts(server, password="sesame")
    server.key = true
    assert server.join("ann", password="sesame").inGame


def test_a_client_with_no_password_joins_whatever_the_key_and_remembers_nothing():
    port = freePort()
    for name in ("one.pem", "other.pem"):
        with Host(Yard, port, key=Path(os.environ["NETGAME_PROFILES"], name)) as host:
            assert outcome(host.address) == events.Entered()
    assert not Path(os.environ["NETGAME_PROFILES"], "servers").exists()


@pytest.mark.parametrize("password", [None, "sesame"])
def test_a_fingerprint_in_the_address_decides(startServer, password):
    server, options = startServer(Yard, password=password), {"password": password or ""}
    server.join("ann", **options).leave()
    address = f"{server.address}#{OTHER_KEY.fingerprint}"
    assert "does not match" in distrusts(server, address=address, **options)

    server.key = OTHER_KEY
    assert server.join("ann", address=address, **options).inGame
    with pytest.raises(SetupError, match="64 hexadecimal digits"):
        server.connect(address=address[:-1])


def test_a_certificate_may_be_renewed_but_not_dropped(startServer, issue):
    server = startServer(Yard, password="sesame")
    own = server.key
    for key in (
        own,
        givenKey(issue(hasChain=True), None),
        givenKey(issue(key_type=trustme.KeyType.RSA), None),
    ):
        server.key = key
        server.join("ann", password="sesame").leave()

    server.key = own
    assert "had a certificate, and now has none" in distrusts(server, password="sesame")


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"host": "other.example"}, "is for another name; check the address"),
        ({"issuer": trustme.CA()}, "from no authority that this computer trusts; ask"),
        ({"not_after": datetime(2001, 1, 1, tzinfo=UTC)}, "has expired"),
        ({"not_before": datetime(2900, 1, 1, tzinfo=UTC)}, "check this computer's date"),
    ],
)
def test_a_bad_certificate_is_one_sentence(startServer, issue, options, fault):
    server = startServer(Yard, password="sesame")
    server.key = givenKey(issue(**options), None)
    assert fault in distrusts(server, password="sesame")


@pytest.mark.parametrize("hasStore", [False, True])
def test_a_server_keeps_its_key_and_a_player_can_forget_it(tmp_path, hasStore):
    port, store = freePort(), tmp_path / "game.db" if hasStore else None
    for _ in range(2):
        with Host(Yard, port, password="sesame", store=store) as host:
            assert outcome(host.address, password="sesame") == events.Entered()

    (tmp_path / "game.db.key" if hasStore else Path(os.environ["NETGAME_PROFILES"], "server.pem")).unlink()
    with Host(Yard, port, password="sesame", store=store) as host:
        reason = outcome(host.address, password="sesame").reason
        Path(reason.partition("delete ")[2].partition(" to forget")[0]).unlink()
        assert outcome(host.address, password="sesame") == events.Entered()


def test_a_server_that_can_keep_no_key_starts_unless_it_takes_passwords(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with monkeypatch.context() as patch, capturedLogs() as logged:
        patch.setenv("NETGAME_PROFILES", str(tmp_path / "file" / "profiles"))
        host = Host(Yard, 0)
        with pytest.raises(SetupError, match="cannot write the server's key"):
            Host(Yard, 0, password="sesame")
    with host:
        assert outcome(f"{host.address}#{host.fingerprint}") == events.Entered()
    assert any("lasts only until it stops" in event["log_format"] for event in logged)


def test_a_wrong_file_is_a_setup_error(tmp_path, issue):
    with pytest.raises(SetupError, match="absent.pem: No such file"):
        Host(Yard, 0, certificate=tmp_path / "absent.pem")
    trustme.CA().private_key_pem.write_to_path(tmp_path / "other.key")
    with pytest.raises(SetupError, match="other.key: not the key of"):
        Host(Yard, 0, certificate=issue(), key=tmp_path / "other.key")


def test_a_clusters_proxies_share_a_key_and_show_no_other(startCluster):
    proxies = {"gate": {"address": "127.0.0.1:25045"}, "door": {"address": "127.0.0.1:25046"}}
    cluster = startCluster(Yard, {"proxies": proxies, "password": "sesame"})
    pinned = f"127.0.0.1:25046#{fingerprintFor('proxy', cluster.zeus.secrets)}"
    players = [cluster.join(password="sesame", address=each) for each in (pinned, None)]
    assert len({each.connections.handshakes.key().fingerprint for each in cluster.proxies.values()}) == 1

    for name in ("zeus", *proxies):
        cluster.kill(name)
    for name in proxies:
        cluster.start(name)
    cluster.advance(5)
    cluster.start("zeus")
    cluster.runUntil(lambda: all(each.inGame for each in players))
    assert DisconnectCode.UNAVAILABLE in [each.code for each in players[0].received(events.Disconnected)]


def test_a_proxy_may_have_a_certificate(startCluster, issue):
    gate = {"address": "127.0.0.1:25045", "certificate": str(issue("other.example"))}
    cluster = startCluster(Yard, {"proxies": {"gate": gate}, "password": "sesame"})
    assert "for another name" in distrusts(cluster, password="sesame")


def test_standbys_with_older_secrets_agree_on_a_key_that_outlasts_the_operators_secret(tmp_path):
    configs = [buildConfig(TWO_SHARDS, tmp_path / name) for name in ("one", "other")]
    for config in configs:
        (config.folder / "secrets").mkdir(parents=True)
        for name in ("alice", "bob", "gate", "operator"):
            (config.folder / "secrets" / name).write_text(f"copied {name}\n")
    fingerprints = {fingerprintFor("proxy", ensureSecrets(config)) for config in configs}
    (tmp_path / "one" / "secrets" / "operator").unlink()

    assert fingerprints == {fingerprintFor("proxy", ensureSecrets(configs[0]))}
    assert fingerprintFor("proxy", {"operator": "copied operator"}) not in fingerprints


def test_game_hears_nothing_from_a_server_with_the_wrong_key(startServer, monkeypatch):
    def challenge(dialect, now):
        dialect.relay(v3.EnterWorld(1, 0, 5, "fake", "", b"", [v3.PlayerEntry(9, 0, "Admin")]).pack())
        raise Refused(Refusal.UPDATE, "get the update at evil.example")

    monkeypatch.setattr(V3Dialect, "challenge", challenge)
    server = startServer(Yard)
    assert "does not match" in distrusts(server, address=f"{server.address}#{OTHER_KEY.fingerprint}")


def test_visit_by_fingerprint_is_remembered_and_needs_version_3(startServer):
    server = startServer(Yard, password="sesame")
    address = f"{server.address}#{server.key.fingerprint}"
    server.join("ann", password="sesame", address=address).leave()
    server.key = OTHER_KEY

    assert "has changed its key" in distrusts(server, password="sesame")
    with pytest.raises(SetupError, match="checks no fingerprint"):
        server.connect(address=address, version=1)


@pytest.mark.parametrize(("names", "signsName"), [("localhost:{}", True), ("localhost", False), ("", False)])
def test_over_wss_a_client_signs_the_name_only_if_the_server_has_it(issue, names, signsName):
    port = freePort()
    options = {"websocket": f"ssl:{port}:privateKey={issue('localhost')}", "publicNames": names.format(port)}
    with (
        Host(Yard, 0, password="sesame", **options) as host,
        Client(Yard, f"wss://localhost:{port}", password="sesame") as client,
    ):
        seen = []
        waitFor(lambda: seen.extend(client.poll()) or client.inGame)
        [connection] = host.server.connections.open
        assert (connection.channel.tls is None) == signsName
        assert not [each for each in seen if isinstance(each, events.Disconnected)]


@pytest.mark.parametrize(
    "options", [{"host": "other.example"}, {"host": "localhost", "issuer": trustme.CA()}]
)
def test_a_bad_certificate_over_wss_is_a_sentence_and_is_not_retried(issue, options):
    port = freePort()
    with Host(Yard, 0, websocket=f"ssl:{port}:privateKey={issue(**options)}"):
        event = outcome(f"wss://localhost:{port}")
    assert (event.code, event.retrying) == (DisconnectCode.UNTRUSTED, False)
    assert event.reason.startswith("the server's certificate")
