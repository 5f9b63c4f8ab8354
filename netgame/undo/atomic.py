"""Making a hook one transaction, or an `async` one a transaction for each stretch between awaits."""

from asyncio import isfuture
from collections.abc import Awaitable, Callable, Coroutine, Generator
from contextlib import closing
from contextvars import copy_context
from dataclasses import dataclass, field
from inspect import isgeneratorfunction
from types import MethodType
from typing import cast
from weakref import ref

from twisted.internet.defer import Deferred, succeed
from twisted.python.failure import Failure

from netgame.undo.changes import guardClosed
from netgame.undo.tracking import hasOneHolder, protect
from netgame.undo.transaction import Transaction, afterHook, current, hookEnded, onCommit, onUndo
from netgame.util.gamejson import Json
from netgame.util.interrupts import holdExit

ASYNCIO_ADVICE = "a hook cannot await asyncio; write await world.inThread(asyncio.run, yourCoroutine())"
BLOCK_ADVICE = "a shared block cannot await, since it holds records that others wait for; do that before it"


@dataclass(eq=False)
class Atomic:
    """Wraps a game's hooks for `callHook`, which deals with their errors. Whoever calls them owns it."""

    #: Sees each outermost transaction as it ends, and may raise.
    check: Callable[[Transaction], None] = lambda transaction: None
    #: Precedes each transaction that continues an async hook.
    resuming: Callable[[], None] = lambda: None
    #: The player whose hooks they are.
    subject: object = None
    #: How many hooks are awaiting: those that have asked for no save, and those that may await one.
    awaiting: list[int] = field(default_factory=lambda: [0, 0])

    def run(self, hook: Callable[..., object], *arguments: object) -> object:
        """The hook's result, or a Deferred of it if it is async. An error is raised once it is undone."""
        with Transaction() as transaction:
            transaction.subject = self.subject
            result = call(hook, *arguments)
            if result is not None and isinstance(result, Coroutine | Deferred):
                result = _AsyncHook(self, result).advance(transaction)
            if transaction.outer is None:
                self.check(transaction)
        return result


def call(hook: Callable[..., object], *arguments: object) -> object:
    """Call a hook. An `inlineCallbacks` one becomes a coroutine, since Twisted would resume it unseen."""
    if (inner := getattr(hook, "__wrapped__", None)) and isgeneratorfunction(inner):
        bound = MethodType(inner, hook.__self__) if isinstance(hook, MethodType) else inner
        return _yielding(bound(*arguments))
    try:
        return hook(*arguments)
    except SystemExit as exit:
        raise holdExit(exit) from None


def tryOut(hook: Callable[..., object], *arguments: object) -> Failure | None:
    """Run a hook and undo it whatever happens. Returns its error, if any."""
    try:
        with Transaction() as transaction:
            transaction.cancelled = True
            Atomic().run(hook, *arguments)
    except Exception:
        return Failure()
    return None


class _AsyncHook:
    """Drives one coroutine. The Deferred that it awaits owns it."""

    def __init__(self, atomic: Atomic, result: Awaitable[object]) -> None:
        self._atomic = atomic
        self._coroutine = cast(Generator[object, object, object], result.__await__())
        self._context = copy_context()
        self._done: Deferred[object] = Deferred()
        #: Parts of the game's data that the hook's variables may lead to.
        self._shared: list[Json] = []
        #: The players, things and worlds that those came from.
        self._holders: list[ref[object]] = []
        self._hasSaved = False

    def advance(self, transaction: Transaction, result: object = None) -> Deferred[object]:
        """Run it as far as its next await. Returns a Deferred of its final result."""
        try:
            if isinstance(result, Failure):
                awaited = self._context.run(result.throwExceptionIntoGenerator, self._coroutine)
            else:
                awaited = self._context.run(self._coroutine.send, result)
        except StopIteration as stop:
            onCommit(self._done.callback, stop.value)
        except SystemExit as exit:
            raise holdExit(exit) from None
        else:
            if isfuture(awaited):
                return self.advance(transaction, Failure(TypeError(ASYNCIO_ADVICE)))
            if current.transaction is not transaction:
                return self.advance(transaction, Failure(RuntimeError(BLOCK_ADVICE)))
            self._shared = list({id(each): each for each in transaction.shared}.values())
            self._holders = [*map(ref, current.reached.values())]
            self._hasSaved |= bool(transaction.saves)
            onCommit(self._wait, awaited if isinstance(awaited, Deferred) else succeed(awaited))
            # The rest of a hook must not run when its start has been undone.
            onUndo(afterHook, tryOut, self._coroutine.close)
        return self._done

    def _wait(self, awaited: Deferred[object]) -> None:
        self._atomic.awaiting[self._hasSaved] += 1
        # Another hook may fire it, and this one must not become a part of that.
        awaited.addBoth(hookEnded).addBoth(self._resume)

    def _resume(self, result: object) -> None:
        self._atomic.awaiting[self._hasSaved] -= 1
        self._atomic.resuming()
        for index in range(len(self._shared)):
            if hasOneHolder(self._shared, index):  # Or a hook that loops would hold ever more.
                self._shared[index] = None
        holders = [holder for each in self._holders if (holder := each()) is not None]
        try:
            with Transaction() as transaction:
                transaction.subject = self._atomic.subject
                current.reached.update((id(each), each) for each in holders)
                guardClosed(transaction, holders)
                protect(transaction, tuple(self._shared))
                self.advance(transaction, result)
                self._atomic.check(transaction)
        except Exception:
            self._done.errback()


async def _yielding(generator: Generator[object, object, object]) -> object:
    with closing(generator):
        try:
            value = generator.send(None)
            while True:
                try:
                    result = await value if isinstance(value, Deferred | Coroutine) else value
                except Exception as error:
                    value = generator.throw(error)
                else:
                    value = generator.send(result)
        except StopIteration as stop:
            return stop.value
