"""What undo and autosave cost with large data. The clock is simulated, and the CPU time is real."""

import gc
import statistics
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks.games import Spot
from benchmarks.table import Row
from netgame import Game, Player, World
from netgame.ex0 import Move
from netgame.testing import Network, SimulatedCluster, SimulatedServer


class Hoard(Game[Move, Spot]):
    """Each player has about 100 KB of data."""

    tickRate = 2

    def step(self, spot: Spot, move: Move, world: World) -> Spot:
        return spot

    def joined(self, player: Player) -> None:
        player.data["bag"] = [{"name": f"item {number}", "count": 1} for number in range(3300)]

    def saving(self, subject: Player | World) -> None:
        subject.data["tick"] = self.world.tick


def hookSeconds(tiles: int) -> float:
    server = SimulatedServer(Network(), Hoard)
    player, world, times = server.join().onServer, server.world, []
    world.data["tiles"] = {str(number): {"depth": 0, "kind": "granite"} for number in range(tiles)}

    def dig() -> None:
        world.data["tiles"]["7"]["depth"] += 1
        player.data["dug"] = player.data.get("dug", 0) + 1
        player.state.x += 1

    for _ in range(1000):
        started = time.perf_counter()
        player.guard(dig)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def longestEvent(players: int) -> float:
    """Of any process in a cluster, over one autosave period."""
    network = Network()
    cluster = SimulatedCluster(network, Hoard, {"max_players": players})
    for _ in range(players):
        cluster.join()
    cluster.advance(10)
    stamps = [time.thread_time()]
    network.checks.append(lambda: stamps.append(time.thread_time()))
    cluster.advance(10)
    return max(later - earlier for earlier, later in pairwise(stamps))


def saves(folder: Path, seconds: float) -> Iterator[Row]:
    few, many = hookSeconds(200), hookSeconds(400_000)
    yield Row("A hook that changes one of 400,000 tiles", "µs", 1e6 * many, 1e6 * few, "200 tiles", 1.2)
    yield Row("Longest pause to autosave 64 players of 100 KB", "ms", 1000 * longestEvent(64))
    gc.disable()
    try:
        yield Row("  without Python's collector", "ms", 1000 * longestEvent(64))
    finally:
        gc.enable()
