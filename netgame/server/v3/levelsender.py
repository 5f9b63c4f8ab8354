"""Sending a level to a client that lacks it."""

import zlib
from functools import lru_cache

from netgame.frontend.connection import Connection
from netgame.game.level import LevelFile
from netgame.protocol import v3
from netgame.protocol.packet import LEVEL_PIECE_BYTES, piecesIn

#: Higher ones take several times as long over a map of tiles, and a tick may be waiting.
COMPRESSION = 3
MAX_PACKED_LEVELS = 16


class LevelSender:
    """Sends each piece at most once, when it is this client's turn. A V3Replicator owns it."""

    def __init__(self, connection: Connection, level: LevelFile) -> None:
        self._channel, self._resume, self._level = connection.channel, connection.resume, level
        self._turns = connection.table.levelPieces
        self._visit = self._next = self._end = 0

    def requested(self, request: v3.LevelRequest) -> None:
        if request.visit == self._resume.visit:
            if self._next >= self._end:
                self._next = max(self._next, request.first)
            self._visit, self._end = request.visit, min(request.end, piecesIn(len(self._level.data)))
            self._turns.add(self._resume.host, self._sendNext)

    def _sendNext(self) -> None:
        if self._next < self._end and self._visit == self._resume.visit and self._channel.open:
            index, self._next = self._next, self._next + 1
            self._channel.sendReliable(_packed(self._level, index))
            if self._next < self._end:
                self._turns.add(self._resume.host, self._sendNext)


@lru_cache(MAX_PACKED_LEVELS)
def _packetsOf(digest: bytes) -> dict[int, bytes]:
    """By digest, since each room has a LevelFile of its own."""
    return {}


def _packed(level: LevelFile, index: int) -> bytes:
    packets, start = _packetsOf(level.digest), index * LEVEL_PIECE_BYTES
    if index not in packets:
        data = zlib.compress(level.data[start : start + LEVEL_PIECE_BYTES], COMPRESSION)
        packets[index] = v3.LevelPiece(len(level.data), index, data).pack()
    return packets[index]
