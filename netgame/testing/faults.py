"""Random faults in a simulated cluster, and their repair."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from twisted.internet.defer import CancelledError, Deferred

from netgame.cluster.link.operator import OperatorError
from netgame.testing.cluster import SimulatedCluster
from netgame.testing.network import Process
from netgame.util.reactor import Function
from netgame.util.timer import Timer

#: How long a fault lasts, with its weight. Between them they fall on both sides of every deadline.
DURATIONS = {0.02: 20, 0.3: 20, 1.5: 20, 3.0: 12, 6.0: 12, 11.0: 5, 13.0: 5, 17.0: 3, 32.0: 2, 80.0: 0.5}
SLOW_WRITE_SECONDS = (0.05, 0.5, 3.0)


class Faults:
    """From `start` to `stop`, injects a fault every `meanSeconds` on average. They overlap. A test owns it.

    `victims` are the processes that may be killed, stopped and paused; by default, all.
    """

    def __init__(
        self, cluster: SimulatedCluster, meanSeconds: float = 2.0, victims: Sequence[str] = ()
    ) -> None:
        #: What to choose from, by name, with its weight. Add your own.
        self.kinds: dict[str, tuple[Callable[[], object], float]] = {
            "kill": (partial(self._failProcess, cluster.kill, cluster.start), 4),
            "stop": (partial(self._failProcess, cluster.terminate, self._restart), 1),
            "pause": (partial(self._failProcess, cluster.pause, cluster.resume), 4),
            "cut": (lambda: self.cut(*self._pair()), 4),
            "reset": (lambda: cluster.reset(*self._pair()), 4),
            "failed write": (lambda: cluster.disk.failNextWrite(landed=self._random.random() < 0.5), 1),
            "broken store": (partial(self._setDisk, "broken", (True,)), 0.5),
            "slow store": (partial(self._setDisk, "writeSeconds", SLOW_WRITE_SECONDS), 0.5),
            "drain": (self._drain, 0.5),
        }
        self.counts: Counter[str] = Counter()
        self._cluster = cluster
        self._random = cluster.network.random
        self._meanSeconds = meanSeconds
        self._victims = victims or list(cluster.processes)
        self._operator = cluster.operator
        self._process = cluster.network.process("faults")
        self._next = Timer(self._process)
        self._repairs: dict[str, tuple[Timer, Callable[[], object]]] = {}

    def start(self) -> None:
        self._next.start(self._random.expovariate(1 / self._meanSeconds), self._injectOne)

    def stop(self) -> None:
        """Inject no more, and repair everything."""
        self._next.cancel()
        self._cluster.disk.nextWriteFault = None
        for victim in list(self._repairs):
            self._repair(victim)

    def cut(self, one: str, other: str) -> bool:
        """Let nothing pass between two processes for a while. False if they are cut apart already."""
        return self._inject(f"{one} {other}", self._cluster.cut, self._cluster.heal, one, other)

    def kill(self, name: str) -> bool:
        """Kill a process, and start it again after a while. False if it has a fault already."""
        return self._inject(name, self._cluster.kill, self._cluster.start, name)

    def pause(self, process: Process) -> bool:
        """Pause any process for a while, such as a client's. False if it has a fault already."""
        return self._inject(process.name, process.pause, process.resume)

    def _injectOne(self) -> None:
        self.start()
        [kind] = self._random.choices(list(self.kinds), [weight for _, weight in self.kinds.values()])
        if self.kinds[kind][0]() is not False:
            self.counts[kind] += 1

    def _inject(self, victim: str, fail: Function, repair: Function, *names: str) -> bool:
        """`fail` and `repair` are called with `names`. Returns False if the victim already has a fault."""
        if victim in self._repairs:
            return False
        [seconds] = self._random.choices(list(DURATIONS), list(DURATIONS.values()))
        timer = Timer(self._process)
        timer.start(seconds, self._repair, victim)
        self._repairs[victim] = timer, partial(repair, *names)
        fail(*names)
        return True

    def _repair(self, victim: str) -> None:
        timer, repair = self._repairs.pop(victim)
        timer.cancel()
        repair()

    def _failProcess(self, fail: Callable[[str], object], repair: Callable[[str], object]) -> bool:
        name = self._random.choice(self._victims)
        return self._inject(name, fail, repair, name)

    def _restart(self, name: str) -> None:
        self._cluster.kill(name)
        self._cluster.start(name)

    def _pair(self) -> tuple[str, str]:
        """Two processes that talk to each other."""
        shards, proxies = list(self._cluster.config.shards), list(self._cluster.config.proxies)
        if (chance := self._random.random()) < 0.3:
            return self._random.choice(proxies), self._random.choice(shards)
        if chance < 0.5 and self._cluster.game.viewRadius and len(shards) > 1:
            one, other = sorted(self._random.sample(shards, 2))
            return one, other
        return "zeus", self._random.choice(shards + proxies)

    def _setDisk(self, setting: str, values: tuple[object, ...]) -> bool:
        disk = self._cluster.disk
        change = partial(setattr, disk, setting)
        faulty, usual = self._random.choice(values), getattr(disk, setting)
        return self._inject(f"disk {setting}", partial(change, faulty), partial(change, usual))

    def _drain(self) -> bool:
        shard = self._random.choice(list(self._cluster.config.shards))
        roomSeconds = self._random.choice((0, 600)) if self._cluster.game.rooms else 0

        async def drain() -> None:
            with suppress(OperatorError, CancelledError):
                await self._operator.drain(shard, timeout=0, roomSeconds=roomSeconds)

        async def undrain() -> None:
            while True:
                with suppress(OperatorError):
                    return await self._operator.undrain(shard)

        def repair() -> None:
            draining.pop().cancel()  # Or it would ask again, to close the shard's rooms.
            Deferred.fromCoroutine(undrain())

        draining: list[Deferred[None]] = []
        return self._inject(
            f"drain {shard}", lambda: draining.append(Deferred.fromCoroutine(drain())), repair
        )
