"""The hooks that a shard's subclass overrides, and the data that it reads."""

from collections import Counter

from msgspec import Raw
from twisted.internet.defer import Deferred, succeed

from netgame.cluster.link.ids import ServerLink
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.messages import Peer, ReleasePlayer
from netgame.cluster.reasons import Why
from netgame.cluster.region import Portal
from netgame.cluster.reports import Durations
from netgame.lobby.messages import Body
from netgame.services.messages import ServiceBody
from netgame.util.autosave import Autosaver
from netgame.util.box import Box
from netgame.util.gamejson import JsonObject
from netgame.util.hooks import MaybeAsync
from netgame.util.location import Location


class GameHooks:
    """What a shard's link asks of a netgame server only. The ShardProtocol makes it, and its role owns it."""

    def canServe(self, resident: Resident) -> bool:
        """False, before `acceptPlayer`, says that `resident.client` cannot play here."""
        return True

    def hasPlace(self, resident: Resident, hasFreeSlot: bool) -> bool:
        return hasFreeSlot and resident.room is None

    def canLoad(self, resident: Resident) -> bool:
        """False, once their data is loaded, leaves a player who is being transferred where they are."""
        return True

    def canStand(self, to: Location) -> bool:
        """False refuses an operator's move."""
        return True

    def keeps(self, resident: Resident, release: ReleasePlayer) -> bool:
        """Called just before a release. True is allowed with `mayHold`, or takes the ticket of `rejoin`."""
        return False

    def configured(self, peers: tuple[Peer, ...]) -> None:
        """The shard's region, and the rest that follows Zeus's configuration, may have changed."""

    def linked(self) -> None:
        """Zeus has been told which players the shard holds."""

    def linkLost(self) -> None: ...

    def serviceMessageReceived(self, message: ServiceBody) -> None: ...

    def edit(self, key: str, before: Raw, after: Raw) -> Deferred[str | None]:
        """An operator's edit of a record that is here. Gives the problem, or None once it is stored."""
        return succeed("only a netgame server can edit what it holds; kick the player, or stop the shard")

    def problem(self) -> str | None:
        """Why the shard cannot run the world that Zeus gives it, if it cannot."""
        return None

    def linkCount(self) -> int | None:
        """How many other shards there is a link to, or None if the game needs none."""
        return None

    def crossingCount(self) -> int:
        """How many things that cross, and are not saved, would be lost with this shard."""
        return 0

    def unlinked(self) -> dict[str, str]:
        """By name, why there is no link to each shard that should have one."""
        return {}

    def unloaded(self) -> dict[str, int]:
        """By class, how many saved things cannot be loaded."""
        return {}

    def lobbyMessageReceived(self, message: Body) -> None: ...

    def broadcastReceived(self, number: int, payload: JsonObject) -> None:
        """Every shard gets the same `number` with a broadcast, and a higher one with each that follows."""


class ShardHooks(ServerLink):
    """The base of ShardProtocol: what its ShardRole, and the parts of that, may use of it."""

    #: Those who have been admitted and not dropped, by UUID.
    residents: dict[str, Resident]
    #: These five follow Zeus's configuration, which may be newer than `config`.
    region: Box
    portals: tuple[Portal, ...]
    levels: dict[str, str | None]
    capacity: int
    draining = False
    #: False until `loadWorld` has returned, and again from a refused save of the world to the next load.
    worldLoaded = False
    #: How this shard's departures ended, by reason and under "COMMITTED". Zeus never hears of some.
    transferOutcomes: Counter[str]
    freezeDurations: Durations
    saveDurations: Durations
    autosaver: Autosaver

    def acceptPlayer(self, resident: Resident) -> MaybeAsync[bool]:
        """Called when Zeus offers a player and there is room; their data is not loaded yet.

        True keeps their slot until their ticket comes or the transfer fails. Answer within 10 s.
        """
        return True

    def freezePlayer(self, resident: Resident) -> None:
        """Called as a transfer to `resident.destination` starts, just before the last save.

        From now until `unfreezePlayer` or `dropPlayer`, nothing may change the player.
        """

    def unfreezePlayer(self, resident: Resident, reason: Why) -> None:
        """Called when a transfer has failed. The player plays on, and `transfer` backs off for a while."""

    def savePlayer(self, resident: Resident) -> tuple[Location, JsonObject]:
        """Called for every save. The data replaces all that is stored, so keep the keys of other shards."""
        return self.locate(resident), resident.data

    def playerState(self, resident: Resident) -> JsonObject:
        """Called once a target has accepted a frozen player. The result becomes `resident.state` there."""
        return {}

    def dropPlayer(self, resident: Resident, reason: Why) -> None:
        """Called exactly once for everyone admitted, after any last save: remove them from the game.

        Close their connection too; after `Reason.TRANSFERRED` the proxy is about to, so that can wait.
        """

    def locate(self, resident: Resident) -> Location:
        """Called as a transfer starts, and five times a second while the map is watched."""
        return resident.location

    def movePlayer(self, resident: Resident, to: Location) -> None:
        """Called in place of a transfer whose destination is in this shard's own region."""
        resident.location = to

    def loadWorld(self, data: JsonObject) -> None:
        """Called before anyone is accepted, and when a failed save rolls back. Replace the whole world."""

    def saveWorld(self) -> JsonObject:
        """Called for each autosave, for `save(world=True)` and when stopping."""
        return {}

    def broadcastReceived(self, payload: JsonObject) -> None:
        """Called with what any shard, this one included, has passed to `broadcast`."""
