"""Boards, as a game uses them, and in both databases."""

import json
import threading
from contextlib import contextmanager
from uuid import UUID

import pytest
import pytest_twisted
from twisted.internet import reactor
from twisted.internet.defer import ensureDeferred

from netgame import BoardEntry
from netgame.ex0 import Ex0
from netgame.services import boards
from netgame.services.messages import BoardQuery, PlayerInfo
from netgame.services.records import StoredRecord
from netgame.zeus.stores import openStore
from netgame.zeus.stores.base import ChangeSet
from tests.postgres import place  # noqa: F401

from .guild import begin, join, run, uuid


def test_set_best_and_add_are_stored_with_the_next_save(scene):
    ann, ben, cid = join(scene, "Ann"), join(scene, "Ben", 50), join(scene, "Cid", 50)

    def score(client, **calls):
        for call, value in calls.items():
            begin(client, lambda player, world: getattr(world.board("points"), call)(player, value))  # noqa: B023

    def ask(query):
        return run(scene, ann, lambda player, world: query(world.board("points")))

    score(ann, set=5, best=3, add=2.5)
    score(ben, best=9)
    score(cid, add=1)
    assert ask(lambda board: board.top()) == []
    ann.onServer.teleport(50, 0)
    scene.advance(11)
    score(ann, add=0.5)
    scene.advance(11)

    top = [
        BoardEntry(1, uuid(ben), "Ben", 9),
        BoardEntry(2, uuid(ann), "Ann", 8),
        BoardEntry(3, uuid(cid), "Cid", 1),
    ]
    assert ask(lambda board: board.top()) == ask(lambda board: board.around(ann.onServer, 1)) == top
    assert (
        ask(lambda board: board.around(uuid(cid), 1)) == top[1:]
        and ask(lambda board: board.top(1)) == top[:1]
    )
    assert (ask(lambda board: board.rank(uuid(cid))), ask(lambda board: board.rank("nobody"))) == (3, None)
    run(scene, ben, lambda player, world: (world.board("points").remove(player), world.saveTogether(player)))
    assert [each.name for each in ask(lambda board: board.top())] == ["Ann", "Cid"]


def test_with_lowest_the_least_time_is_the_best(scene):
    players = join(scene, "Ann"), join(scene, "Ben")

    for client, seconds in zip(players * 2, (30.5, 40, 35, 20), strict=True):
        begin(client, lambda player, world: world.board("laps", lowest=True).best(player, seconds))  # noqa: B023
    scene.advance(11)

    top = run(scene, players[0], lambda player, world: world.board("laps", lowest=True).top())
    assert [(each.name, each.score) for each in top] == [("Ben", 20), ("Ann", 30.5)]


def test_a_score_is_undone_with_its_hook(scene, loggedErrors):
    ann, ben = join(scene, "Ann"), join(scene, "Ben")

    def hook(player, world):
        world.board("points").set(ben.onServer, 1)
        world.board("points").set(player, float("nan"))

    run(scene, ann, hook)

    assert type(loggedErrors.pop()) is ValueError
    assert run(scene, ben, lambda player, world: world.board("points").scoreOf(player)) is None


def player(number, score, name="Zoë ' %"):
    data = json.dumps({"netgame": {"scores": {"name": name, "boards": {"b?ö": score}}}}).encode()
    return StoredRecord(str(UUID(int=number)), name, data=data)


@pytest_twisted.async_yield_fixture
async def store(place):  # noqa: F811
    opened = openStore(reactor, place)
    await opened.open()
    yield opened
    await opened.close()


@pytest_twisted.ensureDeferred
async def test_ranks_are_exact_in_the_first_thousand_and_near_below(store):
    count = 6000
    await store.write(ChangeSet([player(count - rank, -(rank // 3)) for rank in range(1, count + 1)]))

    async def rankOf(rank):
        [entry] = await store.board(BoardQuery("id", "b?ö", 0, str(UUID(int=count - rank))))
        return entry.rank

    assert [await rankOf(rank) for rank in (1, 2, 500, 1000)] == [1, 2, 500, 1000]
    assert [await rankOf(rank) for rank in (1001, 2500, 6000)] == pytest.approx([1001, 2500, 6000], rel=0.25)
    assert (await store.board(BoardQuery("id", "b?ö", 1)))[0] == BoardEntry(
        1, str(UUID(int=5999)), "Zoë ' %", 0
    )
    assert len(await store.lookUp("Zoë ' %")) == 8


@pytest_twisted.ensureDeferred
async def test_a_slow_query_holds_up_no_save(store):
    snapshot, mayEnd, first = store._snapshot, threading.Event(), player(1, 5)

    @contextmanager
    def slow():
        with snapshot() as database:
            database.execute("SELECT count(*) FROM netgame_scores")
            mayEnd.wait(20)
            yield database

    await store.write(ChangeSet([first]))
    store._snapshot = slow
    query = store.lookUp(first.key)
    await store.write(ChangeSet([player(1, 6)], replaced={first.key: first.data}))

    assert not query.called
    mayEnd.set()
    assert await query == [PlayerInfo(first.key, first.name, False)]
    assert [each.score for each in await store.board(BoardQuery("id", "b?ö", 5))] == [6]


def test_a_rank_takes_no_more_steps_of_the_database_on_ten_times_the_board():
    def steps(size):
        database, taken = boards.BoardsInMemory(), []
        save = b'{"netgame":{"scores":{"boards":{"best":%d}}}}'
        boards.update(database, [(f"p{number}", b"{}", save % number) for number in range(size)])
        database.connection.set_progress_handler(lambda: taken.append(1), 100)
        boards.entries(database, BoardQuery("", "best", 0, "p0"))
        return len(taken)

    assert steps(50_000) <= 3 * steps(5_000)


def test_a_guest_is_listed_until_they_leave(start):
    scene = start(Ex0)
    guest, world = scene.join("Gus", version=1), scene.join("Ann").onServer.world
    player, board = guest.onServer, guest.onServer.world.board("points")

    def top():
        answer = []
        ensureDeferred(world.board("points").top(5)).addCallback(answer.append)
        scene.runUntil(lambda: answer)
        return [(each.name, each.score) for each in answer[0]]

    player.guard(lambda: (board.set(player, 5), player.world.saveTogether(player)))
    scene.advance(1)
    assert top() == [("Gus", 5)]

    guest.leave()
    scene.advance(5)
    assert top() == []
