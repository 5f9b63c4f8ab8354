"""`twistd zeus`, as real processes."""

import re
import signal
import sys

import pytest

from netgame.tap.zeus import STARTER, Options, makeService
from netgame.zeus import loadConfig
from tests.processes import freePort


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "cluster.yaml").write_text(re.sub(r"\b25\d{3}\b", lambda _: str(freePort()), STARTER))
    return tmp_path


def test_starter_is_written_only_for_a_bare_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("netgame.zeus.ZeusFactory.listen", lambda self, server: None)
    monkeypatch.setattr("netgame.tap.common.useSteadyClock", lambda reactor: None)
    monkeypatch.setattr(sys, "path", [*sys.path])
    named, bare = Options(), Options()
    named.parseOptions(["--config", "cluster.yaml"])
    bare.parseOptions([])
    with pytest.raises(SystemExit, match="cluster.yaml: No such file"):
        makeService(named)

    makeService(bare)

    assert list(loadConfig("cluster.yaml").shards) == ["alice", "bob"]
    assert "--name gate" in capsys.readouterr().out


def test_zeus_reloads_on_sighup_and_stops_on_sigterm(folder, twistd):
    (folder / "warden.py").write_text(
        "from netgame.zeus import ZeusProtocol\nclass Warden(ZeusProtocol): ..."
    )
    zeus, path = twistd("zeus", "--protocol", "warden:Warden"), folder / "cluster.yaml"
    zeus.says("Zeus listens on 127.0.0.1:")
    zeus.says("This Zeus is active")
    good = path.read_text()

    path.write_text(good + "nonsense: 1\n")
    zeus.send_signal(signal.SIGHUP)
    zeus.says("Kept the old configuration")
    path.write_text(good + '  door: {address: "127.0.0.1:25046"}\n')
    zeus.send_signal(signal.SIGHUP)
    zeus.says("Reloaded")
    zeus.stop()

    assert (folder / "secrets" / "door").exists()


def test_store_or_port_in_use_is_one_line(folder, twistd):
    twistd("zeus").says("This Zeus is active")
    (folder / "other.yaml").write_text((folder / "cluster.yaml").read_text().replace("zeus.db", "other.db"))

    for zeus, words in (
        (twistd("zeus"), "another Zeus"),
        (twistd("zeus", "--config", "other.yaml"), "already in use"),
    ):
        assert zeus.wait() == 1
        (line,) = zeus.output.splitlines()
        assert words in line
