"""What thousands of players in the queue do to the ticks and transfers of those who play."""

import os
import re
import time
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from benchmarks.crowd import WARM_UP_SECONDS, Crowd
from benchmarks.matches import FIRST_LONER, SEATS, Matches, Opening, Seeker
from benchmarks.server import CPU
from benchmarks.table import Row, percentile
from benchmarks.venues import ALONE, CLUSTER, Venue, logIn, playUntil, serving, takeWaits
from netgame.util.sockets import raiseFileLimit

#: On two cores, a proxy with 5,000 players is too busy to log the last of them in.
WAITING = {ALONE: 5000, CLUSTER: 2000}
ASKS_PER_TICK = 25
#: Beside the one room whose ticks are timed, this many players go from one brief room to the next.
HOPPERS = 40


class Figure(NamedTuple):
    """What one stretch of time showed of one thing. Whoever asked a Watch for it owns it."""

    what: str
    unit: str
    value: float


class Watch:
    """Reads what the servers print of the players who are not in the queue. One measurement owns it."""

    def __init__(self, venue: Venue, hoppers: list[Seeker]) -> None:
        self._processes, self._hoppers = venue.processes, hoppers
        self._lobby = venue.processes.get("zeus") or venue.processes["server"]
        self.start()

    def start(self) -> None:
        for each in self._processes.values():
            each.printed()
        takeWaits(self._hoppers)
        self._cpu, self._since = self._lobby.cpuSeconds(), time.monotonic()

    def figures(self) -> list[Figure]:
        share = (self._lobby.cpuSeconds() - self._cpu) / (time.monotonic() - self._since)
        text = "".join(each.printed() for each in self._processes.values())
        ticks = map(float, re.findall(r"tick at (\d+\.\d{6})", text))
        delay = max(later - earlier for earlier, later in pairwise(ticks)) - 1 / Matches.tickRate
        figures = [
            Figure("longest delay of a tick", "ms", 1000 * delay),
            Figure("request to room at p50", "ms", percentile(takeWaits(self._hoppers), 0.5)),
            Figure("the lobby's process", CPU, 100 * share),
        ]
        if "zeus" in self._processes:
            found = re.findall(r"bot(\d+) from (?!login)\w+ to \w+: COMMITTED in (\d+) ms", text)
            times = [float(ms) for number, ms in found if int(number) < FIRST_LONER]
            figures += (
                Figure("transfer at p50", "ms", percentile(times, 0.5)),
                Figure("longest transfer", "ms", max(times)),
            )
        return figures


def queue(folder: Path, seconds: float) -> Iterator[Row]:
    for how, usual in WAITING.items():
        count = int(os.environ.get("BENCH_WAITING", usual))
        if count <= 0 or count % (10 * SEATS):
            raise SystemExit(f"BENCH_WAITING must be a positive multiple of {10 * SEATS}")
        if raiseFileLimit() < (files := 3 * count + 1000):  # A proxy has three sockets for each player.
            raise SystemExit(f"queue needs {files} open files; raise ulimit -Hn")
        with serving(folder, how) as venue, Crowd(venue.port, 0, 3) as crowd:
            yield from measure(how, venue, crowd, count, 2 * seconds)


def measure(how: str, venue: Venue, crowd: Crowd, count: int, seconds: float) -> Iterator[Row]:
    def play() -> list[Figure]:
        crowd.play(WARM_UP_SECONDS)
        watch.start()
        crowd.play(seconds)
        return watch.figures()

    def compare(state: str, figures: list[Figure], baseline: list[Figure], against: str) -> Iterator[Row]:
        for (what, unit, value), other in zip(figures, baseline, strict=True):
            yield Row(f"{count:,} {state}, {how}: {what}", unit, value, other.value, against)

    logIn(crowd, venue, range(SEATS), "timed")
    watch = Watch(venue, logIn(crowd, venue, range(SEATS, SEATS + HOPPERS), "brief"))
    empty, before = play(), venue.residentBytes()

    loners, logins = [], []
    for first in range(FIRST_LONER, FIRST_LONER + count, count // 10):
        cpu = venue.cpuSeconds()
        loners += logIn(crowd, venue, range(first, first + count // 10))
        logins.append(1000 * (venue.cpuSeconds() - cpu) / (count // 10))
    yield Row(
        f"CPU for each of the last {count // 10} logins, {how}", "ms", logins[-1], logins[0], "the first"
    )
    yield Row(
        f"  memory for a player in the menu, {how}", "KiB", (venue.residentBytes() - before) / count / 1024
    )
    idle = play()
    yield from compare("in the menu", idle, empty, "nobody")

    asking = count / ASKS_PER_TICK / Matches.tickRate
    opening = Opening(time.monotonic() + asking + seconds + 4 * WARM_UP_SECONDS)
    unasked = iter(loners)

    def ask(tick: int) -> None:
        for each in islice(unasked, ASKS_PER_TICK):
            each.ask("awaited", opening)

    crowd.churn = ask
    crowd.play(asking + 1)
    waiting = play()
    if time.monotonic() > opening.at:
        raise RuntimeError("the machine is too slow: matching began while waiting was being measured")
    yield from compare("waiting", waiting, idle, "in the menu")

    crowd.play(max(0.05, opening.at - time.monotonic()))
    watch.start()
    playUntil(crowd, lambda: all(each.waits for each in loners))
    yield Row(f"{count:,} matched at once, {how}: all have a room", "s", time.monotonic() - opening.at)
    yield from compare("matched at once", watch.figures(), idle, "in the menu")
