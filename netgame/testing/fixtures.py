"""pytest fixtures. Installing netgame makes them available to every test."""

import gc
from collections.abc import Callable, Iterator
from functools import partial

import pytest
from twisted.logger import LogEvent, formatEvent, globalLogPublisher

from netgame.testing.cluster import SimulatedCluster
from netgame.testing.network import Network
from netgame.testing.server import SimulatedServer


@pytest.fixture
def loggedErrors() -> Iterator[list[BaseException]]:
    """Exceptions logged during the test. Any still in the list at its end fail the test."""
    errors: list[BaseException] = []

    def observe(event: LogEvent) -> None:
        if event.get("log_failure") is not None:
            errors.append(event["log_failure"].value)
            errors[-1].add_note(formatEvent(event))

    globalLogPublisher.addObserver(observe)  # type: ignore[arg-type]
    yield errors
    gc.collect(1)  # A failed Deferred that nobody handled is logged when it is collected.
    globalLogPublisher.removeObserver(observe)  # type: ignore[arg-type]
    if errors:
        raise errors[0]


@pytest.fixture
def network(loggedErrors: list[BaseException]) -> Network:
    """A fake clock and network."""
    return Network()


@pytest.fixture
def startServer(network: Network) -> Callable[..., SimulatedServer]:
    """`startServer(MyGame, ...)` makes a SimulatedServer."""
    return partial(SimulatedServer, network)


@pytest.fixture
def startCluster(network: Network) -> Callable[..., SimulatedCluster]:
    """`startCluster(MyGame, ...)` makes a SimulatedCluster."""
    return partial(SimulatedCluster, network)
