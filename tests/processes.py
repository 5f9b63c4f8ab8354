"""Real twistd processes on free loopback ports."""

import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

TWISTD = str(Path(sys.executable).with_name("twistd"))


def freePort():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def waitFor(condition, *clients, seconds=30):
    """Poll the clients until the condition holds, and return their events."""
    deadline, events = time.monotonic() + seconds, []
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting; events: {events[-3:]}"
        for client in clients:
            events += client.poll()
        time.sleep(0.005)
    return events


class Plugin:
    def __init__(self, folder, number, arguments, program=(TWISTD, "-n")):
        self._path = folder / f"output-{number}"
        with self._path.open("w") as output:
            self.process = subprocess.Popen([*program, *arguments], cwd=folder, stdout=output, stderr=output)

    @property
    def output(self):
        return self._path.read_text()

    def says(self, text):
        waitFor(lambda: text in self.output or self.process.poll() is not None)
        assert text in self.output
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.wait(30)


@pytest.fixture
def twistd(tmp_path):
    """Starts a plugin in the test's folder. A traceback in its output fails the test."""
    started = []

    def start(*arguments, **options):
        started.append(Plugin(tmp_path, len(started), list(map(str, arguments)), **options))
        return started[-1]

    yield start
    for plugin in started:
        plugin.process.kill()
        plugin.process.wait()
    assert not [plugin.output for plugin in started if "Traceback" in plugin.output]
