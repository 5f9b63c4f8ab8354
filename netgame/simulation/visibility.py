"""Who sees whom: the game's `sees` and `introduce`, where an error may be the viewer's or the subject's."""

from collections.abc import Callable, Collection, Container
from typing import TypeVar

from twisted.python.failure import Failure

from netgame.game.player import Player
from netgame.game.records import Thing
from netgame.game.rules import Game
from netgame.undo.atomic import call, tryOut
from netgame.undo.transaction import Transaction, current
from netgame.util.ratelimit import ThrottledLog

T = TypeVar("T", Player, Thing)


class Visibility:
    """Calls them for the Roster that owns it. A bad subject costs its viewers nothing.

    They only look, and so may read the data of a player who is frozen.
    """

    def __init__(
        self,
        game: Game,
        entered: Container[Player],
        log: ThrottledLog,
        drop: Callable[[Player, Failure], None],
    ) -> None:
        self.hides = type(game).sees is not Game.sees
        self._introduces = type(game).introduce is not Game.introduce
        self._game, self._entered, self._log, self._drop = game, entered, log, drop

    def seen(self, viewer: Player, subjects: Collection[T]) -> list[T]:
        """Those that the viewer sees, which always includes themselves and what they own."""
        if not self.hides:
            return list(subjects)
        sees = self._game.sees
        before, current.onlyReads = current.onlyReads, True
        try:
            with Transaction():
                return [each for each in subjects if _isOwn(viewer, each) or sees(viewer, each)]
        except Exception:
            return self._seenOneByOne(viewer, subjects, Failure())
        finally:
            current.onlyReads = before

    def introduce(self, viewer: Player, player: Player) -> None:
        if not (self._introduces and viewer in self._entered and player in self._entered):
            return
        hook, before = self._game.introduce, current.onlyReads
        current.onlyReads = before or not (viewer.present and player.present)
        try:
            with Transaction():
                result = call(hook, viewer, player)
        except Exception:
            self._blame(Failure(), hook, viewer, player)
        else:
            if result is not None:
                viewer.guard(lambda: result)  # It is async.
        finally:
            current.onlyReads = before

    def _seenOneByOne(self, viewer: Player, subjects: Collection[T], first: Failure) -> list[T]:
        sees, seen, faults = self._game.sees, [], 0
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

    def _blame(self, failure: Failure, hook: Callable[..., object], *pair: Player | Thing) -> Player | None:
        """Drop the one of the two for whom the hook also fails when they are paired with themselves."""
        for player in pair:
            if isinstance(player, Player) and tryOut(hook, player, player):
                self._drop(player, failure)
                return player
        self._log.failure("Error in the game for {pair[0]!r} and {pair[1]!r}", failure, pair=pair)
        return None


def _isOwn(viewer: Player, subject: Player | Thing) -> bool:
    return subject is viewer or (isinstance(subject, Thing) and subject.owner is viewer)
