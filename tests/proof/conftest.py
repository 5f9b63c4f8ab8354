import pytest

from netgame.testing.trial import Trial
from tests.zeus.conftest import logged  # noqa: F401


@pytest.fixture
def trial(network):
    """The whole market. A test ends by showing that nobody is locked out or left behind."""
    trial = Trial(network)
    yield trial
    trial.checkRecovery()
    trial.close()


@pytest.fixture
def cluster(trial):
    return trial.cluster
