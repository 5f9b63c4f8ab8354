"""Asking a game's `sees` who sees whom."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TypeVar

from twisted.python.failure import Failure

from netgame.game.player import Player
from netgame.game.records import Thing
from netgame.game.rules import Game
from netgame.undo.transaction import Transaction, current
from netgame.util.throttledlog import ThrottledLog

T = TypeVar("T", bound=Player | Thing)
#: Given an error in a hook for a pair, drops the player whose fault it is, and returns them.
Blame = Callable[[Failure, Callable[..., object], Player, Player | Thing], Player | None]


class Visibility:
    """A world's Roster owns it."""

    def __init__(self, game: Game, log: ThrottledLog, blame: Blame) -> None:
        self._game, self._log, self._blame = game, log, blame
        self.hides = type(game).sees is not Game.sees

    def seen(self, viewer: Player, subjects: Collection[T]) -> list[T]:
        """Those that the viewer sees, which always includes themselves and what they own.

        Like `introduce` it only looks, and so may read the data of a player who is frozen.
        """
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

    def wouldSee(self, viewer: Player, gone: Thing) -> bool:
        """For a thing that came and went between two updates. The game may have forgotten it, and raise."""
        with suppress(Exception), Transaction():
            return _isOwn(viewer, gone) or bool(self._game.sees(viewer, gone))
        return False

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


def _isOwn(viewer: Player, subject: Player | Thing) -> bool:
    return subject is viewer or (isinstance(subject, Thing) and subject.owner is viewer)
