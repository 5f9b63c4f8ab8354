"""Sending the players on a spare after their saved things."""

from weakref import WeakKeyDictionary

from netgame.cluster.link.shard.hooks import ShardHooks
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.region import overlap
from netgame.shard.things import FIRST_RETRY_SECONDS, MAX_RETRY_SECONDS, ShardThings
from netgame.util.location import Location
from netgame.util.ratelimit import TokenBucket

#: How many set out in a second, and how many at once.
PACE = 100, 10


class Homecomings:
    """Says when a player is to try the shard that has the things of their place. The link owns it."""

    def __init__(self, link: ShardHooks, things: ShardThings) -> None:
        self._link, self._things, self._seconds = link, things, link.reactor.seconds
        #: Whether a shard that comes before this one is open, and holds some of its region.
        self.isNeeded = False
        self._homes = things.homes
        #: Of those who have tried: when they may again, and the wait after that.
        self._waits = WeakKeyDictionary[Resident, tuple[float, float]]()
        self._startAt, self._pace = 0.0, TokenBucket(*PACE)

    def configured(self) -> None:
        """Call it after the things have been."""
        link, homes = self._link, self._things.homes
        if homes == self._homes:
            return
        names = [each.name for each in homes]
        earlier = homes[: names.index(link.name)] if link.name in names else []
        self._homes = homes
        self.isNeeded = any(overlap(each.region, link.region) for each in earlier)
        self._waits.clear()
        # A shard that has just started needs a moment to link to its neighbours.
        self._startAt = self._seconds() + FIRST_RETRY_SECONDS

    def claim(self, resident: Resident, at: Location) -> bool:
        """Whether a player is to set out now. If so, it counts as a try."""
        now, link = self._seconds(), self._link
        retryAt, wait = self._waits.get(resident, (self._startAt, FIRST_RETRY_SECONDS))
        # Outside the region, the margin decides.
        if now < retryAt or not link.region.contains(at):
            return False
        if self._things.homeOf(at) == link.name or not self._pace.take(now):
            return False
        self._waits[resident] = now + wait, min(2 * wait, MAX_RETRY_SECONDS)
        return True
