"""The program that a Child runs: one plugin, with orders on stdin, reports on stdout and its log on stderr.

Pipes do what signals would, since Windows has none that a process can survive to save.
"""

import importlib
import os
import shutil
import sys
import threading
from contextlib import suppress
from enum import StrEnum, auto

from twisted.internet.error import ReactorNotRunning
from twisted.logger import globalLogBeginner, textFileLogObserver

from netgame.run.loading import mistakesInOneLine
from netgame.run.process import globalReactor
from netgame.run.service import ListeningService
from netgame.run.zeus import ZeusService
from netgame.util.errors import SetupError
from netgame.util.text import printable
from netgame.util.timer import Timer

#: Twice as long as a shard waits for Zeus to acknowledge its last saves.
STOP_SECONDS = 10.0
CHECK_SECONDS = 0.05
MAX_REPORT_BYTES = 1000
TAPS = {"zeus": "netgame.tap.zeus", "ex0server": "netgame.tap.server", "ex0proxy": "netgame.tap.proxy"}


class Word(StrEnum):
    """The first word of a line between a Child and its process."""

    # Orders
    STOP = auto()
    RELOAD = auto()
    # Reports. The reason follows WAITING and FAILED.
    WAITING = auto()
    READY = auto()
    FAILED = auto()
    RELOADED = auto()
    REFUSED = auto()


class _Supervised:
    """Runs a plugin's service for the parent. The process owns it."""

    _service: ZeusService | ListeningService

    def __init__(self, scratch: str) -> None:
        self._orders, self._reports = open(os.dup(0), "rb", 0), os.dup(1)  # noqa: SIM115
        # The game's code, and the programs that it starts, get neither pipe.
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self._reactor, self._scratch = globalReactor(), scratch
        self._checks, self._problem = Timer(self._reactor), ""
        self._isOrphan = False

    def run(self, plugin: str, arguments: list[str]) -> None:
        threading.Thread(target=self._obey, daemon=True).start()
        try:
            with mistakesInOneLine():
                tap = importlib.import_module(TAPS[plugin])
                options = tap.Options()
                options.parseOptions(arguments)
                self._service = tap.makeService(options)
        except (SetupError, SystemExit) as error:
            self._report(Word.FAILED, str(error))
        else:
            globalLogBeginner.beginLoggingTo([textFileLogObserver(sys.stderr)])
            self._service.startService()
            self._reactor.addSystemEventTrigger("before", "shutdown", self._service.stopService)
            self._checks.repeat(CHECK_SECONDS, self._check)
            self._reactor.run()
        self._tidy()

    def _obey(self) -> None:
        """In a thread. The system closes stdin however the parent dies, which is as good as STOP."""
        while (order := self._orders.readline(MAX_REPORT_BYTES).decode().strip()) == Word.RELOAD:
            self._reactor.callFromThread(self._reload)
        self._isOrphan = order != Word.STOP
        self._reactor.callFromThread(self._stop)
        # The parent kills a process that is stuck, but it may be gone, or go meanwhile.
        threading.Event().wait(STOP_SECONDS + 1)
        self._tidy()
        os._exit(1)

    def _check(self) -> None:
        state = self._service if isinstance(self._service, ZeusService) else self._service.status
        assert state is not None
        if not isinstance(state, ZeusService) and state.loadError:
            self._checks.cancel()
            self._report(Word.FAILED, state.problem or state.loadError)
            self._stop()
        elif (problem := state.problem) is None:
            self._checks.cancel()
            self._report(Word.READY)
        elif problem != self._problem:
            self._problem = problem
            self._report(Word.WAITING, problem)

    def _reload(self) -> None:
        assert isinstance(self._service, ZeusService)
        self._report(Word.RELOADED if self._service.reload() else Word.REFUSED)

    def _stop(self) -> None:
        with suppress(ReactorNotRunning):
            self._reactor.stop()

    def _report(self, word: Word, why: str = "") -> None:
        with suppress(OSError):
            os.write(self._reports, f"{word} {printable(why, MAX_REPORT_BYTES)}\n".encode())

    def _tidy(self) -> None:
        if self._isOrphan and self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)


def main(scratch: str, plugin: str, *arguments: str) -> None:
    """`scratch` is a temporary folder to delete if the parent dies, or else empty."""
    _Supervised(scratch).run(plugin, list(arguments))
