import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netgame import Record, Stepped, angle, f32, u8
from netgame.netcode.latch import InputLatch
from netgame.netcode.moves import MAX_MOVES_PER_TICK, MoveQueue
from netgame.netcode.timeline import Timeline
from netgame.protocol.packet import unwrap
from netgame.util.clock import ClockTuning, SyncedClock
from netgame.wire.codec import codecFor
from tests.games import Steer


class Numbered(Record):
    number: u8


class Sample(Record):
    x: f32
    aim: angle
    hp: u8
    kind: Stepped[u8]
    lit: bool


@given(st.integers(0, 10**9), st.integers(-128, 127))
def test_a_wrapped_number_is_found_again(near, distance):
    assert unwrap((near + distance) % 256, near, 256) == near + distance


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-40, 40), st.integers(1, 60))))
def test_moves_are_applied_in_order_once_and_never_ahead_of_the_clock(packets):
    queue, now, applied = MoveQueue(codecFor(Numbered), 20), 1000, []
    queue.restart(now)
    for wait, offset, count in packets:
        first = now + offset
        queue.offer(first, count, bytes((first + i) % 256 for i in range(count)), 0, now)
        for now in range(now + 1, now + 1 + wait):  # noqa: B020
            for _ in range(MAX_MOVES_PER_TICK):
                if move := queue.take(now):
                    assert move.number == (queue.tick - 1) % 256 and queue.tick <= now
                    applied.append(queue.tick)
    assert applied == sorted(set(applied))


def test_numbers_and_angles_interpolate_and_the_rest_does_not():
    timeline = Timeline(10, maxGap=4)
    timeline.add(10, Sample(0, math.tau - 0.1, 100, 1, False))
    timeline.add(12, Sample(10, 0.3, 50, 9, True))

    halfway = timeline.at(11)

    assert (halfway.x, halfway.hp, halfway.kind, halfway.lit) == (5, 75, 1, False)
    assert halfway.aim % math.tau == pytest.approx(0.1)
    assert (timeline.at(0).x, timeline.at(99).x) == (0, 10)


def test_what_rested_starts_moving_only_when_it_did():
    timeline = Timeline(10, maxGap=4)
    timeline.add(10, Sample(0, 0, 0, 0, False))
    timeline.add(110, Sample(10, 0, 0, 0, False))
    assert [timeline.at(tick).x for tick in (100, 109, 109.5)] == [0, 0, 5]


def test_a_tap_between_two_ticks_counts_once():
    latch = InputLatch(Steer())
    latch.set(Steer(punch=True))
    latch.set(Steer(dx=1))
    assert [latch.sample(), latch.sample()] == [Steer(dx=1, punch=True), Steer(dx=1)]


def test_a_released_key_does_not_count_again():
    latch = InputLatch(Steer())
    latch.set(Steer(dx=1))
    latch.sample()
    latch.set(Steer(dx=1))
    latch.set(Steer())
    assert latch.sample() == Steer()


def test_the_clock_follows_a_drifting_server_through_jitter_and_never_runs_back():
    clock, dice, shown = SyncedClock(), random.Random(1), []
    for second in range(600):
        out, back = dice.uniform(0.045, 0.105), dice.uniform(0.045, 0.105)
        clock.sample(second, second + out + back, 50 + (second + out) * 1.0005, atOnce=second < 6)
        shown += [clock.serverTime(second + 0.3), clock.serverTime(second + 0.9)]
        if second > 16:
            assert shown[-1] == pytest.approx(50 + (second + 0.9) * 1.0005, abs=0.025)
    assert shown[12:] == sorted(shown[12:])


def test_the_clock_follows_a_jump_at_once():
    clock = SyncedClock()
    for second in range(20):
        clock.sample(second, second + 0.02, second + 0.01 + (100 if second == 19 else 0), atOnce=False)
    assert clock.serverTime(20) == pytest.approx(120)


def test_a_tap_before_each_tick_counts_each_time():
    latch = InputLatch(Steer())
    for _ in range(4):
        latch.set(Steer(punch=True))
        latch.set(Steer())
        assert latch.sample().punch


def test_a_servers_clock_slows_down_where_a_clients_would_step_back():
    local = 0
    clock = SyncedClock(ClockTuning(isServer=True), lambda: local)
    clock.sample(0, 0, 100, atOnce=True)

    clock.sample(0, 0, 90, atOnce=False)

    assert clock.now() == 100
    local = 10
    assert clock.now() == 105
    local = 30
    assert clock.now() == 120
