"""Processes on a seeded fake clock and network. One seed gives one run."""

from __future__ import annotations

import heapq
import random
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import cast

from twisted.internet.address import IPv4Address
from twisted.internet.base import DelayedCall
from twisted.internet.interfaces import IReactorTime
from twisted.internet.protocol import ClientFactory, DatagramProtocol, Factory
from twisted.logger import Logger
from twisted.python.failure import Failure
from twisted.python.threadpool import ThreadPool
from zope.interface import implementer

from netgame.testing.sockets import Connector, DatagramPort, SimulatedPort, StreamEnd, StreamPort
from netgame.util.reactor import Function

log = Logger()


@dataclass
class Conditions:
    """A process's line to the network, in each direction. Times are seconds."""

    latency: float = 0.0001
    jitter: float = 0.0
    loss: float = 0.0
    udp: bool = True


class Network:
    """The clock and the network that simulated processes share. A test owns it."""

    def __init__(self, seed: int = 0) -> None:
        self.random = random.Random(seed)
        self.now = 1000.0
        self.ports: dict[tuple[str, str, int], SimulatedPort] = {}
        self.streams: dict[StreamEnd, None] = {}
        self.portNumbers = count(40000)
        #: Called with (sender, receiver, "tcp" or "udp", bytes) just before each delivery.
        self.taps: list[Callable[[Process, Process, str, bytes], None]] = []
        #: The same for each packet of a game's connection, once decrypted, with "reliable" or "lossy".
        self.packetTaps: list[Callable[[Process, Process, str, bytes], None]] = []
        #: Called with (a TCP connection's end, whether it is writing, bytes) as that end writes or reads.
        self.streamTaps: list[Callable[[StreamEnd, bool, bytes], None]] = []
        #: Called after every event.
        self.checks: list[Callable[[], None]] = []
        self._named: dict[str, Process] = {}
        self._cuts: set[frozenset[object]] = set()
        self._events: list[tuple[float, int, Process, Callable[[], object]]] = []
        self._order = count()

    def process(
        self,
        name: str,
        ip: str = "127.0.0.1",
        conditions: Conditions | None = None,
        after: Process | None = None,
    ) -> Process:
        """A new process, to pass wherever a reactor is wanted. One that restarts `after` has its cuts."""
        process = self._named[name] = Process(self, name, ip, conditions or Conditions())
        if after:
            process.host = after.host
        return process

    def advance(self, seconds: float) -> None:
        self._run(self.now + seconds, lambda: False)

    def runUntil(self, condition: Callable[[], object], timeout: float = 30.0) -> None:
        """Advance until `condition()` is true. Raises TimeoutError after `timeout` simulated seconds."""
        if not condition() and not self._run(self.now + timeout, condition):
            raise TimeoutError(f"still not true after {timeout} simulated seconds")

    def cut(self, one: Process | str, other: Process | str) -> None:
        """Let nothing pass between two processes. TCP data waits; datagrams are lost."""
        self._cuts.add(self._hosts(one, other))

    def heal(self, *pair: Process | str) -> None:
        """Undo the cut between two processes, or every cut."""
        self._cuts -= {self._hosts(*pair)} if pair else self._cuts
        for end in list(self.streams):
            end.pumpSoon()

    def reset(self, one: Process | str, other: Process | str) -> None:
        """Break the TCP connections between two processes, losing what is in flight."""
        pair = self._pair(one, other)
        for end in list(self.streams):
            if {end.process, end.peer.process} == pair:
                end.breakOff()

    def isCut(self, one: Process, other: Process) -> bool:
        return bool(self._cuts) and frozenset((one.host, other.host)) in self._cuts

    def delay(self, one: Process, other: Process) -> float:
        a, b = one.conditions, other.conditions
        jitter = a.jitter + b.jitter
        return max(0.0, a.latency + b.latency + (jitter and self.random.uniform(-jitter, jitter)))

    def loses(self, one: Process, other: Process) -> bool:
        loss = one.conditions.loss + other.conditions.loss
        return loss > 0 and self.random.random() < loss

    def schedule(self, time: float, process: Process, event: Callable[[], object]) -> None:
        heapq.heappush(self._events, (time, next(self._order), process, event))

    def _hosts(self, *pair: Process | str) -> frozenset[object]:
        return frozenset(each.host for each in self._pair(*pair))

    def _pair(self, one: Process | str, other: Process | str) -> frozenset[Process]:
        """A name stands for the newest process that has it."""
        for each in (one, other):
            if not isinstance(each, Process) and each not in self._named:
                raise LookupError(f"no process is named {each!r} (there are: {', '.join(self._named)})")
        return frozenset(self._named[each] if isinstance(each, str) else each for each in (one, other))

    def _run(self, end: float, condition: Callable[[], object]) -> bool:
        events = self._events
        while events and events[0][0] <= end:
            time, _, process, event = heapq.heappop(events)
            self.now = max(self.now, time)
            if self._dispatch(process, event) and condition():
                if process.isClient:
                    self._runOtherClients(process)
                return True
        self.now = end
        return False

    def _runOtherClients(self, client: Process) -> None:
        """So that a test which has waited for one client's news finds that the others have it too."""
        later = []
        while self._events and self._events[0][0] <= self.now:
            _, _, process, event = entry = heapq.heappop(self._events)
            if process.isClient and process is not client:
                self._dispatch(process, event)
            else:
                later.append(entry)
        for entry in later:
            heapq.heappush(self._events, entry)

    def _dispatch(self, process: Process, event: Callable[[], object]) -> bool:
        """Returns whether the event has run."""
        if process.alive and process.paused:
            process.postpone(event)
        if process.paused or not process.alive:
            return False
        try:
            event()
        except Exception:
            log.failure("Unhandled error in {name}", name=process.name)
        for check in self.checks:
            check()
        return True


