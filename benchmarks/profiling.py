"""Running cProfile in a server for just the time that is measured."""

import cProfile
import os
import signal
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from benchmarks.processes import START_SECONDS, Measured

#: Names the folder for the results, in the servers' environment too.
VARIABLE = "BENCH_PROFILE"


def listen() -> None:
    """In a server: one signal starts the profiler, and the next writes its file."""
    if not (folder := os.environ.get(VARIABLE)):
        return
    profile = cProfile.Profile()

    def start(*frame: object) -> None:
        signal.signal(signal.SIGUSR2, stop)
        profile.enable()

    def stop(*frame: object) -> None:
        profile.dump_stats(unfinished := Path(folder, f"{os.getpid()}.part"))
        unfinished.rename(unfinished.with_suffix(".prof"))

    signal.signal(signal.SIGUSR2, start)


@contextmanager
def profiled(processes: Mapping[str, Measured]) -> Iterator[None]:
    """Leaves a NAME.prof for each, if the variable is set. They must have called `listen`."""
    if not (folder := os.environ.get(VARIABLE)):
        yield
        return
    for each in processes.values():
        os.kill(each.pid, signal.SIGUSR2)
    yield
    for each in processes.values():
        os.kill(each.pid, signal.SIGUSR2)
    deadline = time.monotonic() + START_SECONDS
    for name, each in processes.items():
        while not (path := Path(folder, f"{each.pid}.prof")).exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        path.rename(path.with_stem(name))
