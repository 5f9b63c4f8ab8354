"""The pages of a shard, a proxy or a lone server."""

from dataclasses import dataclass
from typing import Any

from netgame.cluster.link.proxy import ProxyProtocol
from netgame.cluster.link.shard.protocol import ShardProtocol
from netgame.cluster.reports import COMMITTED
from netgame.frontend.table import ConnectionTable
from netgame.protocol.v1 import Status
from netgame.simulation.world import Simulation
from netgame.status.metrics import Scrape
from netgame.status.site import Answer, Pages
from netgame.util.traffic import Traffic


@dataclass(frozen=True)
class ServerStatus:
    """A proxy has no `simulation`, and a lone server without a store has no `link`."""

    role: str
    name: str
    connections: ConnectionTable
    traffic: Traffic
    simulation: Simulation | None = None
    link: ShardProtocol | ProxyProtocol | None = None

    def pages(self) -> Pages:
        return {
            "/": lambda: Answer.json(self.report()),
            "/status.json": lambda: Answer.json(self.report()),
            "/metrics": self.metrics,
            "/healthz": lambda: Answer.health(self.problem),
        }

    @property
    def players(self) -> int:
        if self.simulation:
            return len(self.simulation.audience)
        return sum(door.status is Status.IN_GAME for door in self.connections.open)

    @property
    def problem(self) -> str | None:
        """Why a new player could not join, whatever the room; or what cannot be saved."""
        if self.link:
            return self.link.factory.problem
        return self.simulation.factory.autosaver.problem if self.simulation else None

    def report(self) -> dict[str, Any]:
        traffic, simulation, link = self.traffic, self.simulation, self.link
        report: dict[str, Any] = {
            "role": self.role,
            "name": self.name,
            "problem": self.problem,
            "players": self.players,
            "received_bytes": traffic.bytesIn,
            "sent_bytes": traffic.bytesOut,
            "dropped_packets": traffic.dropped,
        }
        if simulation:
            report |= {
                "load": simulation.load,
                "ticks": simulation.ticks,
                "tick_seconds": simulation.tickSeconds,
            }
        if isinstance(link, ShardProtocol):
            report |= {
                "draining": link.draining,
                "transfer_outcomes": link.transferOutcomes,
                "freeze_seconds": link.freezeDurations.report(),
                "save_seconds": link.saveDurations.report(),
            }
        return report

    def metrics(self) -> Answer:
        scrape, traffic, simulation, link = Scrape(), self.traffic, self.simulation, self.link
        scrape.gauge("healthy", "1 while /healthz says ok.", self.problem is None)
        scrape.gauge("players", "Players in the game on this process.", self.players)
        scrape.counter("received_bytes", "Game traffic in.", traffic.bytesIn)
        scrape.counter("sent_bytes", "Game traffic out.", traffic.bytesOut)
        scrape.counter("dropped_packets", "Packets thrown away.", traffic.dropped, "reason")
        if simulation:
            scrape.summary("tick_seconds", "Time spent in ticks.", simulation.ticks, simulation.tickSeconds)
            scrape.gauge("tick_load", "The share of the last second spent in ticks.", simulation.load)
        if isinstance(link, ShardProtocol):
            outcomes = {COMMITTED: 0} | link.transferOutcomes
            scrape.counter("departures", "Transfers that this shard began.", outcomes, "outcome")
            scrape.histogram(
                "freeze_seconds", "From a freeze to the transfer's outcome.", link.freezeDurations
            )
            scrape.histogram("save_seconds", "From a save to Zeus's acknowledgement.", link.saveDurations)
        return scrape.answer()
