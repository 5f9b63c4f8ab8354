"""Zeus's pages: the live map, and the whole cluster in numbers."""

from collections.abc import Mapping
from functools import partial
from importlib.resources import files
from itertools import count
from zlib import crc32

import msgspec

from netgame.cluster.config import WILDCARDS
from netgame.cluster.reports import COMMITTED
from netgame.status.metrics import Scrape
from netgame.status.outline import Outline, drawable
from netgame.status.site import Answer, Pages, Query
from netgame.util.address import Address
from netgame.zeus.factory import ZeusFactory

STANDBY = "standby: another Zeus is active, or the store cannot be reached"

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


def _pageOf(address: Address, status: Address) -> str:
    return str(Address(address.host, status.port) if status.host in WILDCARDS else status)


class ZeusStatus:
    """Zeus's status pages, owned by its service. `outlines` has each world's walls, from `Game.outline`."""

    def __init__(self, zeus: ZeusFactory, outlines: Mapping[str, Outline]) -> None:
        self._zeus = zeus
        self._outlines: dict[str, Outline] = {}
        self._colours: dict[str, int] = {}
        self.redraw(outlines)

    def redraw(self, outlines: Mapping[str, Outline]) -> None:
        """Call it after a reload. Running shards keep their levels, so a known world keeps its walls."""
        config = self._zeus.config
        self._outlines = {name: drawable(self._outlines.get(name, outlines[name])) for name in config.worlds}
        # A shard keeps the number of its colour, wherever a reload puts it in the file.
        known = self._colours
        taken = {known[name] for name in config.shards if name in known}
        free = (number for number in count() if number not in taken)
        self._colours = {name: known[name] if name in known else next(free) for name in config.shards}
        layout = {
            "worlds": [{"name": name, "outline": walls} for name, walls in self._outlines.items()],
            "shards": [
                {"name": each.name, "region": each.region if each.region.world else None, "rooms": each.rooms}
                for each in config.shards.values()
            ],
            "colours": list(self._colours.items()),
            "zeuses": [_pageOf(each.address, each.status) for each in config.zeus.servers if each.status],
            "portals": config.portals,
            "spawn": config.spawn,
        }
        self._layout = Answer.json(layout)
        self._layoutVersion = crc32(self._layout.body)

    def pages(self) -> Pages:
        fixed = {}
        for file in (files("netgame.status") / "page").iterdir():
            if kind := _TYPES.get(file.name.partition(".")[2]):
                answer = partial(Answer, 200, f"{kind}; charset=utf-8", file.read_bytes())
                fixed[f"/{file.name}".removesuffix("index.html")] = answer
        return {
            **fixed,
            "/layout.json": lambda: self._layout,
            "/positions.json": lambda: Answer.json(self._zeus.watch()),
            "/players.json": Query(self._players),
            "/refused.json": Query(lambda why: Answer.json(self._zeus.history.refused(why))),
            "/status.json": self._status,
            "/metrics": self._metrics,
            "/healthz": lambda: Answer.health(self._problem),
        }

    @property
    def _problem(self) -> str | None:
        # The store's own words can quote its URL, so they stay in the log.
        return None if self._zeus.active else STANDBY

    def _players(self, text: str) -> Answer:
        players, matches = self._zeus.findPlayers(text)
        return Answer.json({"players": players, "matches": matches})

    def _status(self) -> Answer:
        zeus = self._zeus
        own = {
            "problem": self._problem,
            "layout": self._layoutVersion,
            "transfer_seconds": zeus.transferDurations.report(),
            "store_write_seconds": zeus.writeDurations.report(),
        }
        return Answer.json(msgspec.to_builtins(zeus.status()) | own)

    def _metrics(self) -> Answer:
        scrape, zeus, status = Scrape(), self._zeus, self._zeus.status()
        # A standby knows nothing of the servers, and must not report them as down.
        servers = status.servers if status.active else []
        shards = [each for each in servers if each.role == "shard"]
        silences = {each.name: each.silentSeconds for each in servers if each.silentSeconds is not None}
        loads = {each.name: each.load for each in servers if each.load is not None}
        scrape.gauge("healthy", "1 while /healthz says ok.", status.active)
        for name, meaning, values in (
            ("server_online", "1 while linked to Zeus.", {each.name: each.online for each in servers}),
            ("server_draining", "1 while closed to players.", {each.name: each.draining for each in shards}),
            ("server_players", "Players that it holds.", {each.name: each.players for each in servers}),
            ("server_rooms", "Rooms that it hosts.", {each.name: each.rooms for each in shards}),
            ("server_unlinked", "Online shards with no link to it.", {e.name: e.unlinked for e in shards}),
            ("server_unloaded", "Saved things that it cannot load.", {e.name: e.unloaded for e in shards}),
            ("server_capacity", "The players that it may hold.", {e.name: e.capacity or 0 for e in shards}),
            ("server_silent_seconds", "Since Zeus last heard from it.", silences),
            ("server_load", "Its tick load.", loads),
        ):
            scrape.gauge(name, meaning, values, "server")
        scrape.gauge("cluster_players", "Players on all shards.", sum(each.players for each in shards))
        scrape.gauge("waiting_players", "Players in the queue for a match.", status.waiting, "kind")
        for name, outcomes in (("transfers", status.transferOutcomes), ("logins", status.loginOutcomes)):
            scrape.counter(name, f"Finished {name}.", {COMMITTED: 0} | outcomes, "outcome")
        scrape.histogram("transfer_seconds", "From the request to the commit.", zeus.transferDurations)
        scrape.histogram("store_write_seconds", "One write of all that was waiting.", zeus.writeDurations)
        return scrape.answer()
