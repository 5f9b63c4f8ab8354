import re
import signal
import socket
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

from netgame import Client, events
from netgame.cli import main
from netgame.ex0 import Ex0

MOD = """
from netgame.ex0 import Ex0

class Polite(Ex0):
    def joined(self, player):
        player.tell("welcome, " + player.name)
"""


def test_serves_a_game_from_the_current_folder_until_ctrl_c(tmp_path):
    (tmp_path / "polite.py").write_text(MOD)
    arguments = ["serve", "polite:Polite", "--port", "0", "--level", "cellar", "--password", "sesame"]
    log, heard, deadline = tmp_path / "log", [], time.monotonic() + 30
    with log.open("w") as output:
        server = subprocess.Popen([sys.executable, "-Pm", "netgame", *arguments], cwd=tmp_path, stdout=output)
    try:
        while not (found := re.search(r"Polite listens on (\S+)", log.read_text())):
            assert time.monotonic() < deadline and server.poll() is None
            time.sleep(0.02)
        with Client(Ex0, found[1], "Ada", password="sesame") as client:
            while events.ChatLine(None, "welcome, Ada") not in heard:
                assert time.monotonic() < deadline, heard
                heard += client.poll()
                time.sleep(0.005)
            assert client.world.level.bounds == (-220, -200, 220, 200)
        server.send_signal(signal.SIGINT)

        assert server.wait(20) == 0
    finally:
        server.kill()
        server.wait()


@pytest.mark.parametrize(
    "arguments, words",
    [(["walk"], "GAME: 'walk' is not of the form"), (["nowhere:Walk"], "GAME: no module named 'nowhere'")],
)
def test_wrong_game_is_one_line(arguments, words, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    result = CliRunner().invoke(main, ["serve", "--port", "0", *arguments])

    assert result.exit_code == 1
    assert result.output.startswith(words) and result.output.count("\n") == 1


def test_port_in_use_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [sys.executable, "-m", "netgame", "serve", "--port", str(taken.getsockname()[1])]
        result = subprocess.run(command, capture_output=True, text=True, timeout=30)

    assert result.returncode == 1
    assert result.stderr.startswith("--port: ") and result.stderr.count("\n") == 1
