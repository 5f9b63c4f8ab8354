"""What differs on Windows and macOS, as far as Linux can show it."""

import os
import selectors
import sys
import time
from contextlib import ExitStack
from unittest.mock import Mock

import click
import pytest
from twisted.internet import selectreactor

from netgame import Client, Host
from netgame.client.profile import Profile
from netgame.util import sockets
from netgame.util.reactor import useSteadyClock
from tests.games import Yard
from tests.processes import NETGAME, TWISTD, run, waitFor

resource = pytest.importorskip("resource")

#: Runs a command with the soft limit of open files that macOS has.
LIMITED = ("sh", "-c", 'ulimit -Sn 256 && exec "$@"', "sh")


@pytest.fixture
def manyFiles():
    if sockets.raiseFileLimit() < 2048:
        pytest.skip("the hard limit of open files is under 2048")


def plays(address, name="ann"):
    with Client(Yard, address, name) as client:
        return waitFor(lambda: client.inGame and client.me.state, client)


def test_a_polled_game_works_with_descriptors_past_1024(manyFiles):
    with ExitStack() as stack:
        for _ in range(1100):
            stack.enter_context(open(os.devnull))
        assert plays(stack.enter_context(Host(Yard, 0)).address)


def test_a_server_on_the_select_reactor_passes_both_limits(manyFiles, processes, tmp_path):
    (tmp_path / "hoard.py").write_text(
        "from tests.games import Yard\nfiles = [open(__file__) for _ in range(1100)]"
    )
    options = "--reactor=select", "ex0server", "--game", "hoard:Yard", "--port", 0
    server = processes.start(*LIMITED, TWISTD, "-n", *options)

    assert plays(server.says(r"listens on (\S+)")[1])


def test_where_there_is_only_select_it_is_given_512_sockets_at_a_time(monkeypatch):
    def windowsSelect(readers, writers, errors, seconds):
        if max(len(readers), len(writers)) > 512:
            raise ValueError("too many file descriptors in select()")
        return list(readers), list(writers), []

    monkeypatch.setattr(sockets, "_plainSelect", windowsSelect)
    monkeypatch.setattr(selectors, "DefaultSelector", selectors.SelectSelector)
    sockets.allowManySockets()
    reactor, crowd = (
        selectreactor.SelectReactor(),
        [Mock(**{"doRead.return_value": None}) for _ in range(600)],
    )
    reactor.removeReader(reactor.waker)
    for reader in crowd:
        reactor.addReader(reader)

    reactor.iterate(0)

    assert {reader.doRead.call_count for reader in crowd} == {1}


def test_the_file_limit_rises_although_the_hard_limit_is_misreported(monkeypatch):
    def setLimit(_, limits):
        if limits[0] > 10_240:
            raise ValueError("current limit exceeds maximum limit")

    monkeypatch.setattr(resource, "getrlimit", lambda _: (256, resource.RLIM_INFINITY))
    monkeypatch.setattr(resource, "setrlimit", setLimit)

    assert sockets.raiseFileLimit() == 8192


def test_bots_that_cannot_fit_are_refused_with_the_number_that_can():
    result = run("sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", *NETGAME, "bots", "127.0.0.1:1", "-n", 97)

    assert result.stderr == "-n: the limit of open files leaves room for 96 bots; raise ulimit -Hn\n"


@pytest.mark.parametrize("variables", [(), ("APPDATA", "XDG_CONFIG_HOME")])
@pytest.mark.parametrize("platform", ["linux", "darwin", "win32"])
def test_profiles_are_in_the_systems_folder_for_settings(monkeypatch, tmp_path, platform, variables):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("NETGAME_PROFILES", "APPDATA", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in variables:
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr(click.utils, "WIN", platform == "win32")

    Profile("ann")

    assert os.path.exists(os.path.join(click.get_app_dir("netgame"), "profiles", "ann.key"))


def test_the_clock_is_finer_than_a_coarse_monotonic_clock(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 0.0)
    reactor = selectreactor.SelectReactor()
    useSteadyClock(reactor)

    before = reactor.seconds()
    time.sleep(0.001)

    assert reactor.seconds() > before


@pytest.mark.parametrize(
    "command", [(*NETGAME, "serve"), (TWISTD, "-n", "ex0server", "--game")], ids=["serve", "twistd"]
)
def test_a_name_outside_the_code_page_is_logged_with_escapes(processes, monkeypatch, command):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    server = processes.start(*command, "tests.games:Yard", "--port", 0)

    plays(server.says(r"listens on (\S+)")[1], "Юля")

    server.says(r"\\u042e\\u043b\\u044f.* joined")
