import json
import signal

import pytest
from twisted.internet.protocol import Factory, Protocol

from netgame import Host
from netgame.cli.histogram import Histogram
from netgame.cli.swarm import MAX_GAP_MS, Swarm
from netgame.ex0 import Ex0
from netgame.run.polledreactor import privateReactor, turn
from netgame.testing import Conditions
from netgame.testing.impair import ImpairedReactor
from netgame.transport.udp import UdpSocket
from netgame.util.address import Address
from tests.games import Yard
from tests.processes import NETGAME, waitFor
from tests.rooms.arena import Arena

OWN_BOT = """
from netgame import Ex0ClientProtocol
from netgame.ex0 import Ex0

class Mod(Ex0): ...

class Idler(Ex0ClientProtocol):
    def onEntered(self, event):
        self.joinTeam(1)
"""


@pytest.fixture
def runBots(processes):
    """Run the command against a Host, which is polled meanwhile. With `until`, press Ctrl-C then."""

    def run(host, *arguments, until=None):
        bots = processes.start(*NETGAME, "bots", host.address, *arguments)
        if until:
            waitFor(until, host)
            bots.send_signal(signal.SIGINT)
        waitFor(lambda: bots.poll() is not None, host)
        return bots.returncode, bots.output

    return run


def test_bots_play_over_a_bad_line_and_write_no_profiles(runBots, tmp_path, monkeypatch):
    monkeypatch.setenv("NETGAME_PROFILES", str(tmp_path / "profiles"))
    with Host(Ex0, port=0) as host:
        line = ["--latency", "40", "--jitter", "10", "--loss", "5"]
        status, output = runBots(host, "-n", "3", "--seconds", "0.5", "--json", *line)

    report = json.loads(output[output.index("{") :])
    assert (status, report["joins"], report["failures"]) == (0, 3, {})
    assert report["update_gap_ms"].keys() == {"p50", "p99", "max"}
    assert not list(tmp_path.glob("profiles/*.key"))


def test_own_bots_report_on_ctrl_c(runBots, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_BOT)
    with Host(Ex0, port=0) as host:
        status, output = runBots(
            host,
            *("-n", "2", "--game", "mine:Mod", "--protocol", "mine:Idler"),
            until=lambda: [player.team for player in host.world.playing] == [1, 1],
        )

    assert status == 0
    assert "2 bots for" in output and "Update gaps" in output


def test_refused_bots_fail_the_run_with_their_reason(runBots):
    with Host(Ex0, port=0, password="sesame") as host:
        status, output = runBots(host, "-n", "2")

    assert status == 1
    assert "2: the password is missing or wrong" in output


def test_light_swarm_counts_the_transfers_that_zeus_made(startCluster):
    cluster = startCluster(Ex0)
    line = ImpairedReactor(cluster.network.process("bots"), Conditions(0.075, 0.015, 0.05), seed=1)
    swarm = Swarm(line, Ex0, cluster.address, 4, light=True)

    swarm.start()
    cluster.runUntil(lambda: swarm.transfers >= 8, timeout=120)

    swarm.stop()
    report = swarm.report()
    assert (report["joins"], report["failures"], report["corrections"]) == (4, {}, 0)
    assert sum(each.source is not None for each in cluster.zeus.recentTransfers) >= 8
    assert 40 <= report["update_gap_ms"]["p50"] <= 60
    assert all(bot.connection.me.latency > 0.11 for bot in swarm.bots)
    assert not any(len(bot.connection.players) > 1 or bot.connection.shots for bot in swarm.bots)


def test_bots_keep_their_teams_through_a_reconnect(startServer):
    class Teams(Yard):
        teams = ("red", "blue")

    server = startServer(Teams)
    process = server.network.process("bots")
    swarm = Swarm(process, Teams, server.address, 3)
    swarm.start()
    server.advance(3)
    teams = {each.name: each.team for each in server.players()}

    server.network.reset(process, "server")
    server.advance(5)

    assert swarm.joins == 6 and sorted(teams.values()) == [0, 0, 1]
    assert {each.name: each.team for each in server.players()} == teams


def test_updates_that_come_in_one_burst_count_as_one(startServer):
    server = startServer(Ex0)
    process = server.network.process("bots")
    swarm = Swarm(process, Ex0, server.address, 1, light=True)
    swarm.start()
    server.runUntil(lambda: swarm.joins)

    for _ in range(10):
        process.pause()
        server.advance(0.3)
        process.resume()
        server.advance(0.001)

    swarm.stop()
    assert swarm.report()["update_gap_ms"]["p50"] == 301


