import os
import re
import signal
import socket
import subprocess
import sys
import time

import pytest

from netgame.cli.demo import _freePorts

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses signals")


def waitUntil(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def isRunning(pid):
    """An orphan may stay a zombie, where nothing reaps them."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


class Demo:
    def __init__(self, folder, arguments):
        self.log, self.temporary = folder / "log", folder / "temporary"
        self.temporary.mkdir()
        command = [sys.executable, "-m", "netgame", "demo", "--port", "0", "--status-port", "0", *arguments]
        with self.log.open("w") as output:
            environment = os.environ | {"TMPDIR": str(self.temporary)}
            self.process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)

    def says(self, pattern):
        return waitUntil(lambda: re.search(pattern, self.log.read_text()))

    def children(self):
        self.says("Stop +Ctrl-C")
        found = {name: int(pid) for name, pid in re.findall(r"(\w+) +pid (\d+)", self.log.read_text())}
        assert list(found) == ["zeus", "alice", "bob", "carol", "gate"]
        return found

    def leftNothing(self):
        return not any(map(isRunning, self.children().values())) and not any(self.temporary.iterdir())


@pytest.fixture
def startDemo(tmp_path):
    started = []

    def start(*arguments):
        started.append(Demo(tmp_path, arguments))
        return started[-1]

    yield start
    for demo in started:
        demo.process.kill()
        demo.process.wait()


def test_demo_shows_a_crossing_and_leaves_nothing_on_ctrl_c(startDemo):
    demo = startDemo()
    demo.says(r"netgame play 127\.0\.0\.1:\d+")
    demo.says(r"alice -> bob +\d+ ms")

    demo.process.send_signal(signal.SIGINT)

    assert demo.process.wait(30) == 0
    assert demo.leftNothing()
    assert "Traceback" not in demo.log.read_text()


def test_demo_stops_everything_when_a_child_dies(startDemo):
    demo = startDemo("--bots", "0", "--seconds", "60")

    os.kill(demo.children()["bob"], signal.SIGKILL)

    assert demo.process.wait(30) == 1
    assert demo.log.read_text().splitlines()[-1].startswith("bob ended with status -9")
    assert demo.leftNothing()


def test_children_do_not_outlive_a_killed_demo(startDemo):
    demo = startDemo("--bots", "0")
    assert all(map(isRunning, demo.children().values()))

    demo.process.kill()

    waitUntil(demo.leftNothing)


def test_a_preferred_port_is_used_only_if_free():
    with socket.socket(type=socket.SOCK_DGRAM) as taken:
        taken.bind(("127.0.0.1", 0))
        busy, free = taken.getsockname()[1], _freePorts(any=0)["any"]
        ports = _freePorts(first=free, second=free, third=busy)

    assert ports["first"] == free
    assert len({busy, *ports.values()}) == 4
