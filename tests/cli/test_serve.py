import signal
import socket
import sys
from contextlib import closing
from http.client import HTTPConnection

import pytest
from click.testing import CliRunner

from netgame import Client, events
from netgame.cli import main
from netgame.ex0 import Ex0
from tests.processes import NETGAME, freeAddress, run, waitFor

MOD = """
from netgame.ex0 import Ex0

class Polite(Ex0):
    def joined(self, player):
        player.tell("welcome, " + player.name)
"""


def test_serves_a_game_from_the_current_folder_until_ctrl_c(tmp_path, processes):
    (tmp_path / "polite.py").write_text(MOD)
    arguments = ["serve", "polite:Polite", "--port", "0", "--level", "cellar", "--password", "sesame"]
    server = processes.start(*NETGAME, *arguments)

    with Client(Ex0, server.says(r"Polite listens on (\S+)")[1], "Ada", password="sesame") as client:
        waitFor(lambda: events.ChatLine(None, "welcome, Ada") in client.poll())
        assert client.world.level.bounds == (-220, -200, 220, 200)

    assert server.stop(signal.SIGINT) == 0


def test_serves_its_status(processes):
    address = freeAddress()
    processes.start(*NETGAME, "serve", "--port", "0", "--status", address).says("listens on")

    with closing(HTTPConnection(address)) as connection:
        connection.request("GET", "/healthz")
        assert connection.getresponse().read() == b"ok\n"


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["walk"], "GAME: 'walk' is not of the form"),
        (["nowhere:Walk"], "GAME: no module named 'nowhere'"),
        (["--trusted-proxies", "::1,nginx"], "--trusted-proxies: 'nginx' is not"),
        (["--allowed-origins", "https://a.test/play"], "--allowed-origins: 'https://a.test/play' is not"),
    ],
)
def test_wrong_game_or_option_is_one_line(arguments, words, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    result = CliRunner().invoke(main, ["serve", "--port", "0", *arguments])

    assert result.exit_code == 1
    assert result.output.startswith(words) and result.output.count("\n") == 1


def test_port_in_use_is_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run(*NETGAME, "serve", "--port", taken.getsockname()[1])

    assert result.returncode == 1
    assert result.stderr.startswith("--port: ") and result.stderr.count("\n") == 1
