import os
import re
import signal
import socket
import sys
from functools import partial

import pytest

from netgame.cli.demo import _freePorts
from tests.processes import NETGAME, freePort, run, waitFor

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses signals")


def isRunning(pid):
    """An orphan may stay a zombie, where nothing reaps them."""
    state = run("ps", "-o", "stat=", "-p", pid).stdout
    return state.strip()[:1] not in ("", "Z")


def children(demo):
    demo.says("Stop +Ctrl-C")
    found = {name: int(pid) for name, pid in re.findall(r"(\w+) +pid (\d+)", demo.output)}
    assert list(found) == ["zeus", "alice", "bob", "carol", "gate"]
    return found


def leftNothing(demo):
    return not any(map(isRunning, children(demo).values())) and not os.listdir(os.environ["TMPDIR"])


@pytest.fixture
def startDemo(processes, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("temporary")))
    return partial(processes.start, *NETGAME, "demo", "--port", freePort(), "--status-port", freePort())


def test_demo_shows_a_crossing_and_leaves_nothing_on_ctrl_c(startDemo):
    demo = startDemo()
    demo.says(r"netgame play 127\.0\.0\.1:\d+")
    demo.says(r"alice -> bob +\d+ ms")

    assert demo.stop(signal.SIGINT) == 0
    assert leftNothing(demo)


def test_demo_starts_a_child_that_dies_again(startDemo):
    demo = startDemo("--bots", "0")

    os.kill(children(demo)["bob"], signal.SIGKILL)

    demo.says("(?s)bob was ended by SIGKILL.*bob is ready again")
    assert demo.stop() == 0
    assert leftNothing(demo)


def test_children_do_not_outlive_a_killed_demo(startDemo):
    demo = startDemo("--bots", "0")
    assert all(map(isRunning, children(demo).values()))

    demo.kill()

    assert waitFor(lambda: leftNothing(demo), pause=0.05)


def test_a_preferred_port_is_used_only_if_free():
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        busy, free = taken.getsockname()[1], freePort()
        ports = _freePorts(first=free, second=free, third=busy)

    assert ports["first"] == free
    assert len({busy, *ports.values()}) == 4
