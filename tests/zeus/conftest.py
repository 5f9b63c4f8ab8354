import pytest
from twisted.logger import formatEvent, globalLogPublisher

from .scene import Scene


@pytest.fixture
def bare(network):
    """Zeus alone."""
    scene = Scene(network)
    scene.startZeus()
    return scene


@pytest.fixture
def scene(bare):
    """Zeus, alice, bob and gate; carol, spare and door are configured but not running."""
    bare.start("alice", "bob", "gate")
    bare.advance(5)
    return bare


@pytest.fixture
def logged():
    lines = []

    def observe(event):
        lines.append(formatEvent(event))

    globalLogPublisher.addObserver(observe)
    yield lines
    globalLogPublisher.removeObserver(observe)
