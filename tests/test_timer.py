import subprocess
import sys
from itertools import pairwise

import pytest
from twisted.internet.defer import Deferred

from netgame.util.timer import Timer


def test_a_repeating_timer_outlasts_an_error_and_a_deferred_until_it_cancels_itself(network, loggedErrors):
    timer, start, times = Timer(network.process("owner")), network.now, []

    def ring():
        times.append(network.now - start)
        if len(times) == 4:
            timer.cancel()
        return Deferred() if len(times) > 1 else 1 / 0

    timer.repeat(0.1, ring, first=0.03)
    network.advance(5)
    assert times == pytest.approx([0.03, 0.13, 0.23, 0.33])
    assert isinstance(loggedErrors.pop(), ZeroDivisionError)


def test_calls_stay_an_interval_apart_after_a_stall_and_on_a_drifting_clock(network):
    process, times = network.process("owner"), []
    process.clockRate = 1.003
    Timer(process).repeat(0.1, lambda: times.append(process.seconds()))
    process.pause()
    network.advance(0.39)
    process.resume()
    network.advance(100)
    assert {round(b - a, 6) for a, b in pairwise(times)} == {0.1}


def test_repeating_installs_no_reactor():
    program = (
        "import sys; from twisted.internet.task import Clock; from netgame.util.timer import Timer;"
        "clock = Clock(); Timer(clock).repeat(1, int); clock.pump([1, 1]);"
        "sys.exit('twisted.internet.reactor' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0
