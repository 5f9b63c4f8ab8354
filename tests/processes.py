"""Free ports, real processes, and waiting for them."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from random import SystemRandom

import pytest

#: Only a failing test waits this long, so it can suit a loaded machine.
DEADLINE_SECONDS = 90
TWISTD = str(Path(sys.executable).with_name("twistd"))
NETGAME = (sys.executable, "-Pm", "netgame")

# Below the system's ephemeral range, so that no outgoing connection takes a port before its server binds it,
# and below those of examples/harness.py. Each xdist worker has its own; the shuffle keeps two runs apart.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_SHARE = range(10_000 + _WORKER, 20_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
_ports = cycle(SystemRandom().sample(_SHARE, len(_SHARE)))


def freePort():
    """A loopback port that is free for TCP and UDP, and was not given out lately."""
    for port in islice(_ports, len(_SHARE)):
        address = "127.0.0.1", port
        with suppress(OSError), socket.create_server(address), socket.socket(type=socket.SOCK_DGRAM) as udp:
            udp.bind(address)
            return port
    raise OSError(f"no free port in {_SHARE}")


def freeAddress():
    return f"127.0.0.1:{freePort()}"


def waitFor(condition, *polled, pause=0.005):
    """Poll the clients and hosts until the condition gives something true, and return that."""
    deadline, events = time.monotonic() + DEADLINE_SECONDS, []
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting; events: {events[-3:]}"
        for each in polled:
            events += each.poll() or ()
        time.sleep(pause)
    return result


def _environment():
    return os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "COLUMNS": "160"}


def run(*command, folder=None):
    options = {"capture_output": True, "text": True, "timeout": DEADLINE_SECONDS}
    return subprocess.run(list(map(str, command)), cwd=folder, env=_environment(), **options)


class Process(subprocess.Popen):
    def __init__(self, command, folder, log):
        self._log = log
        with log.open("a") as file:
            super().__init__(
                list(map(str, command)), cwd=folder, env=_environment(), stdout=file, stderr=file
            )

    @property
    def output(self):
        return self._log.read_text()

    def says(self, pattern):
        """Wait for the pattern in the output, and return the match."""
        waitFor(lambda: re.search(pattern, self.output) or self.poll() is not None, pause=0.02)
        assert (found := re.search(pattern, self.output)), self.output
        return found

    def wait(self, timeout=DEADLINE_SECONDS):
        return super().wait(timeout)

    def stop(self, how=signal.SIGTERM):
        self.send_signal(how)
        return self.wait()


class Processes:
    """Processes by name, killed when the `with` block ends. A traceback in a log fails the test."""

    pause = 0.05

    def __init__(self, folder):
        self.folder, self.running = folder, {}

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.running.values():
            process.stop(signal.SIGKILL)
        assert not [each.output for each in self.running.values() if "Traceback" in each.output]

    def start(self, *command, name=None, folder=None):
        name = name or f"process{len(self.running)}"
        self.running[name] = Process(command, folder or self.folder, self.folder / f"{name}.log")
        return self.running[name]

    def log(self, name):
        return self.running[name].output

    def waitUntil(self, condition):
        """As `waitFor`, but a server that is not listening yet counts as false, and a failure shows logs."""

        def attempt():
            with suppress(ConnectionError):
                return condition()

        try:
            return waitFor(attempt, pause=self.pause)
        except AssertionError as error:
            error.add_note("\n".join(f"--- {name}\n{self.log(name)[-2000:]}" for name in self.running))
            raise


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as processes:
        yield processes


@pytest.fixture
def twistd(processes):
    """Starts a plugin in the test's folder."""
    return lambda *arguments: processes.start(TWISTD, "-n", *arguments)
