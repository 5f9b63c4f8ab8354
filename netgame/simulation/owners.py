"""Who owns which things, by an identity that outlasts a login."""

from collections.abc import Callable

from netgame.game.player import Player
from netgame.game.records import identify
from netgame.simulation.trackedthing import TrackedThing


class ThingOwners(dict[str, set[TrackedThing]]):
    """Things by their owner's UUID. A ThingTracker owns it."""

    #: The Roster sets it: whoever has that UUID, or a stand-in for them.
    withUuid: Callable[[str], Player]

    def add(self, tracked: TrackedThing) -> None:
        if tracked.ownerUuid is not None:
            self.setdefault(tracked.ownerUuid, set()).add(tracked)
            # A game may give a thing to a player who has left, and has come back since.
            owner = tracked.thing.owner
            if owner and not owner.present and (player := self.withUuid(owner.uuid)).present:
                identify(tracked.thing, tracked.thing.id, player)

    def discard(self, tracked: TrackedThing, uuid: str | None) -> None:
        if uuid is not None and uuid in self:
            self[uuid].discard(tracked)
            if not self[uuid]:
                del self[uuid]

    def returnTo(self, player: Player) -> None:
        """Give a player who has come back the things that they owned."""
        for tracked in self.get(player.uuid, ()):
            if (owner := tracked.thing.owner) and owner.uuid == player.uuid:
                identify(tracked.thing, tracked.id, player)
