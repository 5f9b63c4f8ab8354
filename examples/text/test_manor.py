import shutil
import socket
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from harness import PATIENCE_SECONDS, Terminal, withFreePorts

from netgame import loadConfig

COMMANDS = ("twistd -n zeus", "python manor.py alice", "python manor.py bob", "python lineproxy.py")


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manor")
    for name in ("manor.py", "lineproxy.py", "cluster.yaml"):
        shutil.copy(Path(__file__).with_name(name), folder)
    path = folder / "cluster.yaml"
    path.write_text(withFreePorts(path.read_text()))
    with ExitStack() as running:
        terminals = [running.enter_context(Terminal(command, folder)) for command in COMMANDS]
        for terminal in terminals[1:]:
            terminal.waitFor("linked to Zeus")
        yield loadConfig(path)


@contextmanager
def call(address):
    """Yields a function that types any lines it is given, and reads one."""
    with socket.create_connection(address, PATIENCE_SECONDS) as line, line.makefile() as reader:

        def ask(*typed):
            line.sendall("".join(f"{each}\r\n" for each in typed).encode())
            return reader.readline().strip()

        yield ask


def logIn(ask, words):
    ask()
    return ask(words).removeprefix("Your key is "), ask()


def test_bag_crosses_servers_and_only_the_key_opens_it_again(config):
    gate = config.proxy("gate").address
    with call(gate) as ann:
        key, _ = logIn(ann, "Ann")
        ann("take")
        assert ann("east").startswith("The porch, on alice.")
        assert ann("east") == "The library, on bob. You see a map. You carry: rose."

    with call(gate) as stranger, call(gate) as ann:
        assert logIn(stranger, "Ann")[1] == "The garden, on alice. You see a rose. You carry: nothing."
        assert logIn(ann, f"Ann {key}")[1] == "The library, on bob. You see a map. You carry: rose."
        assert ann("say hello") == stranger() == "Ann says: hello"


def test_server_hangs_up_on_a_caller_with_no_ticket(config):
    with call(config.shard("alice").address) as ask, suppress(ConnectionResetError):
        assert ask("Ann", "take") == ""
