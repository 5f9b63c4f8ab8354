"""Zeus's pages: the live map, and the whole cluster in numbers."""

from collections.abc import Mapping
from functools import partial
from importlib.resources import files
from zlib import crc32

import msgspec

from netgame.cluster.reasons import Reason
from netgame.cluster.reports import COMMITTED
from netgame.status.metrics import Scrape
from netgame.status.outline import Outline, drawable
from netgame.status.site import Answer, Pages
from netgame.zeus.factory import ZeusFactory

STANDBY = "standby: another Zeus is active, or the store cannot be reached"

_FILES = "index.html", "style.css", "app.js", "crowd.js", "map.js", "panels.js", "scenery.js"
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


class ZeusStatus:
    """Zeus's status pages, owned by its service. `outlines` has each world's walls, from `Game.outline`."""

    def __init__(self, zeus: ZeusFactory, outlines: Mapping[str, Outline]) -> None:
        self._zeus = zeus
        self._outlines: dict[str, Outline] = {}
        self.redraw(outlines)

    def redraw(self, outlines: Mapping[str, Outline]) -> None:
        """Call it after a reload. Running shards keep their levels, so a known world keeps its walls."""
        config = self._zeus.config
        self._outlines = {name: drawable(self._outlines.get(name, outlines[name])) for name in config.worlds}
        layout = {
            "worlds": [{"name": name, "outline": walls} for name, walls in self._outlines.items()],
            "shards": [
                {"name": each.name, "region": each.region if each.region.world else None, "rooms": each.rooms}
                for each in config.shards.values()
            ],
            "portals": config.portals,
            "spawn": config.spawn,
            "reasons": {reason.value: reason.text for reason in Reason},
        }
        self._layout = Answer.json(layout)
        self._layoutVersion = crc32(self._layout.body)

    def pages(self) -> Pages:
        folder, fixed = files("netgame.status") / "page", {}
        for name in _FILES:
            kind, body = f"{_TYPES[name.partition('.')[2]]}; charset=utf-8", (folder / name).read_bytes()
            fixed[f"/{name}".removesuffix("index.html")] = partial(Answer, 200, kind, body)
        return {
            **fixed,
            "/layout.json": lambda: self._layout,
            "/positions.json": lambda: Answer.json(self._zeus.watch()),
            "/status.json": self._status,
            "/metrics": self._metrics,
            "/healthz": lambda: Answer.health(self._problem),
        }

    @property
    def _problem(self) -> str | None:
        # The store's own words can quote its URL, so they stay in the log.
        return None if self._zeus.active else STANDBY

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
        scrape.gauge("healthy", "1 while /healthz says ok.", status.active)
        for name, meaning, values in (
            ("server_online", "1 while linked to Zeus.", {each.name: each.online for each in servers}),
            ("server_draining", "1 while closed to players.", {each.name: each.draining for each in shards}),
            ("server_players", "Players that it holds.", {each.name: each.players for each in servers}),
            ("server_rooms", "Rooms that it hosts.", {each.name: each.rooms for each in shards}),
            ("server_unlinked", "Online shards with no link to it.", {e.name: e.unlinked for e in shards}),
            ("server_unloaded", "Saved things that it cannot load.", {e.name: e.unloaded for e in shards}),
            ("server_load", "Its tick load.", {each.name: each.load for each in servers if each.load}),
        ):
            scrape.gauge(name, meaning, values, "server")
        scrape.gauge("cluster_players", "Players on all shards.", sum(each.players for each in shards))
        scrape.gauge("waiting_players", "Players in the queue for a match.", status.waiting, "kind")
        for name, outcomes in (("transfers", status.transferOutcomes), ("logins", status.loginOutcomes)):
            scrape.counter(name, f"Finished {name}.", {COMMITTED: 0} | outcomes, "outcome")
        scrape.histogram("transfer_seconds", "From the request to the commit.", zeus.transferDurations)
        scrape.histogram("store_write_seconds", "One write of all that was waiting.", zeus.writeDurations)
        return scrape.answer()
