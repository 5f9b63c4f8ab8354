import os
import re
import signal
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

from netgame import Client
from netgame.cli import main
from netgame.ex0 import Ex0


def test_friend_joins_a_hosted_game_and_finds_the_host_and_bots(tmp_path):
    pytest.importorskip("pygame")
    arguments = ["play", "--name", "Ada", "--bots", "2", "--port", "0", "--password", "sesame"]
    log, deadline = tmp_path / "log", time.monotonic() + 30
    with log.open("w") as output:
        environment = os.environ | {"SDL_VIDEODRIVER": "dummy"}
        host = subprocess.Popen([sys.executable, "-m", "netgame", *arguments], stdout=output, env=environment)
    try:
        while not (found := re.search(r"Friends can join on (\S+)", log.read_text())):
            assert time.monotonic() < deadline and host.poll() is None
            time.sleep(0.02)
        with Client(Ex0, found[1], "Grace", password="sesame") as friend:
            while len(friend.players) < 2 or len(friend.world.players) < 4:
                assert time.monotonic() < deadline
                friend.poll()
                time.sleep(0.005)
            assert {player.name for player in friend.world.players.values()} == {
                "Ada",
                "Ajax",
                "Circe",
                "Grace",
            }
        host.send_signal(signal.SIGINT)

        assert host.wait(20) == 0
    finally:
        host.kill()
        host.wait()


def test_missing_pygame_is_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygame", None)

    result = CliRunner().invoke(main, ["play"])

    assert result.exit_code == 1
    assert result.output == "netgame play: pygame-ce is not installed; run pip install pygame-ce\n"


@pytest.mark.parametrize(
    "arguments, words",
    [(["nowhere:x", "--bots", "3"], "--bots: only for"), (["--interface", "::1"], "--interface: no port")],
)
def test_option_that_would_do_nothing_is_refused(arguments, words):
    result = CliRunner().invoke(main, ["play", *arguments])

    assert result.exit_code == 1
    assert result.output.startswith(words)
