"""The one hook runner: calling a user's code, which may be async and may raise."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias, TypeVar

from twisted.internet.defer import Deferred
from twisted.logger import Logger
from twisted.python.failure import Failure

T = TypeVar("T")
MaybeAsync: TypeAlias = T | Awaitable[T]
Failed: TypeAlias = Callable[[], object] | None
Report: TypeAlias = Callable[[Failure], object] | None

log = Logger("netgame")


def callHook(
    hook: Callable[..., MaybeAsync[T]],
    *args: object,
    then: Callable[[T], object] | None = None,
    failed: Failed = None,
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
        Deferred.fromCoroutine(_wait(result, hook, args, then, failed, report))
        return None
    if then:
        then(result)
    return result


async def _wait(
    pending: Awaitable[T],
    hook: object,
    args: object,
    then: Callable[[T], object] | None,
    failed: Failed,
    report: Report,
) -> None:
    try:
        result = await pending
    except Exception:
        _fail(hook, args, failed, report)
    else:
        if then:
            then(result)


def _fail(hook: object, args: object, failed: Failed, report: Report) -> None:
    if report:
        report(Failure())
    else:
        log.failure("Error in {hook}{args}", hook=getattr(hook, "__name__", hook), args=args)
    if failed:
        failed()
