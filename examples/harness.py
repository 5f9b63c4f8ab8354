"""Runs the examples and the tutorial as a person would: in real processes, and in a window."""

import os
import re
import shlex
import socket
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from random import SystemRandom
from typing import Any
from unittest.mock import patch

import pytest

PATIENCE_SECONDS = 90

# Below the system's ephemeral range, so that no outgoing connection takes a port before its server binds it.
# Each xdist worker has its own; the shuffle keeps two runs apart.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_SHARE = range(20_000 + _WORKER, 25_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
_ports = iter(SystemRandom().sample(_SHARE, len(_SHARE)))


def _isFree(port: int) -> bool:
    address = "127.0.0.1", port
    with suppress(OSError), socket.create_server(address), socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(address)
        return True
    return False


def withFreePorts(text: str) -> str:
    """Replace each port from 25000 to 25999 by one that is free for TCP and UDP."""
    ports: dict[str, str] = defaultdict(lambda: str(next(filter(_isFree, _ports))))
    return re.sub(r"\b25\d{3}\b", lambda match: ports[match[0]], text)


class Terminal:
    """One command, running in `folder` until the `with` block ends."""

    def __init__(self, command: str, folder: Path) -> None:
        self._log = folder / (re.sub(r"\W+", "-", command) + ".log")
        program, *arguments = shlex.split(command, comments=True)
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [Path(sys.executable).with_name(program), *arguments],
                cwd=folder,
                env=os.environ | {"PYTHONUNBUFFERED": "1"},
                stdout=log,
                stderr=log,
            )

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self.process.wait()
        assert "Traceback" not in self.output, self.output

    @property
    def output(self) -> str:
        return self._log.read_text()

    def waitFor(self, pattern: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            if re.search(pattern, self.output):
                return
            time.sleep(0.02)
        assert re.search(pattern, self.output), self.output


def play(script: Path, *arguments: str, hold: Iterable[str] = (), until: Callable[[Any], object]) -> None:
    """Run a pygame script unseen, with keys held down, and close it once `until(its globals)` is true."""
    pygame = pytest.importorskip("pygame")
    names: dict[str, Any] = {"__name__": "__main__"}
    keys = [getattr(pygame, f"K_{name}") for name in hold]
    deadline = time.monotonic() + PATIENCE_SECONDS

    def flip() -> None:
        assert time.monotonic() < deadline, "the window never showed what was expected"
        if until(names):
            pygame.event.post(pygame.event.Event(pygame.QUIT))
            names["finished"] = True

    with (
        patch.dict(os.environ, SDL_VIDEODRIVER="dummy", SDL_AUDIODRIVER="dummy"),
        patch("sys.argv", [script.name, *arguments]),
        patch("pygame.display.flip", flip),
        patch("pygame.key.get_pressed", lambda: defaultdict(bool, dict.fromkeys(keys, True))),
    ):
        try:
            exec(compile(script.read_text(), script, "exec"), names)
        finally:
            pygame.quit()
    assert "finished" in names, "the window closed by itself"
