"""The pages of a shard, a proxy or a lone server."""

from dataclasses import dataclass

from netgame.cluster.link.proxy import ProxyProtocol
from netgame.cluster.link.shard.protocol import ShardProtocol
from netgame.cluster.link.shard.role import ShardRole
from netgame.cluster.reports import COMMITTED
from netgame.frontend.table import ConnectionTable
from netgame.protocol.v1 import Status
from netgame.server.lonehost import LoneHost
from netgame.server.rooms.table import RoomTable
from netgame.status.metrics import Scrape
from netgame.status.site import Answer, Pages
from netgame.util.gamejson import JsonObject
from netgame.util.traffic import Traffic


@dataclass(frozen=True)
class ServerStatus:
    """Its process's status site owns it. A proxy has no `worlds`, and a storeless server no `link`."""

    role: str
    name: str
    connections: ConnectionTable
    traffic: Traffic
    worlds: RoomTable | None = None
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
        if self.worlds:
            return sum(
                not player.isBot for each in self.worlds.simulations() for player in each.roster.entered
            )
        return sum(each.status is Status.IN_GAME for each in self.connections.open)

    @property
    def problem(self) -> str | None:
        """Why a new player could not join, whatever the room; or what cannot be saved."""
        if self.link:
            return self.link.factory.problem
        host = self.worlds and self.worlds.world.host
        return host.autosaver.problem if isinstance(host, LoneHost) else None

    @property
    def loadError(self) -> str | None:
        """What the game raised as the shard's world was loaded, which waiting will not mend."""
        role = self.link and self.link.factory.role
        return role.saver.loadError if isinstance(role, ShardRole) else None

    def report(self) -> JsonObject:
        traffic, link, worlds = self.traffic, self.link, self.worlds
        report: JsonObject = {
            "role": self.role,
            "name": self.name,
            "problem": self.problem,
            "players": self.players,
            "received_bytes": traffic.bytesIn,
            "sent_bytes": traffic.bytesOut,
            "dropped_packets": traffic.dropped,
        }
        if worlds:
            ticks, seconds = worlds.tickTotals()
            report |= {
                "load": worlds.load(),
                "ticks": ticks,
                "tick_seconds": seconds,
                "rooms": len(worlds.byCode),
                "unloaded_things": worlds.world.saved.unloaded(),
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
        scrape, traffic, link, worlds = Scrape(), self.traffic, self.link, self.worlds
        scrape.gauge("healthy", "1 while /healthz says ok.", self.problem is None)
        scrape.gauge("players", "Players in the game on this process.", self.players)
        scrape.counter("received_bytes", "Game traffic in.", traffic.bytesIn)
        scrape.counter("sent_bytes", "Game traffic out.", traffic.bytesOut)
        scrape.counter("dropped_packets", "Packets thrown away.", traffic.dropped, "reason")
        if worlds:
            scrape.gauge("rooms", "Rooms that are open.", len(worlds.byCode))
            scrape.summary("tick_seconds", "Time spent in ticks.", *worlds.tickTotals())
            scrape.gauge("tick_load", "The share of the last second spent in ticks.", worlds.load())
            unloaded = worlds.world.saved.unloaded()
            scrape.gauge("unloaded_things", "Saved things that cannot be loaded.", unloaded, "class")
        if isinstance(link, ShardProtocol):
            outcomes, freezes = {COMMITTED: 0} | link.transferOutcomes, link.freezeDurations
            scrape.counter("departures", "Transfers that this shard began.", outcomes, "outcome")
            scrape.histogram("freeze_seconds", "From a freeze to the transfer's outcome.", freezes)
            scrape.histogram("save_seconds", "From a save to Zeus's acknowledgement.", link.saveDurations)
        return scrape.answer()
