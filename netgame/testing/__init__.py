"""A simulated network and cluster, for our tests and for tests of your game."""

from netgame.testing.audit import Audit, BrokenPromise
from netgame.testing.cluster import TWO_SHARDS, SimulatedCluster
from netgame.testing.faults import Faults
from netgame.testing.network import Conditions, Network, Process
from netgame.testing.server import SimulatedPlayer, SimulatedServer

__all__ = [
    "TWO_SHARDS", "Audit", "BrokenPromise", "Conditions", "Faults", "Network", "Process", "SimulatedCluster",
    "SimulatedPlayer", "SimulatedServer",
]  # fmt: skip
