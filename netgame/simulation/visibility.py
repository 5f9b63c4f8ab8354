"""`sees` and `introduce`, in which an error may be the fault of the viewer or of the subject."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

from twisted.python.failure import Failure

from netgame.game.player import Player
from netgame.game.records import Thing
from netgame.game.rules import Game
from netgame.game.world import World
from netgame.undo.atomic import call, tryOut
from netgame.undo.transaction import Transaction
from netgame.util.log import ThrottledLog

T = TypeVar("T", Player, Thing)


class PairHooks:
    """Calls them for one world's Simulation, which owns it. A bad subject costs its viewers nothing.

    They only look, and so may read the data of a player who is frozen.
    """

    def __init__(self, world: World, log: ThrottledLog) -> None:
        self.hides = type(world.game).sees is not Game.sees
        self._world = world
        self._log = log

    def seen(self, viewer: Player, subjects: Collection[T]) -> list[T]:
        """Those that the viewer sees, which always includes themselves and what they own."""
        if not self.hides:
            return list(subjects)
        sees = self._world.game.sees
        before, self._world._observing = self._world._observing, True
        try:
            with Transaction():
                return [each for each in subjects if _isOwn(viewer, each) or sees(viewer, each)]
        except Exception:
            return self._seenOneByOne(viewer, subjects, Failure())
        finally:
            self._world._observing = before

    def introduce(self, viewer: Player, player: Player) -> None:
        if not (viewer._seat.entered and player._seat.entered):
            return
        hook, world, before = self._world.game.introduce, self._world, self._world._observing
        world._observing = before or not (viewer.present and player.present)
        try:
            with Transaction():
                result = call(hook, viewer, player)
        except Exception:
            self._blame(Failure(), hook, viewer, player)
        else:
            if result is not None:
                viewer.guard(lambda: result)  # It is async.
        finally:
            world._observing = before

    def _seenOneByOne(self, viewer: Player, subjects: Collection[T], first: Failure) -> list[T]:
        sees, seen, faults = self._world.game.sees, [], 0
        for each in subjects:
            try:
                with Transaction():
                    if _isOwn(viewer, each) or sees(viewer, each):
                        seen.append(each)
            except Exception:
                faults += 1
                # After the first, another thing could only lead to the same verdict.
                isNews = faults == 1 or isinstance(each, Player)
                if isNews and self._blame(Failure(), sees, viewer, each) is viewer:
                    break
        if not faults:
            self._log.failure("Error in the game for {viewer!r}", first, viewer=viewer)
        return seen

    def _blame(self, failure: Failure, hook: Callable[..., Any], *pair: Player | Thing) -> Player | None:
        """Drop the one of the two for whom the hook also fails when they are paired with themselves."""
        for player in pair:
            if isinstance(player, Player) and tryOut(hook, player, player):
                player._seat.hooks.failed(failure)
                return player
        self._log.failure("Error in the game for {pair[0]!r} and {pair[1]!r}", failure, pair=pair)
        return None


def _isOwn(viewer: Player, subject: Player | Thing) -> bool:
    return subject is viewer or (isinstance(subject, Thing) and subject.owner is viewer)
