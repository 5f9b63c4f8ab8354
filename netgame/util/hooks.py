"""Calling a subclass's code without trusting it to work."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias, TypeVar

from twisted.internet.defer import Deferred
from twisted.logger import Logger

T = TypeVar("T")
MaybeAsync: TypeAlias = T | Awaitable[T]

log = Logger()


def callHook(
    hook: Callable[..., Any],
    *args: object,
    then: Callable[[Any], object] = lambda result: None,
    failed: Callable[[], object] = lambda: None,
) -> None:
    """Pass a hook's result to `then`, awaiting it if need be; or log its error and call `failed`."""
    try:
        result = hook(*args)
    except Exception:
        _report(hook, args, failed)
    else:
        if hasattr(result, "__await__"):
            Deferred.fromCoroutine(_wait(result, hook, args, then, failed))
        else:
            then(result)


async def _wait(
    pending: Awaitable[object],
    hook: object,
    args: object,
    then: Callable[[Any], object],
    failed: Callable[[], object],
) -> None:
    try:
        result = await pending
    except Exception:
        _report(hook, args, failed)
    else:
        then(result)


def _report(hook: object, args: object, failed: Callable[[], object]) -> None:
    log.failure("Error in {hook}{args}", hook=getattr(hook, "__name__", hook), args=args)
    failed()
