"""Running a command's coroutine on the real reactor."""

from collections.abc import Awaitable

from twisted.internet.defer import CancelledError, Deferred

from netgame.util.reactor import MainReactor


def runInterruptibly(reactor: MainReactor, work: Awaitable[None]) -> None:
    """Return when `work` does, and raise what it raises. Ctrl-C and SIGTERM cancel it, and are no error."""
    errors: list[Exception] = []

    async def run() -> None:
        try:
            await work
        except CancelledError:
            return
        except Exception as error:
            errors.append(error)
        reactor.stop()

    def start() -> None:
        reactor.addSystemEventTrigger("before", "shutdown", Deferred.fromCoroutine(run()).cancel)

    reactor.callWhenRunning(start)
    reactor.run()
    if errors:
        raise errors[0]
