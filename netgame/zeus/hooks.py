"""Calling a subclass's code without trusting it to work."""

from collections.abc import Awaitable, Callable
from inspect import isawaitable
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

    def report() -> None:
        log.failure("{hook} failed for {args}", hook=getattr(hook, "__name__", hook), args=args)
        failed()

    async def wait(pending: Awaitable[object]) -> None:
        try:
            result = await pending
        except Exception:
            report()
        else:
            then(result)

    try:
        result = hook(*args)
    except Exception:
        report()
    else:
        if result is not None and isawaitable(result):
            Deferred.fromCoroutine(wait(result))
        else:
            then(result)
