import signal
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

import pytest
from click.testing import CliRunner

from netgame import Client
from netgame.cli import main
from netgame.ex0 import Ex0
from tests.processes import NETGAME, waitFor


def test_friend_joins_a_hosted_game_and_finds_the_host_and_bots(processes, monkeypatch):
    pytest.importorskip("pygame")
    arguments = ["play", "--name", "Ada", "--bots", "2", "--port", "0", "--password", "sesame"]
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    host = processes.start(*NETGAME, *arguments)

    with Client(Ex0, host.says(r"Friends can join on (\S+)")[1], "Grace", password="sesame") as friend:
        waitFor(lambda: len(friend.players) >= 2 and len(friend.world.players) >= 4, friend)
        assert {player.name for player in friend.world.players.values()} == {"Ada", "Ajax", "Circe", "Grace"}

    assert host.stop(signal.SIGINT) == 0


def test_missing_pygame_is_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygame", None)

    result = CliRunner().invoke(main, ["play"])

    assert result.exit_code == 1
    assert result.output == "netgame play: pygame-ce is not installed; run pip install pygame-ce\n"


def test_plain_pygame_is_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygame", module_from_spec(ModuleSpec("pygame", None)))

    result = CliRunner().invoke(main, ["play"])

    assert result.exit_code == 1
    assert result.output.startswith("netgame play: it needs pygame-ce; run pip uninstall pygame")


@pytest.mark.parametrize(
    "arguments, words",
    [(["nowhere:x", "--bots", "3"], "--bots: only for"), (["--interface", "::1"], "--interface: no port")],
)
def test_option_that_would_do_nothing_is_refused(arguments, words):
    result = CliRunner().invoke(main, ["play", *arguments])

    assert result.exit_code == 1
    assert result.output.startswith(words)
