"""Input that is set once a frame and sampled once a tick."""

from typing import Generic

from msgspec.structs import asdict, replace

from netgame.wire.codec import R


class InputLatch(Generic[R]):
    """Keeps a field that changes and changes back between two samples. A client's factory owns it."""

    def __init__(self, idle: R) -> None:
        #: True for the ticks that a slow frame has missed, but the last.
        self.isCatchingUp = False
        self._current = idle
        self._idle = self._sampled = asdict(idle)
        self._taps: dict[str, object] = {}

    def set(self, command: R) -> None:
        self._current = command
        for name, value in asdict(command).items():
            if value != self._sampled[name]:
                self._taps[name] = value

    def sample(self) -> R:
        if self.isCatchingUp:
            # Nobody knows when in the frame a key went down or up, so only what stayed down is held.
            now = asdict(self._current)
            held = {name: value for name, value in self._sampled.items() if now[name] != self._idle[name]}
            return replace(self._current, **held)
        command = replace(self._current, **self._taps)
        self._sampled, self._taps = asdict(self._current), {}
        return command