@implementer(IReactorTime)
class Process:
    """One program on a Network: a reactor with timers, TCP and UDP, which can be killed or paused."""

    def __init__(self, network: Network, name: str, ip: str, conditions: Conditions) -> None:
        self.network = network
        self.name = name
        self.ip = ip
        self.conditions = conditions
        #: What a cut applies to. A restarted process has the same.
        self.host = object()
        self.alive = True
        self.paused = self.isClient = False
        self._postponed: list[Callable[[], object]] = []
        self._clockRate = 1.0
        self._clockOffset = 0.0
        self._calls: dict[DelayedCall, None] = {}

    def __repr__(self) -> str:
        return f"<Process {self.name}>"

    def kill(self) -> None:
        """End at once, as by SIGKILL: no more of its code runs, and its peers see their connections close."""
        self.alive = False
        for port in [port for port in self.network.ports.values() if port.process is self]:
            del self.network.ports[port.key]
        for end in [end for end in self.network.streams if end.process is self]:
            end.vanish()

    def pause(self) -> None:
        """Stop running, as by SIGSTOP."""
        self.paused = True

    def postpone(self, event: Callable[[], object]) -> None:
        """Keep an event that fell due during a pause."""
        self._postponed.append(event)

    def resume(self) -> None:
        self.paused = False
        for event in self._postponed:
            self.network.schedule(self.network.now, self, event)
        self._postponed.clear()

    @property
    def clockRate(self) -> float:
        """How fast this process's clock runs against the network's, from when it is set."""
        return self._clockRate

    @clockRate.setter
    def clockRate(self, rate: float) -> None:
        if not rate > 0:
            raise ValueError("clockRate must be above 0; to stop a process, pause it")
        self._clockOffset, self._clockRate = self.seconds() - self.network.now * rate, rate
        for call in self._calls:
            self._arm(call)

    def seconds(self) -> float:
        return self.network.now * self._clockRate + self._clockOffset

    def callLater(self, delay: float, callable: Function, *args: object, **kw: object) -> DelayedCall:
        call = DelayedCall(self.seconds() + delay, callable, args, kw, self._forget, self._arm, self.seconds)
        self._calls[call] = None
        self._arm(call)
        return call

    def getDelayedCalls(self) -> list[DelayedCall]:
        return list(self._calls)

    def callFromThread(self, callable: Function, *args: object, **kw: object) -> None:
        self.callLater(0, callable, *args, **kw)

    def getThreadPool(self) -> ThreadPool:
        return cast(ThreadPool, self)

    def callInThreadWithCallback(
        self, done: Callable[[bool, object], object], function: Callable[[], object]
    ) -> None:
        """A thread's work is one event, and takes no simulated time, so a run stays repeatable."""

        def run() -> None:
            try:
                result = function()
            except Exception:
                done(False, Failure())
            else:
                done(True, result)

        self.callLater(0, run)

    def listenTCP(self, port: int, factory: Factory, backlog: int = 50, interface: str = "") -> StreamPort:
        return StreamPort(self, port, factory)

    def listenUDP(
        self, port: int, protocol: DatagramProtocol, interface: str = "", maxPacketSize: int = 8192
    ) -> DatagramPort:
        return DatagramPort(self, port, protocol, maxPacketSize)

    def connectTCP(
        self, host: str, port: int, factory: ClientFactory, timeout: float = 30, bindAddress: object = None
    ) -> Connector:
        return Connector(self, IPv4Address("TCP", host, port), factory, timeout)

    def _forget(self, call: DelayedCall) -> None:
        del self._calls[call]

    def _due(self, call: DelayedCall) -> float:
        """On the network's clock."""
        return (call.getTime() - self._clockOffset) / self._clockRate

    def _arm(self, call: DelayedCall) -> None:
        self.network.schedule(self._due(call), self, lambda: self._fire(call))

    def _fire(self, call: DelayedCall) -> None:
        if not call.active():
            return
        if self._due(call) > self.network.now:
            self._arm(call)
            return
        self._forget(call)
        call.called = 1
        call.func(*call.args, **call.kw)
