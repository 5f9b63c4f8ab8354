"""A version-1 client that fails on anything which would crash, freeze or mislead an original.

It reads the bytes by itself, so that a fault in our codecs cannot hide.
"""

import math
import struct
from dataclasses import dataclass
from itertools import count

from twisted.internet.protocol import ClientFactory, DatagramProtocol, Protocol
from twisted.internet.task import LoopingCall

from netgame.ex0 import Ex0, Move, Pose
from netgame.ex0.movement import advance
from netgame.game.level import LevelFile
from netgame.testing import Conditions

MAX_PACKET = 1448
_signatures = count(1)


def ahead(a, b):
    return (a - b + 128) % 256 - 128


@dataclass
class Known:
    name: bytes
    team: int = 2
    health: float = 100.0
    state: tuple | None = None
    seenAt: float = -math.inf
    firedAt: float = -math.inf


class RawClient(Protocol):
    """Sockets and framing, and no behaviour."""

    def __init__(self, simulation, name="raw", ip="127.0.0.1", **conditions):
        self.simulation, self.name = simulation, name
        self.process = simulation.network.process(name, ip, Conditions(**conditions))
        self.server = tuple(simulation.address)
        self.signature = struct.pack(">Q", next(_signatures))
        self.frames, self.datagrams, self.buffer, self.closed = [], [], b"", False
        listener = DatagramProtocol()
        listener.datagramReceived = lambda data, address: self.datagramReceived(data)
        self.udp = self.process.listenUDP(0, listener)
        self.process.connectTCP(*self.server, ClientFactory.forProtocol(lambda: self))
        simulation.runUntil(lambda: self.transport)

    def sendFrame(self, kind, payload=b""):
        self.transport.write(struct.pack(">HB", len(payload), kind) + payload)

    def sendDatagram(self, data):
        self.udp.write(data, self.server)

    def request(self, version=1):
        self.sendFrame(1, struct.pack(">H", version) + b"somerandompass01" + self.signature)

    def introduce(self, name=None):
        name = self.name.encode() if name is None else name
        self.sendFrame(30, bytes([len(name)]) + name + b"\x14\x14")

    def climb(self, steps):
        """Take the first `steps` of the four that a join needs."""
        ladder = (self.request, lambda: self.sendDatagram(b"\x64" + self.signature), self.introduce)
        for step in (*ladder, lambda: self.sendFrame(7))[:steps]:
            step()
            self.simulation.advance(0.03)
        return self

    @property
    def kinds(self):
        return [kind for kind, _ in self.frames]

    def dataReceived(self, data):
        self.buffer += data
        while len(self.buffer) >= 3 and len(self.buffer) >= 3 + (size := int.from_bytes(self.buffer[:2])):
            kind, payload, self.buffer = self.buffer[2], self.buffer[3 : 3 + size], self.buffer[3 + size :]
            self.frameReceived(kind, payload)

    def frameReceived(self, kind, payload):
        self.frames.append((kind, payload))

    def datagramReceived(self, data):
        self.datagrams.append(data)

    def connectionLost(self, reason):
        self.closed = True


