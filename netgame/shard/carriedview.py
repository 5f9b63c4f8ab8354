"""What goes with a player to the next shard, so that their client's picture goes on unbroken."""

from collections.abc import Callable
from typing import Self

import msgspec

from netgame.game.grid import Point
from netgame.game.player import Player
from netgame.game.records import Thing
from netgame.simulation.copies import ShownPlayer
from netgame.simulation.interest import Interest
from netgame.simulation.player import PlayerSimulation
from netgame.util.location import Location

#: So that it fits a transfer. Any more are told of afresh.
MAX_PLAYERS = 30_000


class Watching(msgspec.Struct):
    """A spectator's viewpoint, with the id of whom it follows; and where they will stand if they play."""

    viewpoint: Point | None
    follows: int
    home: Location | None


class CarriedView(msgspec.Struct):
    """Part of a TransferState, in a game with a `viewRadius`. The fields are as in Sight."""

    world: str
    life: int
    #: Each one's id and life; -1 for one who is to be introduced again.
    players: list[tuple[int, int]]
    heard: dict[str, int]
    watching: Watching | None

    @classmethod
    def of(
        cls, own: PlayerSimulation, interest: Interest, shown: Callable[[int], ShownPlayer | None]
    ) -> Self:
        player, sight, watching = own.player, own.sight, None
        assert sight
        if player.team is None:
            viewpoint = None if player.viewpoint is None else interest.anchors.get(player.id)
            follows = player.viewpoint.id if isinstance(player.viewpoint, Player | Thing) else 0
            if isinstance(player.viewpoint, tuple | list):
                x, y, z, *_ = map(float, (*player.viewpoint, 0))
                viewpoint = x, y, z
            watching = Watching(viewpoint, follows, own.location)
        unsure = sight.unintroduced | sight.outdated
        players = [
            (id, -1 if id in unsure else each.life) for id in sorted(sight.players) if (each := shown(id))
        ]
        return cls(player.world.name, own.life, players[:MAX_PLAYERS], sight.heard, watching)

    def restore(self, own: PlayerSimulation) -> None:
        """Before the player enters the world."""
        player, sight = own.player, own.sight
        if sight is None or player.world.name != self.world or player.world.room:
            return
        own.life, sight.carriedPlayers = self.life, dict(self.players)
        sight.heard, sight.hasMissed, sight.hasStrangers = self.heard, True, True
        if watching := self.watching:
            own.comesToWatch, own.saved.places = True, [watching.home] if watching.home else []
            player.viewpoint = player.world.find(watching.follows) or watching.viewpoint
