"""What a player's screen held a moment ago."""

from collections.abc import Callable
from typing import TypeVar

from netgame.game.player import Player
from netgame.game.world import MAX_REWIND_SECONDS, Past, World
from netgame.simulation.roster import Roster
from netgame.simulation.things import ThingTracker

K = TypeVar("K")
V = TypeVar("V")


class _Screen(dict[K, V]):
    """Lists what was drawn. Indexing also gives what was not, as it was then or as it first was."""

    def __init__(self, drawn: list[K], valueOf: Callable[[K], V]) -> None:
        super().__init__({key: valueOf(key) for key in drawn})
        self._valueOf = valueOf

    def __missing__(self, key: K) -> V:
        return self._valueOf(key)


def rewind(world: World, roster: Roster, things: ThingTracker, viewer: Player) -> Past:
    """Players who have left or become spectators since are left out, as a game can do nothing to them."""
    own = roster.find(viewer)
    moved = own.moves.tick if own else 0
    then = max(world.time - MAX_REWIND_SECONDS, (moved - 1) / world.tickRate - viewer.viewLag)
    tick = then * world.tickRate
    listed = max(tick, own.firstTick if own else 0)  # A first update is drawn at once.
    players = {each: roster[each.id].history for each in world.playing if each is not viewer}
    lately = [*things.removed, *(tracked for tracked, isRemoval in things.journal if isRemoval)]
    tracked = {each.id: each for each in lately} | things.tracked
    drawnPlayers = [each for each, history in players.items() if history.isDrawnAt(listed)]
    drawnThings = [id for id, each in tracked.items() if each.history.isDrawnAt(listed)]
    if roster.hides:
        seen = own.seenAt(tick) if own and own.sight else roster.idsSeenBy(viewer)
        drawnPlayers = [each for each in drawnPlayers if each.id in seen]
        drawnThings = [id for id in drawnThings if id in seen]
    if own and (lacked := own.viewer.lacked(listed)):
        drawnThings = [id for id in drawnThings if id not in lacked]
    return Past(
        then,
        _Screen(drawnPlayers, lambda player: players[player].at(tick)),
        _Screen(drawnThings, lambda id: tracked[id].at(tick)),
    )
