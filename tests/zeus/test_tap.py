"""`twistd zeus`, as real processes."""

import re
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from netgame.cluster.config import loadConfig
from netgame.tap.zeus import STARTER, Options, makeService
from tests.processes import freePort


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "cluster.yaml").write_text(re.sub(r"\b25\d{3}\b", lambda _: str(freePort()), STARTER))
    return tmp_path


def test_starter_is_written_only_for_a_bare_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("netgame.ZeusFactory.listen", lambda self, server: None)
    monkeypatch.setattr("netgame.run.process.useSteadyClock", lambda reactor: None)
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
    (folder / "warden.py").write_text("from netgame import ZeusProtocol\nclass Warden(ZeusProtocol): ...")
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


def test_world_with_no_shard_is_one_line(folder, twistd):
    with closing(sqlite3.connect(folder / "zeus.db")) as database:
        database.executescript((Path(__file__).parents[1] / "stored" / "format1.sql").read_text("utf-8"))

    zeus = twistd("zeus")

    assert zeus.wait() == 1
    (line,) = zeus.output.splitlines()
    assert "netgame store move" in line


def test_zeus_says_why_it_stands_by_once_its_store_is_removed(folder, twistd):
    zeus = twistd("zeus")
    zeus.says("This Zeus is active")

    (folder / "zeus.db").unlink()

    zeus.says(r"standing by: \S*zeus.db: replaced or removed")
    zeus.stop()
    again = twistd("zeus")
    assert again.wait() == 1 and "zeus.db.rescued-" in again.output
    assert not (folder / "zeus.db").exists()
    (folder / "zeus.db").touch()
    twistd("zeus").says("has saves that .*zeus.db may lack")
