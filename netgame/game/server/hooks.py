"""Running a hook as one transaction, or an `async` one as a transaction for each stretch between awaits."""

from asyncio import isfuture
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import copy_context
from typing import Any

from twisted.internet.defer import Deferred, succeed
from twisted.python.failure import Failure

from netgame.game.tracking import hasOneHolder, protect, startTracking
from netgame.game.transaction import Call, Transaction, afterHook, hookEnded, onCommit, onUndo

ASYNCIO_ADVICE = "a hook cannot await asyncio; write await world.inThread(asyncio.run, yourCoroutine())"


class SaveResult(Deferred[bool]):
    """What `saveTogether` returns."""


class HookRunner:
    """Runs hooks for their owner. `check` sees each outermost transaction as it ends, and may raise."""

    def __init__(self, check: Callable[[Transaction], None] = lambda transaction: None) -> None:
        self.check = check
        #: How many hooks are awaiting, by whether it is a save that they await.
        self.awaiting: Counter[bool] = Counter()

    def run(self, hook: Callable[..., Any], *arguments: Any) -> Any:
        """The hook's result, or a Deferred of it if it is async. An error is raised once it is undone."""
        with Transaction() as transaction:
            if transaction.outer is not None:
                protect(transaction, arguments)
            result = hook(*arguments)
            if result is not None and isinstance(result, Coroutine | Deferred):
                result = _AsyncHook(self, result).start(transaction)
            if transaction.outer is None:
                self.check(transaction)
        return result


def tryOut(hook: Callable[..., Any], *arguments: Any) -> Failure | None:
    """Run a hook and undo it whatever happens. Returns its error, if any."""
    try:
        with Transaction() as transaction:
            transaction.cancelled = True
            HookRunner().run(hook, *arguments)
    except Exception:
        return Failure()
    return None


class _AsyncHook:
    """Drives one coroutine. The Deferred that it awaits owns it."""

    def __init__(self, runner: HookRunner, result: Coroutine[Any, Any, Any] | Deferred[Any]) -> None:
        self._runner = runner
        self._coroutine = _awaiting(result) if isinstance(result, Deferred) else result
        self._context = copy_context()
        self._done: Deferred[Any] = Deferred()
        #: Parts of the game's data that the hook's variables may lead to.
        self._shared: list[Any] = []
        #: Holding those keeps the large ones from being tracked, so that is tried again at the end.
        self._toTrack: deque[Call] = deque(maxlen=64)

    def start(self, transaction: Transaction) -> Deferred[Any]:
        self._advance(transaction, None)
        return self._done

    def _advance(self, transaction: Transaction, result: object) -> None:
        try:
            if isinstance(result, Failure):
                awaited = self._context.run(result.throwExceptionIntoGenerator, self._coroutine)
            else:
                awaited = self._context.run(self._coroutine.send, result)
        except StopIteration as stop:
            self._shared = []
            transaction.effects += self._toTrack
            onCommit(self._done.callback, stop.value)
        else:
            if isfuture(awaited):
                self._advance(transaction, Failure(TypeError(ASYNCIO_ADVICE)))
                return
            self._shared = list({id(each): each for each in transaction.shared}.values())
            self._toTrack += [effect for effect in transaction.effects if effect[0] is startTracking]
            onCommit(self._wait, awaited if isinstance(awaited, Deferred) else succeed(awaited))
            # The rest of a hook must not run when its start has been undone.
            onUndo(afterHook, tryOut, self._coroutine.close)

    def _wait(self, awaited: Deferred[Any]) -> None:
        isSave = isinstance(awaited, SaveResult)
        self._runner.awaiting[isSave] += 1
        # Another hook may fire it, and this one must not become a part of that.
        awaited.addBoth(hookEnded).addBoth(self._resume, isSave)

    def _resume(self, result: object, isSave: bool) -> None:
        self._runner.awaiting[isSave] -= 1
        for index in range(len(self._shared)):
            if hasOneHolder(self._shared, index):  # Or a hook that loops would hold ever more.
                self._shared[index] = None
        try:
            with Transaction() as transaction:
                protect(transaction, tuple(self._shared))
                self._advance(transaction, result)
                self._runner.check(transaction)
        except Exception:
            self._done.errback()


async def _awaiting(result: Awaitable[Any]) -> Any:
    return await result
