"""Fetching a level from the server, piece by piece."""

import math
import zlib
from collections import deque

from netgame.client.connection import OutgoingConnection
from netgame.client.levels import LevelCache
from netgame.game.level import LevelFile, checkLevelSize
from netgame.protocol import v3
from netgame.protocol.packet import LEVEL_PIECE_BYTES, piecesIn
from netgame.wire.record import Malformed

#: How many pieces may be on their way. It grows while each takes under QUEUE_SECONDS more than the quickest,
#: so a long line is kept full, and on a slow one little else has to wait behind the level.
LEAST_WINDOW, MOST_WINDOW, QUEUE_SECONDS = 2, 16, 0.25
#: The line is left to empty after this many: a server drops a client whose stream stays backed up for 2 MiB.
PIECES_IN_A_RUN = 32
STALL_SECONDS = 35


class LevelDownload:
    """Goes on from the pieces that an earlier visit or connection has brought. The replica owns it."""

    def __init__(self, connection: OutgoingConnection, levels: LevelCache) -> None:
        self._connection, self._levels, self._seconds = connection, levels, connection.reactor.seconds
        self._timer = connection.newTimer()
        self._window, self._quickest = LEAST_WINDOW, math.inf
        #: For each piece that is on its way, when it was asked for.
        self._askedAt: deque[float] = deque()

    def start(self, visit: v3.EnterWorld) -> None:
        self._visit, self._data = visit, self._levels.startOf(visit.digest)
        self._askedAt.clear()
        self._waitFor(STALL_SECONDS)
        self._ask(self._index + 1)

    def pieceReceived(self, piece: v3.LevelPiece) -> LevelFile | None:
        """Returns the level once it is whole."""
        if self._connection.hasLevel is not False:
            return None
        try:
            self._add(piece)
            if len(self._data) == piece.size:
                return self._finish()
        except (ValueError, zlib.error) as error:
            self._data.clear()
            raise Malformed(f"the level cannot be read: {error}") from None
        took = self._seconds() - self._askedAt.popleft()
        self._quickest = min(self._quickest, took)
        change = 1 if took < self._quickest + QUEUE_SECONDS else -1
        self._window = min(MOST_WINDOW, max(LEAST_WINDOW, self._window + change))
        self._waitFor(STALL_SECONDS)
        if len(self._askedAt) <= self._window // 2:  # A request for each would count as a flood.
            endOfRun = (self._index // PIECES_IN_A_RUN + 1) * PIECES_IN_A_RUN
            self._ask(min(self._index + self._window, endOfRun, piecesIn(piece.size)))
        return None

    @property
    def _index(self) -> int:
        return len(self._data) // LEVEL_PIECE_BYTES

    def _ask(self, end: int) -> None:
        if (first := self._index + len(self._askedAt)) < end:
            self._askedAt.extend([self._seconds()] * (end - first))
            self._connection.send(v3.LevelRequest(self._visit.visit, first, end))

    def _add(self, piece: v3.LevelPiece) -> None:
        checkLevelSize(self._connection.schema.game, piece.size)
        if piece.index != self._index:
            raise ValueError("a piece is out of order")
        inflater = zlib.decompressobj()
        data = inflater.decompress(piece.data, LEVEL_PIECE_BYTES + 1)
        if not inflater.eof or len(data) != min(LEVEL_PIECE_BYTES, piece.size - len(self._data)):
            raise ValueError("a piece has the wrong size")
        self._data += data

    def _finish(self) -> LevelFile:
        data = bytes(self._data)
        self._data.clear()
        self._timer.cancel()
        level = LevelFile.parse(self._connection.schema.game, self._visit.level, data)
        if level.digest != self._visit.digest:
            raise ValueError("it does not match its checksum")
        self._levels.keep(level)
        return level

    def _waitFor(self, seconds: int) -> None:
        """A second at a time, so that a long frame is not taken for a stall."""
        if self._connection.hasLevel is False and seconds:
            self._timer.start(1, self._waitFor, seconds - 1)
        elif self._connection.hasLevel is False:
            self._connection.close("the level has stopped coming")
