"""Starting, reloading and stopping this machine's share of a cluster."""

import math
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from twisted.internet.defer import CancelledError, Deferred
from twisted.internet.task import deferLater

from netgame.cli.child import Child
from netgame.cli.childmain import STOP_SECONDS, Word
from netgame.cli.mergedlog import MergedLog
from netgame.cli.plan import PROXY, SHARD, ZEUS, PlannedProcess, Planner
from netgame.run.process import runInterruptibly
from netgame.util.errors import SetupError
from netgame.util.reactor import MainReactor

POLL_SECONDS = 0.05
#: How long Zeus has to bind its port or to answer a reload, and the rest before it is said what they lack.
PATIENCE_SECONDS = 10.0
KILL_SECONDS = 3.0
#: A wrapper may pass on the Ctrl-C that the terminal has also sent here. That is not a second one.
ECHO_SECONDS = 0.25
#: Players leave first. Then the shards save, while Zeus is still there to store it.
STOP_ORDER = PROXY, SHARD, ZEUS


class Supervisor:
    """Owns a Child for each process of the plan; `up` or `demo` owns it. Raises SetupError.

    Its own lines go to `say`. `scratch` is a temporary folder to run in, deleted if this process is killed.
    Signals only leave a note, and one coroutine acts on them, so a start, a reload and a stop never overlap.
    """

    def __init__(
        self,
        reactor: MainReactor,
        planner: Planner,
        log: MergedLog,
        say: Callable[[str], None],
        scratch: Path | None = None,
    ) -> None:
        self.plan = planner.read()
        self.children: dict[str, Child] = {}
        self._reactor, self._planner, self._log, self._scratch = reactor, planner, log, scratch
        self._output = say
        self._stopAskedAt: float | None = None
        self._isHurried = self._wantsReload = False
        self._errors: list[Exception] = []

    def run(self, whenReady: Callable[[], Awaitable[None]], startSeconds: float = math.inf) -> None:
        """Run until told to stop, or until `whenReady` returns. Raises SetupError once all have stopped.

        By default it waits for a Zeus or a database on another machine for as long as its children do.
        """
        runInterruptibly(self._reactor, self._run(whenReady, startSeconds))
        if self._errors:
            raise self._errors[0]

    async def _run(self, whenReady: Callable[[], Awaitable[None]], startSeconds: float) -> None:
        # The reactor has installed its own handlers by now, which would stop it before the children.
        for name in ("SIGINT", "SIGTERM", "SIGBREAK", "SIGHUP"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), self._signalled)
        work: Deferred[None] | None = None
        try:
            await self._start()
            began, isExplained = self._reactor.seconds(), False
            while not self._mustStop():
                waited = self._reactor.seconds() - began
                if self._wantsReload:
                    await self._reload()
                elif work is None:
                    if not (late := self._late()):
                        work = Deferred.fromCoroutine(self._work(whenReady))
                    elif waited > startSeconds:
                        raise SetupError(f"not ready after {startSeconds:g} s: {late}")
                    elif waited > PATIENCE_SECONDS and not isExplained:
                        isExplained = True
                        self._say(f"Waiting for {late}")
                await deferLater(self._reactor, POLL_SECONDS)
        finally:
            if work is not None:
                work.cancel()
            await self._finish()

    async def _work(self, whenReady: Callable[[], Awaitable[None]]) -> None:
        try:
            with suppress(CancelledError, SystemExit):
                await whenReady()
        except Exception as error:
            self._errors.append(error)
        self._askToStop()

    def _late(self) -> str:
        late = (child for child in self.children.values() if not child.isReady)
        return ", ".join(f"{child.member.name} ({child.why or 'still loading'})" for child in late)

    def _say(self, text: str) -> None:
        try:
            self._output(text)
        except (OSError, SystemExit):  # The second is how rich tells that its reader has gone.
            self._askToStop()

    def _signalled(self, number: int, frame: object) -> None:
        if number == getattr(signal, "SIGHUP", None):
            self._wantsReload = True
        elif self._stopAskedAt is None:
            self._askToStop()
        elif number == signal.SIGINT and self._reactor.seconds() - self._stopAskedAt > ECHO_SECONDS:
            self._isHurried = True

    def _askToStop(self) -> None:
        self._stopAskedAt = self._stopAskedAt or self._reactor.seconds()

    def _mustStop(self) -> bool:
        hasFailed = any(child.failure for child in self.children.values())
        return hasFailed or self._log.isBroken or self._stopAskedAt is not None

    def _of(self, plugin: str) -> list[Child]:
        return [child for child in self.children.values() if child.member.plugin == plugin]

    def _add(self, members: list[PlannedProcess], isVital: bool) -> None:
        self._log.width = max(len(each.name) for each in self.plan.here)
        for each in members:
            self.children[each.name] = Child(
                self._reactor, each, self._log, self._say, self._scratch, isVital
            )

    async def _start(self) -> None:
        """Zeus goes first: it writes the secrets, without which the others would complain."""
        self._add(self.plan.here, isVital=True)
        for zeus in self._of(ZEUS):
            zeus.start()
        await self._until(
            lambda: self._mustStop() or all(z.word in (Word.WAITING, Word.READY) for z in self._of(ZEUS)),
            PATIENCE_SECONDS,
        )
        if not self._mustStop():
            for child in self.children.values():
                child.start()

    async def _reload(self) -> None:
        self._wantsReload = False
        try:
            plan = self._planner.read(self.plan)
        except SetupError as error:
            self._say(f"Kept the old configuration: {error}")
            return
        self._say(f"Reloading {plan.config.source}")
        # Zeus closes the link of a shard that the file has lost, so that one must save first.
        if lost := [child for child in self.children.values() if child.member not in plan.here]:
            self._say(f"Stopping {', '.join(child.member.name for child in lost)}")
            await self._stop(lost)
            self.children = {name: child for name, child in self.children.items() if child not in lost}
        # One that is not running reads the file when it starts.
        asked = [zeus for zeus in self._of(ZEUS) if zeus.pid]
        for zeus in asked:
            zeus.reload()
        await self._until(lambda: self._mustStop() or all(z.answer for z in asked), PATIENCE_SECONDS)
        if self._mustStop():
            return
        if any(zeus.answer != Word.RELOADED for zeus in asked):
            self._say("Zeus has not taken the file, so nothing is started; see its log, and reload again")
            return
        self.plan = plan
        self._add([each for each in plan.here if each.name not in self.children], isVital=False)
        for child in self.children.values():
            child.start()

    async def _finish(self) -> None:
        self._askToStop()
        self._errors += [SetupError(child.failure) for child in self.children.values() if child.failure]
        if not self._errors:
            self._say("Stopping. Ctrl-C now ends it at once, without the last saves")
        if any(shard.pid for shard in self._of(SHARD)):
            # The shards' last saves need a Zeus, so one that is due for a restart gets it now.
            for zeus in self._of(ZEUS):
                zeus.start()
        await self._stop(list(self.children.values()))
        if names := ", ".join(name for name, child in self.children.items() if child.failure or child.pid):
            self._errors.append(SetupError(f"{names}: not stopped cleanly, so the last saves may be lost"))

    async def _stop(self, children: list[Child]) -> None:
        for plugin in STOP_ORDER:
            await self._stopTogether([child for child in children if child.member.plugin == plugin])

    async def _stopTogether(self, children: list[Child]) -> None:
        for child in children:
            child.stop()
        await self._until(lambda: self._isHurried or not any(each.pid for each in children), STOP_SECONDS)
        for child in children:
            child.kill()
        await self._until(lambda: not any(each.pid for each in children), KILL_SECONDS)

    async def _until(self, condition: Callable[[], bool], seconds: float) -> None:
        deadline = self._reactor.seconds() + seconds
        while not condition() and self._reactor.seconds() < deadline:
            await deferLater(self._reactor, POLL_SECONDS)
