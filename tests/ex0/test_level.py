import csv
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netgame import SetupError
from netgame.ex0 import Ex0, Move, Pose
from netgame.ex0.level import RADIUS, Level, nearest
from netgame.ex0.movement import advance
from netgame.game.level import LevelFile

ARENA = LevelFile.load(Ex0, "arena").level
SQUARE = "1\n4\n-50 -50\n50 -50\n50 50\n-50 50\n800\n600\n"


def test_movement_matches_the_original(ex0Data):
    level = LevelFile.load(Ex0, ex0Data / "levels" / "test3.wwl").level
    with (ex0Data / "moves_test3.csv").open() as file:
        rows = [[float(value) for value in row] for row in list(csv.reader(file))[1:]]
    assert len(rows) == 2000
    for x, y, vx, vy, direction, stealth, facing, *expected, _ in rows:
        pose = advance(Pose(x, y, 0, vx, vy), Move(int(direction), bool(stealth), facing), level)
        assert [pose.x, pose.y, pose.vx, pose.vy] == pytest.approx(expected, abs=0.001)


def test_the_original_levels_load(ex0Data):
    levels = [LevelFile.load(Ex0, path).level for path in sorted((ex0Data / "levels").glob("*.wwl"))]
    assert [len(level.contours) for level in levels] == [1, 85, 2, 4, 4, 5, 18, 4]


def test_the_first_steps_from_rest():
    pose, steps = Pose(0, 0), []
    for _ in range(4):
        pose = advance(pose, Move(0), ARENA)
        steps.append(pose.vy)
    assert steps == pytest.approx([0.3675, 0.6619, 0.9035, 1.1058], abs=1e-4)


@pytest.mark.parametrize("name", ["arena", "cellar"])
def test_a_bundled_level_has_the_form_that_the_cpp_program_needs(name):
    outer, *holes = LevelFile.load(Ex0, name).level.contours
    assert all(
        float(value).is_integer() for contour in (outer, *holes) for point in contour for value in point
    )
    for hole in holes:
        others = Level([outer, *(each for each in holes if each is not hole)])
        assert all(others.isFloor(*point) for point in hole)


@given(st.floats(-430, 430), st.floats(-310, 310))
def test_the_grid_finds_every_wall_within_reach(x, y):
    everywhere = nearest(ARENA.edges, x, y)
    assert everywhere[0] > RADIUS or nearest(ARENA.edgesNear(x, y), x, y) == everywhere


@given(st.floats(-100, 100), st.floats(-40, 40), st.floats(0, math.tau))
def test_no_ray_leaves_the_level(x, y, angle):
    dx, dy = 2000 * math.sin(angle), 2000 * math.cos(angle)
    share, _ = ARENA.cast(x, y, dx, dy)
    assert all(ARENA.isFloor(x + dx * share * part / 50, y + dy * share * part / 50) for part in range(50))


@given(st.lists(st.tuples(st.integers(-1, 7), st.floats(0, 7), st.integers(1, 60)), max_size=8))
def test_no_walk_ends_in_a_wall(legs):
    pose = Pose(-100, 0)
    for direction, facing, ticks in legs:
        for _ in range(ticks):
            pose = advance(pose, Move(direction, False, facing), ARENA)
        assert ARENA.isClear(pose.x, pose.y)


@pytest.mark.parametrize(
    "saved", ["\ufeff" + SQUARE, SQUARE.replace("\n", "\r\n"), SQUARE.replace("\n", "\t"), SQUARE.strip()]
)
def test_a_level_reads_alike_however_it_was_saved(saved):
    assert Ex0.readLevel(saved.encode()).contours == [[(-50, -50), (50, -50), (50, 50), (-50, 50)]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: the file ends where the number of contours should be"),
        (SQUARE.replace("50 50\n-", "50 5O\n-"), "line 5: expected a coordinate"),
        (SQUARE.replace("-50 50", "nan 50"), "line 6: expected a coordinate"),
        (SQUARE.replace("4\n", "3\n"), "line 6: expected the canvas size"),
        (SQUARE + "7", "line 9: '7' follows the canvas size"),
        (SQUARE.replace("4\n", "2\n"), "line 2: expected the number of vertices of contour 1"),
        (SQUARE.replace("4\n", "5\n"), "line 8: the file ends where the canvas size"),
        (SQUARE.replace("1\n", "2\n"), "line 8: the file ends where a coordinate should be"),
    ],
)
def test_a_wrong_level_is_named_with_its_line(tmp_path, text, message):
    (tmp_path / "é.wwl").write_text(text)
    with pytest.raises(SetupError) as error:
        LevelFile.load(Ex0, "é.wwl", tmp_path)
    assert str(error.value).startswith(f"{tmp_path / 'é.wwl'}: {message}")


@given(st.lists(st.sampled_from(["1", "3", "4", "0", "-7", "2.5", "1e3", "inf", "x", "500000"]), max_size=14))
def test_any_text_is_a_level_or_a_value_error(words):
    try:
        level = Ex0.readLevel(" ".join(["1", *words]).encode())
    except ValueError as error:
        assert str(error).startswith("line 1: ")
    else:
        assert math.isfinite(advance(Pose(1, 1), Move(0), level).x)


def test_a_level_that_would_take_long_to_file_is_refused():
    with pytest.raises(ValueError, match="the walls are together longer than"):
        Level([[(-2000 * (-1) ** number, number / 10) for number in range(2000)]])
