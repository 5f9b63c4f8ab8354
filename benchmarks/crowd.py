"""Many eX0 players on bare sockets, cheap enough to leave the server a core of its own."""

import math
import os
import random
import select
import socket
import struct
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from benchmarks.processes import Measured
from netgame.ex0 import Ex0
from netgame.ex0.weapons import Action, Arsenal
from netgame.game import identity
from netgame.game.schema import schemaOf
from netgame.transport.channel import frame
from netgame.wire import extended, original
from netgame.wire.packet import Packet

WARM_UP_SECONDS = 2.0
UPDATES = (original.ServerUpdate.TYPE, extended.Snapshot.TYPE)


@dataclass
class Result:
    cpu: float = 0.0  # As a share of a core.
    received: Counter[int] = field(default_factory=Counter)  # Datagrams by type.
    bytesPerSecond: float = 0.0  # For each player, TCP and UDP.
    updateBytes: int = 0
    shots: int = 0
    gaps: list[float] = field(default_factory=list)
    slowestRate: float = 0.0


class Walker:
    """With no `game` it does not join, and only sends a baseline the same datagrams."""

    def __init__(self, port: int, version: int, game: Any, number: int) -> None:
        self.version = version
        self.dice = random.Random(number)
        self.facing = self.dice.uniform(0, math.tau)
        self.udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.udp.connect(("127.0.0.1", port))
        self.tcp = socket.create_connection(("127.0.0.1", port)) if game else None
        self.arsenal = Arsenal()
        self.series, self.id, self.updates, self.updatedAt = 0, number, 0, 0.0
        self._buffer = b""
        if self.tcp:
            self.tcp.settimeout(10)
            self._join(game, number)

    def move(self, tick: int) -> None:
        if self.dice.random() < 0.05:
            self.facing = self.dice.uniform(0, math.tau)
        self.facing += 0.001
        move = struct.pack(">bBf", 0, 0, self.facing)
        if self.version == 2:
            self.udp.send(extended.Moves((tick - 1) % 65536, self.series, 25, move * 2).pack())
            if tick % 20 == self.id % 20:
                self.udp.send(original.TimeRequest(0).pack())
        else:
            self.udp.send(bytes([1, tick % 256, self.series, 1]) + move * 2)

    def shoot(self, now: float) -> bool:
        if self.arsenal.apply(Action.FIRE, now):
            self.udp.send(struct.pack(">BBdf", 3, Action.FIRE, now, self.facing))
        elif self.arsenal.apply(Action.RELOAD, now):
            self.udp.send(struct.pack(">BBd", 3, Action.RELOAD, now))
        else:
            return False
        return True

    def read(self) -> list[bytes]:
        assert self.tcp
        data = self.tcp.recv(1 << 16)
        if not data:
            raise ConnectionError("the server dropped a player")
        self._buffer, packets, at = self._buffer + data, [], 0
        while len(self._buffer) >= (end := at + 3 + int.from_bytes(self._buffer[at : at + 2])):
            packets.append(packet := self._buffer[at + 2 : end])
            if packet[0] == extended.Spawn.TYPE or (self.version == 1 and packet[:2] == bytes([28, self.id])):
                self.series, self.arsenal = (self.series + 1) % 256, Arsenal()
            at = end
        self._buffer = self._buffer[at:]
        return packets

    def _join(self, game: Any, number: int) -> None:
        signature = os.urandom(8)
        self._send(original.JoinServerRequest(self.version, original.PASSPHRASE, signature))
        if self.version == 2:
            challenge = extended.Challenge.unpack(self._await(extended.Challenge))
            key = Ed25519PrivateKey.generate()
            self._send(identity.answer(challenge, schemaOf(game).fingerprint, key, identity.Secrets()))
        self.id = self._await(original.JoinServerAccept)[1]
        self.udp.send(original.Handshake(signature).pack())
        self._await(original.UdpConnectionEstablished)
        self._send(original.LocalPlayerInfo(f"bot{number}", 20, 20))
        self._await(original.EnterGamePermission)
        self._send(original.EnteredGameNotification())
        self._send(original.JoinTeamRequest(number % 2))

    def _send(self, packet: Packet) -> None:
        assert self.tcp
        self.tcp.sendall(frame(packet.pack()))

    def _await(self, kind: type[Packet]) -> bytes:
        while True:
            for packet in self.read():
                if packet[0] == kind.TYPE:
                    return packet


class Crowd:
    """Everyone moves at the start of each of the server's ticks, as eX0's clients do."""

    def __init__(self, port: int, count: int, version: int, game: Any = Ex0, fires: bool = False) -> None:
        self._fires = fires
        self._offset = 0.0
        self._walkers = [Walker(port, version, game, number) for number in range(count)]
        if game:
            self._syncClock(self._walkers[-1].udp)
        self._poll = select.epoll()
        self._owners: dict[int, tuple[Walker, socket.socket]] = {}
        for walker in self._walkers:
            for each in filter(None, (walker.udp, walker.tcp)):
                each.setblocking(False)
                self._poll.register(each, select.EPOLLIN)
                self._owners[each.fileno()] = walker, each

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._poll.close()
        for _, each in self._owners.values():
            each.close()

    def measure(self, process: Measured, seconds: float) -> Result:
        self._play(WARM_UP_SECONDS)
        cpu, started = process.cpuSeconds(), time.monotonic()
        result = self._play(seconds)
        result.cpu = (process.cpuSeconds() - cpu) / (time.monotonic() - started)
        return result

    def _syncClock(self, udp: socket.socket) -> None:
        udp.settimeout(10)
        samples = []
        for number in range(5):
            sent = time.monotonic()
            udp.send(original.TimeRequest(number).pack())
            while (answer := udp.recv(2048))[0] != original.TimeResponse.TYPE:
                pass
            samples.append(
                (time.monotonic() - sent, original.TimeResponse.unpack(answer).time - time.monotonic())
            )
        self._offset = min(samples)[1]

    def _play(self, seconds: float) -> Result:
        result, first = Result(), int((time.monotonic() + self._offset) * 20) + 1
        for walker in self._walkers:
            walker.updates = 0
        for tick in range(first, first + int(seconds * 20)):
            while (wait := tick / 20 - self._offset - time.monotonic()) > 0:
                for descriptor, _ in self._poll.poll(wait):
                    self._receive(*self._owners[descriptor], result)
            for walker in self._walkers:
                walker.move(tick)
                result.shots += self._fires and walker.shoot(tick / 20)
        result.bytesPerSecond /= seconds * len(self._walkers)
        result.slowestRate = min(walker.updates for walker in self._walkers) / seconds
        return result

    def _receive(self, walker: Walker, source: socket.socket, result: Result) -> None:
        if source is walker.tcp:
            result.bytesPerSecond += sum(2 + len(packet) for packet in walker.read())
            return
        with suppress(BlockingIOError):
            while True:
                data = source.recv(2048)
                result.received[data[0]] += 1
                result.bytesPerSecond += len(data)
                if data[0] == original.Ping.TYPE:
                    source.send(b"\x0b" + data[1:5])
                elif data[0] in UPDATES and (walker.version < 2 or data[5] == 0):
                    now, result.updateBytes = time.monotonic(), len(data)
                    if walker.updates:
                        result.gaps.append(now - walker.updatedAt)
                    walker.updates, walker.updatedAt = walker.updates + 1, now
