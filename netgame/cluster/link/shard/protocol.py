"""The shard's end of the link: put any server behind Zeus by subclassing ShardProtocol."""

from collections import Counter
from collections.abc import Callable

from msgspec import Raw
from twisted.internet.defer import Deferred

from netgame.cluster import messages as m
from netgame.cluster.link.base import LinkFactory
from netgame.cluster.link.shard.hooks import GameHooks, ShardHooks
from netgame.cluster.link.shard.leases import Group, SaveChain
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.link.shard.role import ShardRole
from netgame.cluster.reasons import Reason, Why
from netgame.cluster.reports import Durations
from netgame.cluster.spans import SHARD_IDS
from netgame.services.messages import Extras
from netgame.util.autosave import Autosaver
from netgame.util.gamejson import JsonObject
from netgame.util.location import Location
from netgame.util.payload import pack


class ShardProtocol(ShardHooks):
    """Holds players for Zeus. Override the hooks, `admit` each ticket, and `transfer` at borders.

    A hook that raises is logged, and its player is dropped with `Reason.ERROR`. The factory owns this.
    """

    @property
    def arriving(self) -> list[Resident]:
        """Those who hold a slot but are not admitted yet, even while `acceptPlayer` decides on them."""
        return [slot.resident for slot in self._arrivals.slots()]

    def admit(self, ticket: str) -> Deferred[Resident]:
        """The player whom a ticket stands for, as soon as they are ours. Fails with TicketRefused."""
        return self._arrivals.admit(ticket)

    def transfer(self, resident: Resident, to: Location | None = None) -> bool:
        """Send a player to `to`, or through the portal they stand in, or to the shard for where they stand.

        Cheaply returns False while they are frozen; and while they are backing off or there is no link,
        unless `to` is in this shard's own region.
        """
        if mayTransfer := self._mayTransfer(resident, to):
            self._saver.guard(resident, self._departures.start, resident, to)
        return mayTransfer

    def release(self, resident: Resident) -> None:
        """The player has left: save them and give them up. Harmless if they are gone already."""
        self._saver.release(resident, Why.of(Reason.LEFT))

    def save(self, *residents: Resident, world: bool = False) -> Deferred[bool]:
        """Save these players, and the world if asked, as they are now, all or none. Call it with every trade.

        Fires True once that is durable. If it cannot be stored, the players are dropped, the world is rolled
        back, and it fires False. It fails with SaveUnknown when the shard will never learn which.
        """
        return self._saver.save(residents, world)

    def prepareSave(
        self,
        residents: list[Resident],
        world: bool,
        chain: SaveChain | None = None,
        things: Group | None = None,
        extras: Extras | None = None,
    ) -> Callable[[Deferred[bool]], None]:
        """`save` in two steps: take the data now, or raise. The result queues it, and fires its Deferred."""
        return self._saver.prepare(residents, world, chain, things, extras)

    def broadcast(self, payload: JsonObject) -> bool:
        """Send to every online shard, at most once. False if there is no link. Raises PayloadError."""
        self._role.send(m.Broadcast(Raw(pack(payload, "payload"))))
        return self.online

    def stop(self) -> Deferred[None]:
        """Save and release everyone, wait up to 5 s for Zeus to store that, and close the link."""
        return self.factory.stop()

    def _setUp(self) -> None:
        config = self.config
        self.region, self.portals = config.shard(self.name).region, config.portals
        self.levels, self.capacity = config.levels, config.maxPlayers
        self.residents, self.transferOutcomes = {}, Counter()
        self.freezeDurations, self.saveDurations = Durations(), Durations()
        self.autosaver = Autosaver(self.reactor, config.autosave)
        self._setUpIds(SHARD_IDS)
        role = self._role = ShardRole(self, self._makeGameHooks())
        self._saver, self._arrivals, self._departures = role.saver, role.arrivals, role.departures

    def _makeGameHooks(self) -> GameHooks:
        return GameHooks()

    def _mayTransfer(self, resident: Resident, to: Location | None) -> bool:
        return self._departures.mayStart(resident, to)


class ShardFactory(LinkFactory[ShardProtocol]):
    """The LinkFactory of a shard."""

    protocol = ShardProtocol