def test_gaps_give_percentiles_in_bounded_memory():
    gaps = Histogram(MAX_GAP_MS)
    assert gaps.summary() == {"p50": None, "p99": None, "max": None}

    for seconds in [0.05] * 98 + [0.2, 60.0]:
        gaps.add(seconds)

    assert gaps.summary() == {"p50": 50, "p99": 200, "max": 60_000}
    assert gaps.percentile(100) == MAX_GAP_MS


def test_bad_line_loses_and_reorders_datagrams(network):
    heard = []
    UdpSocket(network.process("server"), 9, "127.0.0.1", lambda data, address: heard.append(data[0]))
    line = ImpairedReactor(network.process("client"), Conditions(0.1, 0.02, 0.25), seed=1)
    sender = UdpSocket(line, 0, "127.0.0.1", print)

    for number in range(200):
        sender.sendto(bytes([number]), ("127.0.0.1", 9))
    network.advance(0.07)
    assert not heard
    network.advance(0.1)

    assert 120 < len(heard) < 180 and heard != sorted(heard)


def test_bad_line_loses_datagrams_on_real_sockets():
    reactor, heard = privateReactor(), []
    server = UdpSocket(reactor, 0, "127.0.0.1", lambda data, address: heard.append(data))
    lines = ImpairedReactor(reactor, Conditions(loss=1)), ImpairedReactor(reactor, Conditions(0.05))
    senders = [UdpSocket(line, 0, "127.0.0.1", print) for line in lines]

    for sender, data in zip(senders, (b"lost", b"late"), strict=True):
        sender.sendto(data, server.port.getHandle().getsockname())
    waitFor(lambda: turn(reactor) or b"late" in heard)

    for each in (server, *senders):
        each.stopListening()
    assert heard == [b"late"]


def test_bad_line_only_delays_a_stream_and_its_end(network):
    heard = []

    class Listener(Protocol):
        def dataReceived(self, data):
            heard.extend(data)

        def connectionLost(self, reason):
            heard.append("end")

    class Talker(Protocol):
        def connectionMade(self):
            for number in range(200):
                self.transport.write(bytes([number]))
            self.transport.loseConnection()

    network.process("server").listenTCP(9, Factory.forProtocol(Listener), interface="127.0.0.1")
    line = ImpairedReactor(network.process("client"), Conditions(0.1, 0.02, 0.25), seed=1)

    Address("127.0.0.1", 9).endpoint(line).connect(Factory.forProtocol(Talker))
    network.advance(0.07)
    assert not heard
    network.advance(0.1)

    assert heard == [*range(200), "end"]


class Brief(Arena):
    """Its rooms close after two seconds, and its players need a team."""

    teams = ("red", "blue")
    spawns = []

    def start(self, world):
        self.lastTick = world.tick + 2 * self.tickRate

    def spawn(self, player):
        self.spawns.append(player.name)
        return super().spawn(player)

    def tick(self, world):
        if world.room and world.tick >= self.lastTick:
            world.room.close()


class Shut(Arena):
    def vetoRoom(self, player, request):
        return "Closed today."


def swarmFor(scene, game, count, seconds, **options):
    swarm = Swarm(scene.network.process("bots"), game, scene.address, count, **options)
    swarm.start()
    scene.advance(seconds)
    report = swarm.report()
    swarm.stop()
    return report


@pytest.mark.parametrize("menu", [True, False])
def test_bots_go_from_match_to_match_and_their_waits_are_no_gaps(startServer, menu):
    game = type("Game", (Brief,), {"menu": menu, "spawns": []})

    # Three are too few to fill a match, so each starts after its five seconds' wait.
    report = swarmFor(startServer(game), game, 3, 18, match="match")

    assert (report["rooms_entered"], report["still_waiting"], report["room_refusals"]) == (6, 3, {})
    assert 4900 <= report["room_wait_ms"]["p50"] <= 6000
    assert report["update_gap_ms"]["max"] < 200 and report["transfers"] == 0
    assert len(game.spawns) >= 6


def test_refused_bots_ask_again_within_the_limit_of_requests(startServer):
    report = swarmFor(startServer(Shut), Shut, 1, 30, match="duel")

    assert report["room_refusals"] == {"Closed today.": 30} and report["rooms_entered"] == 0


def test_command_reports_rooms_and_says_when_bots_would_sit_idle(runBots):
    options = "-n", "2", "--game", "tests.rooms.arena:Arena", "--seconds"
    with Host(Arena, port=0) as host:
        _, idle = runBots(host, *options, "0")
        status, busy = runBots(host, *options, "1", "--match", "duel")
        failed, wrong = runBots(host, *options, "0", "--match", "dual")

    assert "sit idle. To make them play, add --match duel or match." in idle
    assert status == 0 and "idle" not in busy and "2, with 0 bots waiting" in busy
    assert failed == 1 and wrong == "--match: Arena.rooms has no kind 'dual' (there are: duel, match)\n"
