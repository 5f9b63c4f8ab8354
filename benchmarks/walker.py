"""An eX0 player on bare sockets, which predicts nothing and so costs little."""

import math
import os
import random
import socket
import struct
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from netgame.ex0.soldier import Action, Arsenal
from netgame.game.schema import schemaOf
from netgame.protocol import identity, v1, v3
from netgame.protocol.packet import Packet
from netgame.transport.channel import frame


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
        self.series, self.id, self.updates, self.updatedAt = 0, number % 256, 0, 0.0
        self._buffer = b""
        #: With a route, it walks round those points; without, at random.
        self.route: list[tuple[float, float]] = []
        self.at = (0.0, 0.0)
        if self.tcp:
            self.tcp.settimeout(10)
            self._join(game, number)

    def move(self, tick: int) -> None:
        if self.tcp and not self.series:
            return  # A move before the first spawn ends the Go server.
        if self.route:
            x, y = self.route[0]
            self.facing = math.atan2(x - self.at[0], y - self.at[1])
            if math.dist(self.at, (x, y)) < 30:
                self.route.append(self.route.pop(0))
        elif self.dice.random() < 0.05:
            self.facing = self.dice.uniform(0, math.tau)
        self.facing += 0.001
        move = struct.pack(">bBf", 0, 0, self.facing)
        if self.version == 3:
            self.udp.send(v3.Moves((tick - 1) % 65536, self.series, 25, move * 2).pack())
            if tick % 20 == self.id % 20:
                self.udp.send(v1.TimeRequest(0).pack())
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

    def locate(self, update: bytes) -> None:
        """Behind a proxy, a version-1 client has the first slot."""
        if self.version == 3 and update[4] & v3.OWN:
            self.at = struct.unpack_from(">ff", update, v3.SNAPSHOT_HEAD.size + v3.OWN_HEAD.size)
        elif self.version == 1 and update[2]:
            self.at = struct.unpack_from(">ff", update, 4)

    def read(self) -> list[bytes]:
        assert self.tcp
        data = self.tcp.recv(1 << 16)
        if not data:
            raise ConnectionError("the server dropped a player")
        self._buffer, packets, at = self._buffer + data, [], 0
        while len(self._buffer) >= (end := at + 3 + int.from_bytes(self._buffer[at : at + 2])):
            packets.append(packet := self._buffer[at + 2 : end])
            if packet[0] == v3.Spawn.TYPE or (self.version == 1 and packet[:2] == bytes([28, self.id])):
                self.series, self.arsenal = (self.series + 1) % 256, Arsenal()
            at = end
        self._buffer = self._buffer[at:]
        return packets

    def _join(self, game: Any, number: int) -> None:
        signature = os.urandom(8)
        self._send(v1.JoinServerRequest(self.version, v1.PASSPHRASE, signature))
        if self.version == 3:
            challenge = identity.Challenge.unpack(self._await(identity.Challenge))
            key = Ed25519PrivateKey.generate()
            self._send(identity.answer(challenge, schemaOf(game).build, key, identity.Secrets()))
        self.id = self._await(v1.JoinServerAccept)[1]
        self.udp.send(v1.Handshake(signature).pack())
        self._await(v1.UdpConnectionEstablished)
        self._send(v1.LocalPlayerInfo(f"bot{number}", 20, 20))
        self._await(v1.EnterGamePermission)
        self._send(v1.EnteredGameNotification())
        self._send(v1.JoinTeamRequest(number % 2))

    def _send(self, packet: Packet) -> None:
        assert self.tcp
        self.tcp.sendall(frame(packet.pack()))

    def _await(self, kind: type[Packet]) -> bytes:
        while True:
            for packet in self.read():
                if packet[0] == kind.TYPE:
                    return packet
