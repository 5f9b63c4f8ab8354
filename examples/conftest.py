"""Lets each example's tests import its modules by name, as they would if run from its folder."""

import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
sys.path += [str(HERE), *(str(test.parent) for test in HERE.glob("*/test_*.py"))]


@pytest.fixture(autouse=True)
def ownProfiles(loggedErrors, tmp_path, monkeypatch):
    monkeypatch.setenv("NETGAME_PROFILES", str(tmp_path / "profiles"))
