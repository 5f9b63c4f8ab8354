import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings
from twisted.internet import reactor

from .postgres import postgres, postgresServer  # noqa: F401
from .processes import processes, twistd  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")

# A shell's background job ignores SIGINT, and so would the processes that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """The longest test starts first, so that the other worker runs the rest meanwhile."""
    items.sort(key=lambda item: item.path.parent.name != "deployment")


def pytest_collection_finish():
    """The collector need not search the tests themselves, again and again."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def tidy(loggedErrors, tmp_path_factory, monkeypatch):
    """Fail a test that logs an exception or leaves a timer behind, and keep it out of the user's profiles."""
    monkeypatch.setenv("NETGAME_PROFILES", str(tmp_path_factory.mktemp("profiles")))
    yield
    leaked = reactor.getDelayedCalls()
    described = [repr(call) for call in leaked]
    for call in leaked:
        call.cancel()
    assert not described, "timers left in the reactor"


@pytest.fixture
def ex0Data():
    """Levels and recordings of the original eX0, which are not ours to ship."""
    folder = Path(os.environ.get("EX0_DATA", Path(__file__).parents[2] / "shared" / "ex0"))
    if not folder.is_dir():
        pytest.skip("the original eX0's levels and recordings are absent; set EX0_DATA to their folder")
    return folder
