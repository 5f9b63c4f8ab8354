"""The one hook runner: calling a user's code, which may be async and may raise."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeAlias, TypeVar

from twisted.internet.defer import Deferred
from twisted.logger import Logger
from twisted.python.failure import Failure

T = TypeVar("T")
MaybeAsync: TypeAlias = T | Awaitable[T]
Report: TypeAlias = Callable[[Failure], object] | None

log = Logger("netgame")


def callHook(
    hook: Callable[..., MaybeAsync[T]],
    *args: object,
    then: Callable[[T], object] | None = None,
    failed: Callable[[], object] | None = None,
    report: Report = None,
) -> T | None:
    """Pass a hook's result to `then`, awaiting it if need be, and return it if it came at once.

    An error goes to `report`, or else to the log, and then `failed` is called.
    """
    try:
        result = hook(*args)
    except Exception:
        _fail(hook, args, failed, report)
        return None
    if result is not None and isinstance(result, Awaitable):
        Deferred.fromCoroutine(_wait(result, then, partial(_fail, hook, args, failed, report)))
        return None
    if then:
        then(result)
    return result


async def _wait(pending: Awaitable[T], then: Callable[[T], object] | None, fail: Callable[[], None]) -> None:
    try:
        result = await pending
    except (Exception, SystemExit, KeyboardInterrupt):  # No caller is left to raise the last two to.
        fail()
    else:
        if then:
            then(result)


def _fail(hook: object, args: object, failed: Callable[[], object] | None, report: Report) -> None:
    if report:
        report(Failure())
    else:
        log.failure("Error in {hook}{args}", hook=getattr(hook, "__name__", hook), args=args)
    if failed:
        failed()
