"""No process is started here, and no packet sent: an address is tried only by binding it."""

import socket

import pytest
import yaml

from netgame.cli.plan import Planner
from netgame.util.errors import SetupError

FAR = "192.0.2.1"


@pytest.fixture
def hosts(monkeypatch):
    """Stands in for the name server."""
    known, real = {"here.test": "127.0.0.1", "far.test": FAR}, socket.getaddrinfo

    def lookUp(host, port, **options):
        return real(known.get(host, host), port, flags=socket.AI_NUMERICHOST, **options)

    monkeypatch.setattr(socket, "getaddrinfo", lookUp)
    return known


@pytest.fixture
def planner(tmp_path, hosts):
    def write(zeus, *names, protocols=(), **shards):
        config = {
            "zeus": {"address": zeus, "store": "postgresql:///unused"},
            "worlds": {"w": {"level": "arena"}},
            "spawn": {"world": "w", "x": -100},
            "shards": {name: {"region": {"world": "w"}, **site} for name, site in shards.items()},
        }
        (tmp_path / "cluster.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        return Planner(tmp_path / "cluster.yaml", names, protocols)

    return write


def names(plan):
    return [each.name for each in plan.here]


def test_process_is_this_machines_by_its_address_or_a_listen_that_only_this_machine_has(planner):
    plan = planner(
        f"{FAR}:1",
        loopback={"address": "localhost:2"},
        named={"address": "here.test:3"},
        far={"address": "far.test:4"},
        unknown={"address": "nowhere.test:5"},
        behindNat={"address": f"{FAR}:6", "listen": "here.test:6"},
        wildcard={"address": f"{FAR}:7", "listen": "0.0.0.0:7"},
        behindNginx={"address": f"{FAR}:8", "listen": "127.0.0.1:8"},
    ).read()

    assert names(plan) == ["loopback", "named", "behindNat"]


def test_of_several_zeuses_only_this_machines_runs_unless_another_is_named(planner):
    zeuses, alice = [f"{FAR}:1", "here.test:1"], {"address": "127.0.0.1:2"}

    assert names(planner(zeuses, alice=alice).read()) == ["zeus.2", "alice"]
    assert names(planner(zeuses, "zeus.1", alice=alice).read()) == ["zeus.1"]
    [zeus] = planner(zeuses, "zeus", alice=alice).read().here
    assert "--address=here.test:1" in zeus.options


def test_file_with_nothing_for_this_machine_says_where_each_is(planner):
    with pytest.raises(SetupError, match=rf"no address is this machine's \(zeus is at {FAR}:1, alice is at"):
        planner(f"{FAR}:1", alice={"address": "far.test:2"}).read()


def test_unknown_name_and_protocol_are_refused(planner):
    alice = {"address": "127.0.0.1:2"}

    with pytest.raises(SetupError, match=r'no process named "alise" \(there are: zeus, alice\)'):
        planner("127.0.0.1:1", "alise", alice=alice).read()
    with pytest.raises(SetupError, match="--protocol: .* no subclass of ZeusProtocol or "):
        planner("127.0.0.1:1", protocols=["netgame:Client"], alice=alice).read()


def test_reload_keeps_a_process_whose_host_name_cannot_be_looked_up_just_then(planner, hosts):
    asked = planner("127.0.0.1:1", alice={"address": "here.test:2"})
    running = asked.read()

    hosts.clear()

    assert (names(asked.read(running)), names(asked.read())) == (["zeus", "alice"], ["zeus"])


def test_reload_may_not_move_zeus(planner):
    alice = {"address": "127.0.0.1:2"}
    running = planner("127.0.0.1:1", alice=alice).read()

    with pytest.raises(SetupError, match="zeus: cannot change while running"):
        planner("127.0.0.1:3", alice=alice).read(running)
