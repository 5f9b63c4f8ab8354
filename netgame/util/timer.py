"""A deadline that can be replaced or called off."""

from collections.abc import Callable
from typing import Any

from netgame.util.reactor import Reactor


class Timer:
    """At most one pending call."""

    def __init__(self, reactor: Reactor) -> None:
        self._reactor = reactor
        self._call: Any = None

    def start(self, seconds: float, function: Callable[..., object], *args: object) -> None:
        self.cancel()
        self._call = self._reactor.callLater(seconds, function, *args)

    def repeat(self, seconds: float, function: Callable[[], object], first: float | None = None) -> None:
        """Call `function` every `seconds`, also after it has raised."""

        def tick() -> None:
            self.start(seconds, tick)
            function()

        self.start(seconds if first is None else first, tick)

    def cancel(self) -> None:
        if self._call is not None and self._call.active():
            self._call.cancel()
        self._call = None
