"""A hook is all or nothing.

While one runs, each change to the game is logged with its inverse, and whatever would leave the server
waits. `tracking` finds the changes that a game makes directly.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Self, TypeAlias

from twisted.internet.defer import Deferred
from twisted.logger import Logger

from netgame.util.gamejson import Json

#: A function, and then its arguments.
Call: TypeAlias = tuple[Callable[..., object], *tuple[object, ...]]

log = Logger("netgame")


class Transaction:
    """A context that an exception undoes. Whoever runs the hook owns it, and may enter it again."""

    __slots__ = (
        "apart", "cancelled", "closing", "copied", "effects", "last", "outer", "saves", "shared", "states",
        "statesFiled", "subject", "undo",
    )  # fmt: skip

    def __init__(self) -> None:
        self.undo: list[Call] = []
        #: A commit makes the saves and then has the effects. `last` follows a commit or an undo.
        self.saves: list[Call] = []
        self.effects: list[Call] = []
        self.last: list[Call] = []
        #: The ids of the lists and dicts that `undo` has a copy of.
        self.copied: set[int] = set()
        #: Lists and dicts of the game's data that the hook may hold in a variable.
        self.shared: list[Json] = []
        #: The states, and parts of states, that may have changed.
        self.states: list[object] = []
        #: How many of those the world's index knows of.
        self.statesFiled = 0
        #: Set it to undo the transaction with no exception.
        self.cancelled = False
        #: Called as the outermost transaction is about to commit, which they may still prevent.
        self.closing: Sequence[Callable[[Transaction], None]] = ()
        #: The player, or other recipient, whose hook it is; and the data of a shared block that it is.
        self.subject: object = None
        self.apart: Sequence[Json] = ()

    def chain(self) -> Iterator["Transaction"]:
        """This one, and those that it is in."""
        yield self
        if self.outer is not None:
            yield from self.outer.chain()

    def __enter__(self) -> Self:
        self.outer, current.transaction = current.transaction, self
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        outer = self.outer
        if self.closing and outer is None and kind is None and not self.cancelled:
            self._close()
        if outer is None and current.reached:
            current.reached.clear()
        if not (self.undo or self.effects or self.last):
            current.transaction = outer
            if self.states:  # Reading a state's dict lists it, and a transaction may be used again.
                self.states, self.statesFiled = [], 0
            return
        try:
            if kind is not None or self.cancelled:
                self.effects.clear()
                self._rollBack()
            elif outer is not None:  # One inside another is final only when the outer one is.
                outer.undo += self.undo
                outer.saves += self.saves
                outer.shared += self.shared
                outer.states += self.states
                outer.closing = [
                    *outer.closing,
                    *(each for each in self.closing if each not in outer.closing),
                ]
            elif self.saves:
                # Still open, so that nothing that a save sets off can overtake the next one.
                _callEach(self.saves)
        finally:
            current.transaction = outer
        effects, last = self.effects, self.last
        Transaction.__init__(self)
        if outer is None:
            _callEach(effects + last)
        else:
            outer.effects += effects
            outer.last += last

    def _close(self) -> None:
        closing, self.closing = self.closing, ()
        try:
            for close in closing:
                close(self)
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise

    def _rollBack(self) -> None:
        while self.undo:
            function, *arguments = self.undo.pop()
            function(*arguments)


class _Current(threading.local):
    """What each thread knows of the hook that is running in it."""

    transaction: Transaction | None = None
    #: Whether it only looks, and so may read the data of a player who is away.
    onlyReads = False

    def __init__(self) -> None:
        #: By `id()`: the players, worlds and things whose data, lists or dicts it has asked for.
        self.reached: dict[int, object] = {}


current = _Current()


def hookSubject() -> object:
    """The player, or the recipient of mail, whose hook is running; or None."""
    chain = current.transaction.chain() if current.transaction else ()
    return next((each.subject for each in chain if each.subject is not None), None)


def onUndo(function: Callable[..., object], *arguments: object) -> None:
    """Log the inverse of a change."""
    if transaction := current.transaction:
        transaction.undo.append((function, *arguments))


def remember(owner: object, *names: str) -> None:
    """Have an undo put back these attributes."""
    for name in names:
        onUndo(object.__setattr__, owner, name, getattr(owner, name))


def onCommit(function: Callable[..., object], *arguments: object) -> None:
    """Call `function` when the running hook has returned, and never if it raises. With no hook, now."""
    if transaction := current.transaction:
        transaction.effects.append((function, *arguments))
    else:
        function(*arguments)


def afterHook(function: Callable[..., object], *arguments: object) -> None:
    """Call `function` when the running hook has ended, however it ends. With no hook, now."""
    if transaction := current.transaction:
        transaction.last.append((function, *arguments))
    else:
        function(*arguments)


def hookEnded(result: object = None) -> Deferred[object]:
    """Fires with `result` as soon as no hook is running."""
    ended: Deferred[object] = Deferred()
    afterHook(ended.callback, result)
    return ended


def _callEach(calls: list[Call]) -> None:
    for function, *arguments in calls:
        try:
            function(*arguments)
        except Exception:
            log.failure("Error after a hook")