class StrictClient(RawClient):
    """With `go` it always sends series 1. A broken rule is logged, and so fails the test."""

    def __init__(self, simulation, name="original", go=False, **options):
        self.go = go
        self.move = Move()
        self.sending = True
        self.known, self.chat, self.unacknowledged, self.actions = {}, [], [], []
        self.expected = [2, 5, 20, 21, 6]
        self.inGame, self.offset, self.fastest, self.answers = False, 0.0, math.inf, 0
        self.spawns = self.corrections = self.updateNumber = 0
        self.pose = self.confirmed = None
        self.asked = {}
        super().__init__(simulation, name, **options)
        self.request()
        self.timer = LoopingCall(self.tick)
        self.timer.clock = self.process
        self.timer.start(0.05)

    def play(self, team=0):
        self.simulation.runUntil(lambda: self.inGame)
        self.sendFrame(27, bytes([team]))
        self.simulation.runUntil(lambda: self.spawns)
        return self

    def leave(self):
        self.process.kill()

    @property
    def time(self):
        return self.process.seconds() + self.offset

    @property
    def me(self):
        return self.known[self.id]

    @property
    def names(self):
        return sorted(each.name.decode() for each in self.known.values())

    def fire(self, facing, time=None):
        self.sendDatagram(struct.pack(">BBdf", 3, 1, self.time if time is None else time, facing))

    def tick(self):
        if self.expected[:1] == [5]:
            self.sendDatagram(b"\x64" + self.signature)
        elif len(self.expected) < 4 and not self.inGame:
            self.sendDatagram(bytes([105, int(self.process.seconds() * 20) % 256]))
            self.asked[int(self.process.seconds() * 20) % 256] = self.process.seconds()
            if not self.expected and self.answers >= 5:
                self.inGame = True
                self.sendFrame(7)
        elif self.inGame and self.sending and self.me.team != 2 and self.me.health > 0:
            while ahead(self.confirmed + len(self.unacknowledged), int(self.time * 20) + 1) < 0:
                self.pose = advance(self.pose, self.move, self.level)
                self.unacknowledged.append([self.move, self.pose])
            assert len(self.unacknowledged) <= 240, "12 s without an acknowledgement"
            if self.unacknowledged:
                newest = (self.confirmed + len(self.unacknowledged) - 1) % 256
                head = bytes([1, newest, 1 if self.go else self.spawns % 256, len(self.unacknowledged) - 1])
                moves = [
                    struct.pack(">bBf", m.direction, 255 * m.stealth, m.facing)
                    for m, _ in self.unacknowledged
                ]
                self.sendDatagram(head + b"".join(moves))

    def frameReceived(self, kind, payload):
        super().frameReceived(kind, payload)
        assert 3 + len(payload) <= MAX_PACKET
        if self.expected:
            assert kind == self.expected.pop(0), f"{kind} while joining"
        else:
            assert kind in (11, 25, 26, 28, 40), f"{kind} after joining"
        if kind == 2:
            self.id, self.slots = payload[0], payload[1] + 1
        elif kind == 5:
            self.introduce()
        elif kind == 20:
            self.level = LevelFile.load(Ex0, payload.decode()).level
        elif kind == 21:
            self.readRoster(payload)
        elif kind == 25:
            assert payload[0] not in self.known and payload[0] < self.slots
            assert 1 <= payload[1] == len(payload) - 2 <= 32
            self.known[payload[0]] = Known(payload[2:])
        elif kind != 6:
            assert payload[0] in self.known, f"{kind} about an unknown player"
            self.readAbout(kind, payload[0], self.known[payload[0]], payload[1:])

    def readRoster(self, data):
        for id in range(self.slots):
            size, data = data[0], data[1:]
            if size:
                self.known[id] = known = Known(data[:size], data[size])
                data = data[size + 1 :]
                if known.team != 2:
                    known.state, data = self.readState(data[:13]), data[13:]
        assert not data and self.id in self.known

    def readAbout(self, kind, id, known, data):
        if kind == 11:
            assert data
            self.chat.append((known.name.decode(), data.decode()))
        elif kind == 26:
            assert id != self.id and not data
            assert self.process.seconds() - known.firedAt > 3, "left with a grenade in the air"
            del self.known[id]
        elif kind == 40:
            known.health = max(0.0, known.health + struct.unpack(">f", data)[0]) if known.health > 0 else 0.0
        else:
            assert (data[0], len(data)) in ((0, 14), (1, 14), (2, 1))
            known.team, known.health = data[0], 100.0
            known.state = self.readState(data[1:]) if known.team != 2 else None
            if id == self.id and known.state:
                self.spawns += 1
                self.confirmed, self.pose, self.unacknowledged = known.state[0], Pose(*known.state[1:]), []

    def readState(self, data):
        state = struct.unpack(">Bfff", data)
        assert all(math.isfinite(v) and (v == 0 or abs(v) > 1e-37) for v in state) and abs(state[3]) < 1e4
        return state

    def datagramReceived(self, data):
        assert 0 < len(data) <= MAX_PACKET and data[0] in (2, 4, 10, 12, 106)
        now = self.process.seconds()
        if data[0] == 106:
            number, time = struct.unpack(">xBd", data)
            assert 0 <= time < 1e4, "the Go client counts up to the clock"
            self.answers += 1
            if not self.inGame and now - self.asked[number] < self.fastest:
                self.fastest = now - self.asked[number]
                self.offset = time + self.fastest / 2 - now
        elif data[0] == 10:
            assert len(data) == 5 + 2 * self.slots
            self.sendDatagram(b"\x0b" + data[1:5])
        elif data[0] == 12:
            assert len(data) == 13
        elif data[0] == 4:
            self.readAction(data)
        elif ahead(data[1], self.updateNumber) > 0:
            self.updateNumber = data[1]
            self.readUpdate(data[2:])

    def readAction(self, data):
        id, action, time = struct.unpack_from(">xBBd", data)
        assert id in self.known and id != self.id, "a weapon action of an unknown player, or its own"
        assert (action, len(data)) in ((1, 15), (2, 11), (3, 12)) and (action != 3 or data[11] < 2)
        assert abs(time - self.time) < 2
        self.actions.append((self.known[id].name.decode(), action, time))
        if action == 1:
            assert math.isfinite(struct.unpack_from(">f", data, 11)[0])
            self.known[id].firedAt = self.process.seconds()

    def readUpdate(self, data):
        for id in range(self.slots):
            active, data = data[0], data[1:]
            if active:
                assert active == 1 and id in self.known and self.known[id].team != 2, f"slot {id} is misread"
                self.known[id].state, data = self.readState(data[:13]), data[13:]
                self.known[id].seenAt = self.process.seconds()
                if id == self.id:
                    self.reconcile(*self.known[id].state)
        assert not data

    def reconcile(self, number, x, y, facing):
        done = ahead(number, self.confirmed)
        if done <= 0:
            return
        self.confirmed = number
        if done > len(self.unacknowledged):
            self.pose, self.unacknowledged = Pose(x, y, facing, self.pose.vx, self.pose.vy), []
            return
        predicted, self.unacknowledged = self.unacknowledged[done - 1][1], self.unacknowledged[done:]
        self.corrections += math.dist((x, y), (predicted.x, predicted.y)) ** 2 > 0.001
        self.pose = Pose(x, y, facing, predicted.vx, predicted.vy)
        for entry in self.unacknowledged:
            entry[1] = self.pose = advance(self.pose, entry[0], self.level)
