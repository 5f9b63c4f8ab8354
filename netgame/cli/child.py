"""One process of a cluster, kept running.

It does not use `reactor.spawnProcess`, which needs pywin32 on Windows and cannot shield a child from Ctrl-C.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import BufferedReader, RawIOBase
from pathlib import Path
from typing import IO, cast

from twisted.application.internet import backoffPolicy

from netgame.cli import childmain
from netgame.cli.childmain import Word
from netgame.cli.mergedlog import MAX_LINE_BYTES, MergedLog
from netgame.cli.plan import PlannedProcess
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer

#: After a run this long, the next restart counts as the first.
STEADY_SECONDS = 60.0
#: The wait for a dead process's last lines. A program that it started may hold the pipes open.
LAST_LINES_SECONDS = 1.0
PROGRAM = f"import sys; from {childmain.__name__} import main; main(*sys.argv[1:])"

restartDelay = backoffPolicy(initialDelay=0.5, maxDelay=30.0, factor=2, jitter=lambda: 0)


class Child:
    """Starts a member's process, and starts it again whenever it ends, until `stop`. A Supervisor owns it.

    If `isVital`, an end before it was ever ready sets `failure` instead.
    """

    def __init__(
        self,
        reactor: Reactor,
        member: PlannedProcess,
        log: MergedLog,
        say: Callable[[str], None],
        scratch: Path | None,
        isVital: bool,
    ) -> None:
        self.member = member
        #: None while there is no process.
        self.pid: int | None = None
        #: How far the process has got (WAITING, READY or FAILED), and why.
        self.word, self.why = "", ""
        #: To the last `reload`.
        self.answer = ""
        #: How it ended, if that was for good and not cleanly.
        self.failure: str | None = None
        self._reactor, self._log, self._say, self._scratch = reactor, log, say, scratch
        self._isVital, self._isStopping = isVital, False
        self._restart, self._restarts, self._startedAt, self._lastEnding = Timer(reactor), 0, 0.0, ""
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def isReady(self) -> bool:
        return self.pid is not None and self.word == Word.READY

    def start(self) -> None:
        """Unless it is running. It cuts short the wait for a restart."""
        if self._process or self._isStopping or self.failure:
            return
        self._restart.cancel()
        self.word, self.why, self._startedAt = "", "", self._reactor.seconds()
        arguments = str(self._scratch or ""), self.member.plugin, *self.member.options
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-Puc", PROGRAM, *arguments],
                bufsize=0,
                cwd=self._scratch,
                env=os.environ | {"PYTHONIOENCODING": "utf-8:backslashreplace"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                # Ctrl-C then reaches only the parent, which stops them in order. The second is for Windows.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            self.word, self.why = Word.FAILED, f"{sys.executable}: {error.strerror}"
            self._ended(1)
            return
        self.pid = self._process.pid
        self._log.write(f"Started {self.member.name}, pid {self.pid}")
        _inThread(self._watch, self._process)

    def reload(self) -> None:
        """For a Zeus. It sets `answer` to RELOADED or REFUSED."""
        self.answer = ""
        self._order(Word.RELOAD)

    def stop(self) -> None:
        self._isStopping = True
        self._restart.cancel()
        self._order(Word.STOP)

    def kill(self) -> None:
        """After `stop`."""
        if self._process:
            self._process.kill()

    def _order(self, word: Word) -> None:
        if self._process and self._process.stdin:
            with suppress(OSError):
                self._process.stdin.write(f"{word}\n".encode())

    def _watch(self, process: subprocess.Popen[bytes]) -> None:
        """In a thread."""
        readers = (
            _inThread(_readLines, process.stdout, partial(self._reactor.callFromThread, self._reported)),
            _inThread(_readLines, process.stderr, partial(self._log.write, name=self.member.name)),
        )
        status = process.wait()
        for reader in readers:
            reader.join(LAST_LINES_SECONDS)
        self._reactor.callFromThread(self._ended, status)

    def _reported(self, line: str) -> None:
        if line in (Word.RELOADED, Word.REFUSED):
            self.answer = line
            return
        self.word, _, self.why = line.partition(" ")
        if self.word == Word.READY:
            if self._lastEnding:
                self._say(f"{self.member.name} is ready again")
            self._isVital, self._lastEnding = False, ""

    def _ended(self, status: int) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
        self._process = self.pid = None
        hasFailed = self.word == Word.FAILED
        ending = f"{self.member.name} " + (f"cannot start: {self.why}" if hasFailed else _describe(status))
        if self._isStopping:
            if status:
                self.failure = ending
                self._say(ending)
            return
        if self._isVital:
            self.failure = ending if hasFailed else f"{ending} before it was ready"
            return
        if self._reactor.seconds() - self._startedAt >= STEADY_SECONDS:
            self._restarts = 0
        delay = restartDelay(self._restarts)
        if not (hasFailed and ending == self._lastEnding):
            self._say(f"{ending}. Starting it again in {delay:g} s")
        self._restarts, self._lastEnding = self._restarts + 1, ending
        self._restart.start(delay, self.start)


def _describe(status: int) -> str:
    with suppress(ValueError):
        return f"was ended by {signal.Signals(-status).name}"
    return f"ended with status {status}"


def _inThread(function: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=args, daemon=True)
    thread.start()
    return thread


def _readLines(pipe: IO[bytes], received: Callable[[str], object]) -> None:
    """Pass on each line until the pipe closes; of a long one, only the start."""
    isStart = True
    with BufferedReader(cast(RawIOBase, pipe)) as reader:
        while part := reader.readline(MAX_LINE_BYTES):
            if isStart:
                received(part.decode(errors="replace").rstrip())
            isStart = part.endswith(b"\n")
