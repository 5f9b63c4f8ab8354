"""The processes under measurement."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[1]
TWISTD = [str(Path(sys.executable).with_name("twistd")), "-n"]
START_SECONDS = 30

_givenPorts: deque[int] = deque(maxlen=100)


def freePort() -> int:
    """The system may offer the same one again, before its server has started."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port: int = probe.getsockname()[1]
        if port not in _givenPorts:
            _givenPorts.append(port)
            return port


class Measured:
    def __init__(self, pid: int, output: Path) -> None:
        self.pid = pid
        self._output, self._read = output, 0

    def cpuSeconds(self) -> float:
        """Of all its threads, in the kernel too."""
        tasks = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9

    def residentBytes(self) -> int:
        fields = dict(line.split(":") for line in Path(f"/proc/{self.pid}/status").read_text().splitlines())
        return int(fields["VmRSS"].split()[0]) * 1024

    def printed(self) -> str:
        """Its output since the last call."""
        with self._output.open() as file:
            file.seek(self._read)
            text, self._read = file.read(), file.tell()
        return text

    def waitFor(self, text: str) -> None:
        deadline = time.monotonic() + START_SECONDS
        while text not in self._output.read_text():
            if time.monotonic() > deadline:
                raise TimeoutError(f"no {text!r} in:\n{self._output.read_text()}")
            time.sleep(0.02)


@contextmanager
def running(*command: object, ready: str = "", folder: Path = ROOT) -> Iterator[Measured]:
    with tempfile.NamedTemporaryFile() as output:
        words, variables = list(map(str, command)), os.environ | {"PYTHONPATH": str(ROOT)}
        process = subprocess.Popen(words, cwd=folder, env=variables, stdout=output, stderr=output)
        try:
            measured = Measured(process.pid, Path(output.name))
            measured.waitFor(ready)
            yield measured
        finally:
            process.kill()
            process.wait()
