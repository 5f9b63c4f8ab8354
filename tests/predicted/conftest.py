import pytest

from netgame.netcode import horizon


@pytest.fixture(params=["whole", "halved"])
def replays(request, monkeypatch):
    """Simulated ticks cost nothing, so no replay would otherwise be done in two halves."""
    if request.param == "halved":
        monkeypatch.setattr(horizon, "SPLIT_SHARE", -1)
