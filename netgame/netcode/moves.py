"""The server's queue of one player's moves, paced by the server's clock."""

from math import ceil
from typing import Generic

from netgame.wire.codec import Codec, R

#: A player further behind than this, with no move waiting, loses those ticks.
MAX_LAG_SECONDS = 1.0
#: A freeze of the server's own making may leave a player this far behind.
MAX_FREEZE_SECONDS = 3.0
MAX_LEAD_SECONDS = 1.0
#: A backlog is worked off at this pace, so saved-up moves are no teleport.
MAX_MOVES_PER_TICK = 4


class MoveQueue(Generic[R]):
    """Move n turns state n into state n + 1, and `tick` is the next wanted. A player's simulation owns it."""

    def __init__(self, codec: Codec[R], tickRate: int) -> None:
        assert codec.size is not None
        self._read = codec.read
        self.size = codec.size
        self._maxLag = ceil(MAX_LAG_SECONDS * tickRate)
        self._maxFreeze = ceil(MAX_FREEZE_SECONDS * tickRate)
        self._maxLead = ceil(MAX_LEAD_SECONDS * tickRate)
        self._waiting: dict[int, R] = {}
        #: `end` is the number after that of the newest move that has come.
        self.tick = self.end = self._waitUntil = 0
        #: Where moves are guessed: the last command, and whether it was a guess; and how many of the moves
        #: before `tick` are still wanted, for presses that have yet to count.
        self.last, self.isGuess, self.overdue = codec.zero(), False, 0

    def restart(self, tick: int) -> None:
        self._waiting.clear()
        self.tick = self.end = tick
        self.isGuess, self.overdue = False, 0

    def resume(self, tick: int, now: int) -> None:
        """Carry on from `tick` after a freeze, and wait for the moves that were made meanwhile."""
        self.restart(max(tick, now - self._maxFreeze))
        self._waitUntil = now + self._maxLag

    def offer(self, first: int, count: int, data: bytes, offset: int, now: int) -> None:
        """Take in `count` moves, numbered from `first`. Only those not seen before are decoded."""
        if first > self.end:
            if first > now + self._maxLead:
                return
            self.end = first
        number, end = self.end, first + count
        offset += (number - first) * self.size
        while number < end and number < now + self._maxLead:
            self._waiting[number], offset = self._read(data, offset)
            self.end = number = number + 1

    def take(self, now: int) -> R | None:
        """The next move that the clock allows at tick `now`."""
        if self.tick >= now:
            return None
        move = self._waiting.pop(self.tick, None)
        if move is not None:
            self.tick += 1
        elif self._waiting:
            # The client repeats all it still has, so the moves in a gap will never come.
            self.tick = min(now, next(iter(self._waiting)))
            return self.take(now)
        elif now - self.tick > self._maxLag and now > self._waitUntil:
            self.tick = now - self._maxLag
            self.end = max(self.end, self.tick)
        return move
