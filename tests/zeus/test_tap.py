"""`twistd zeus`, as real processes."""

import signal
import socket
import subprocess
import sys
import time

import pytest

from netgame.tap.zeus import STARTER, Options, makeService
from netgame.zeus import loadConfig


@pytest.fixture
def folder(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        (tmp_path / "cluster.yaml").write_text(STARTER.replace("25040", str(probe.getsockname()[1])))
    return tmp_path


@pytest.fixture
def twistd(folder):
    started = []

    def start(*args):
        log = folder / f"{len(started)}.log"
        command = [sys.executable, "-c", "from twisted.scripts.twistd import run; run()", "-n", "zeus", *args]
        with log.open("w") as output:
            process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        process.log = log
        started.append(process)
        return process

    yield start
    for process in started:
        process.kill()
        process.wait()


def waitFor(process, words):
    deadline = time.monotonic() + 20
    while words not in process.log.read_text():
        assert time.monotonic() < deadline, process.log.read_text()
        time.sleep(0.02)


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
    zeus, path = twistd("--protocol", "warden:Warden"), folder / "cluster.yaml"
    waitFor(zeus, "Zeus listens on 127.0.0.1:")
    good = path.read_text()

    path.write_text(good + "nonsense: 1\n")
    zeus.send_signal(signal.SIGHUP)
    waitFor(zeus, "Kept the old configuration")
    path.write_text(good + '  door: {address: "127.0.0.1:25046"}\n')
    zeus.send_signal(signal.SIGHUP)
    waitFor(zeus, "Reloaded")
    zeus.terminate()
    zeus.wait(10)

    assert (folder / "secrets" / "door").exists()
    assert "Traceback" not in zeus.log.read_text()


def test_store_or_port_in_use_is_one_line(folder, twistd):
    waitFor(twistd(), "This Zeus is active")
    (folder / "other.yaml").write_text((folder / "cluster.yaml").read_text().replace("zeus.db", "other.db"))

    for zeus, words in ((twistd(), "another Zeus"), (twistd("--config", "other.yaml"), "already in use")):
        assert zeus.wait(20) == 1
        (line,) = zeus.log.read_text().splitlines()
        assert words in line
