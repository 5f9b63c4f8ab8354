"""The proxy, and a whole cluster under bots."""

import json
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.clusters import cluster
from benchmarks.crowd import Crowd
from benchmarks.games import writeLevel
from benchmarks.processes import freePort, running
from benchmarks.server import CPU, PLAYERS
from benchmarks.table import Row

BOTS = 500
QUARTERS = {
    name: {"x": x, "y": y}
    for name, x, y in (
        ("alice", [None, 0], [0, None]),
        ("bob", [0, None], [0, None]),
        ("carol", [None, 0], [None, 0]),
        ("dave", [0, None], [None, 0]),
    )
}


def proxy(folder: Path, seconds: float) -> Iterator[Row]:
    level, baselines = writeLevel(folder / "hall.wwl", 4), (sys.executable, "-m", "benchmarks.baselines")
    with cluster(folder, level, {"alice": {}}, ["gate"], max_players=PLAYERS) as started:
        with Crowd(started.ports["gate"], PLAYERS, 1) as players:
            ours = players.measure(started.processes["gate"], seconds)
    near, far = freePort(), freePort()
    with (
        running(*baselines, "relay", far, ours.updateBytes, 0, ready="ready"),
        running(*baselines, "forwarder", near, far, ready="ready") as forwarder,
        Crowd(near, PLAYERS, 1, None) as players,
    ):
        yield Row("Proxy, 80 players", CPU, 100 * ours.cpu, 100 * players.measure(forwarder, seconds).cpu, "bare forwarder", 2)


def status(port: int) -> Any:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/status.json", timeout=30) as response:
        return json.load(response)


def crowd(folder: Path, seconds: float) -> Iterator[Row]:
    with cluster(folder, writeLevel(folder / "hall.wwl", 4), QUARTERS, ["gate"]) as started:
        time.sleep(0)
        yield from ()
