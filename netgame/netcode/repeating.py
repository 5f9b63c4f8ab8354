"""Guessing a move that has not come, and counting its presses once when it has."""

from collections.abc import Callable, Sequence
from typing import Generic

from msgspec.structs import asdict, replace

from netgame.netcode.moves import MoveQueue
from netgame.wire.codec import Codec, R
from netgame.wire.record import fieldsOf

#: After this long with no move, a player is taken to have stopped steering.
REPEAT_SECONDS = 0.5


class Repeater(Generic[R]):
    """A game's `repeat`, as both ends use it. Whoever steps the players owns it."""

    def __init__(self, codec: Codec[R], repeat: Callable[[R], R]) -> None:
        self._codec, self._repeat = codec, repeat
        self.idle = codec.zero()
        self._numbers = [each.name for each in fieldsOf(codec.cls) if each.kind in (int, float)]

    def guess(self, command: R) -> R:
        return self._codec.quantize(self._repeat(self._codec.clone(command)))

    def atRest(self, command: R) -> R:
        """The guess with idle numbers. A button that `repeat` keeps stays down, or would go down twice."""
        return replace(self.guess(command), **{name: getattr(self.idle, name) for name in self._numbers})

    def withPresses(self, command: R, due: Sequence[R], guessed: R) -> tuple[R, int]:
        """`command` with the presses of the first of the moves that are `due`, and how many that takes.

        A press is what `repeat` clears. It stops before a second one of a field, and takes a run as one. Of a
        button that `repeat` keeps, it adds a tap that was not `guessed`.
        """
        idle, pressed, previous = asdict(self.idle), dict[str, object](), dict[str, object]()
        fields = {name: idle[name] for name in self._pressesOf(command)}
        for count, move in enumerate(due):
            presses = self._pressesOf(move)
            if any(name in pressed and previous.get(name) != value for name, value in presses.items()):
                return replace(command, **fields | pressed), count
            for name, value in asdict(move).items():
                isTap = getattr(command, name) == getattr(guessed, name) == idle[name] != value
                if isTap and name not in self._numbers:
                    fields[name] = value
            pressed, previous = pressed | presses, presses
        return replace(command, **fields | pressed), len(due)

    def _pressesOf(self, move: R) -> dict[str, object]:
        kept, idle = asdict(self.guess(move)), asdict(self.idle)
        return {name: value for name, value in asdict(move).items() if kept[name] == idle[name] != value}


class RepeatingMoveQueue(MoveQueue[R]):
    """Gives a move on every tick, for a world in which all must be stepped together."""

    def __init__(self, codec: Codec[R], tickRate: int, repeat: Callable[[R], R], maxOverdue: int) -> None:
        super().__init__(codec, tickRate)
        self._repeater, self._maxOverdue = Repeater(codec, repeat), min(maxOverdue, self._maxLag)
        self._patience, self._heardAt = REPEAT_SECONDS * tickRate, 0

    def resume(self, tick: int, now: int) -> None:
        overdue = self.overdue
        super().resume(tick, now)
        if self.tick == tick:
            self.overdue, self.end = overdue, tick - overdue

    def take(self, now: int) -> R | None:
        """After a freeze it waits for the client, and then catches up as far as there are moves."""
        waiting = self._waiting
        if self.tick >= now or (self.end <= self.tick and now <= self._waitUntil):
            return None
        self.tick = tick = min(now - 1, next((each for each in waiting if each >= self.tick), now))
        due = [each for each in waiting if tick - self._maxOverdue <= each <= tick]
        self.isGuess, self._heardAt = not due, now if due else self._heardAt
        command, count = self._commandFor(tick, [waiting[each] for each in due], now)
        wanted = due[count] if count < len(due) else min(self.end, tick + 1)
        for number in [each for each in waiting if each < wanted]:
            del waiting[number]
        self.last, self.tick, self.overdue = command, tick + 1, min(tick + 1 - wanted, self._maxOverdue)
        if self.tick == now:
            self._waitUntil = 0
        return self.last

    def _commandFor(self, tick: int, due: list[R], now: int) -> tuple[R, int]:
        repeater, move = self._repeater, self._waiting.get(tick)
        if not due:
            return (repeater.atRest if now - self._heardAt > self._patience else repeater.guess)(self.last), 0
        if move is not None and len(due) == 1:
            return move, 1
        return repeater.withPresses(repeater.guess(due[-1]) if move is None else move, due, self.last)
