"""A client loads no server, and every public name can still be had."""

import json
import sys

import pytest

import netgame
import netgame.ex0
from netgame import Host
from netgame.ex0 import Ex0
from tests.games import Yard
from tests.processes import waitFor

SERVERS = "zeus cluster server simulation frontend shard proxy status tap cli"
UNWANTED = (
    *[f"netgame.{package}." for package in SERVERS.split()],
    *["sqlite3.", "prometheus_client.", "yaml.", "click.", "rich.", "twisted.web."],
)

PLAY = """
import json, sys, time
from netgame import Client, Game, Record, events
{imports}

with Client(game, sys.argv[1], protocol=protocol) as client:
    deadline = time.monotonic() + 30
    while client.avatar is None:
        assert time.monotonic() < deadline
        client.poll()
        time.sleep(0.005)
print("modules", json.dumps(list(sys.modules)), "end", flush=True)
"""


@pytest.mark.parametrize(
    ("game", "imports"),
    [
        (Yard, "from tests.games import Yard as game; protocol = None"),
        (Ex0, "from netgame.ex0 import Ex0 as game, Ex0Bot as protocol"),
    ],
    ids=["any game", "eX0"],
)
def test_a_client_plays_without_loading_a_server(processes, game, imports):
    with Host(game, 0) as host:
        client = processes.start(sys.executable, "-c", PLAY.format(imports=imports), host.address)
        waitFor(lambda: "] end" in client.output or "Error" in client.output, host)

    modules = json.loads(client.says(r"modules (.*) end")[1])

    assert [name for name in modules if f"{name}.".startswith(UNWANTED)] == []


@pytest.mark.parametrize("package", [netgame, netgame.ex0])
def test_every_public_name_is_listed_and_can_be_imported(package):
    imported = {}
    exec(f"from {package.__name__} import *", imported)

    assert set(package.__all__) <= set(imported) & set(dir(package))
    assert not hasattr(package, "Hots")
