"""Rooms on many shards, through crashes, cuts and drains."""

import pytest
from twisted.internet.defer import Deferred

from netgame import Location, Record, RefusalCode, Rooms, SetupError, ZeusProtocol, events
from netgame.cluster.config import buildConfig
from netgame.testing import TWO_SHARDS, Audit

from .arena import Arena, Ball, Steer, Town, ask, do, joinAll, listed, names, party, refusals, share
from .conftest import APART

ONLY_ROOMS = {key: TWO_SHARDS[key] for key in ("zeus", "proxies")} | {
    "shards": {name: APART["shards"][name] for name in ("bob", "carol")}
}


@pytest.fixture
def start(startCluster):
    def start(game=Arena, config=APART, **options):
        cluster = startCluster(game, config, **options)
        Audit(cluster)
        return cluster

    return start


def hostOf(cluster, code):
    return next(name for name, shard in cluster.shards.items() if code in shard.rooms.byCode)


def apart(cluster, one, other):
    """Two players whose menus are on different shards."""
    clients = joinAll(cluster, f"{one} {other}")
    assert len({cluster.ownerOf(each) for each in clients}) == 2
    return clients


def test_rooms_spread_over_the_shards_that_host_them_and_avoid_a_busy_one(start):
    cluster = start()
    clients = joinAll(cluster, "a b c d e f")

    assert (
        sorted(hostOf(cluster, share(cluster, each).room.code) for each in clients[:4])
        == ["bob"] * 2 + ["carol"] * 2
    )
    cluster.shards["bob"].simulation.loop.load = 0.5
    cluster.advance(3)
    assert [hostOf(cluster, share(cluster, each).room.code) for each in clients[4:]] == ["carol"] * 2


def test_cluster_needs_no_world(start):
    cluster = start(config=buildConfig(ONLY_ROOMS))
    ann, ben = joinAll(cluster, "ann ben")

    assert names(share(cluster, ann, ben).playing) == ["ann", "ben"]


@pytest.mark.parametrize(
    ("game", "config", "words"),
    [
        (Arena, {"shards": TWO_SHARDS["shards"]}, "Arena has rooms, but no shard hosts any"),
        (Town, buildConfig(ONLY_ROOMS), "Town has no menu to start in"),
        (
            Arena,
            {"shards": {"bob": {"address": "127.0.0.1:1", "rooms": "many"}}},
            "shards.bob.rooms: expected",
        ),
    ],
)
def test_file_that_does_not_fit_the_game_is_refused(startCluster, game, config, words):
    with pytest.raises(SetupError, match=words):
        startCluster(game, config)


@pytest.mark.parametrize("game", [Arena, Town])
def test_death_of_a_rooms_shard_sends_its_players_back_with_their_last_save_and_the_reason(start, game):
    cluster = start(game)
    ann, ben, cat = joinAll(cluster, "ann ben cat")
    party(cluster, ann, ben)
    code, before = ask(cluster, ann, "createRoom", "duel"), cat.state
    do(cluster, ann, lambda player: (player.data.update(gold=1), player.world.saveTogether(player)))
    ann.onServer.data["gold"] = 2

    cluster.kill(hostOf(cluster, code))
    cluster.advance(3)

    [left] = ann.received(events.RoomLeft)
    assert (left.code, "server was lost" in left.reason, ann.onServer.data) == (code, True, {"gold": 1})
    assert (ann.inMenu, ann.state, ann.received(events.Disconnected)) == (game.menu, before, [])
    assert listed(cluster, cat) == [] and len(ben.received(events.PartyChanged)) == 1
    assert ask(cluster, ann, "createRoom", "duel") == ben.room.code


def test_player_of_a_menu_game_returns_to_the_world_when_its_shard_restarts(start):
    cluster = start()
    ann = cluster.join("ann")
    do(cluster, ann, lambda player: player.sendToWorld())

    cluster.kill("alice")
    cluster.start("alice")
    cluster.advance(4)

    assert not ann.inMenu and ann.onServer.state


def test_rooms_play_on_without_zeus_and_all_is_known_again_afterwards(start):
    cluster = start()
    ann, ben, cat, dan, eve, fay = joinAll(cluster, "ann ben cat dan eve fay")
    party(cluster, cat, dan)
    code = share(cluster, ann, ben, kind="match").room.code
    cat.quickMatch("match", Arena.rooms["match"].options(ranked=True))
    cluster.advance(1)

    cluster.kill("zeus")
    ann.setInput(Steer(1))
    ben.leaveRoom()
    assert ask(cluster, eve, "joinRoom", code) is RefusalCode.UNAVAILABLE
    cluster.advance(10)
    assert ann.onServer.state.x > 190 and ben.inMenu
    cluster.start("zeus")
    cluster.advance(5)

    assert (code, 1) in [(each.code, each.taken) for each in listed(cluster, eve, "match")]
    assert ask(cluster, eve, "joinRoom", code) == code
    assert cat.room.code == dan.room.code and not refusals(cat) + refusals(dan)
    assert len(dan.received(events.PartyChanged)) == 1
    party(cluster, cat, fay)
    assert [each.name for each in dan.party.members] == ["cat", "dan", "fay"]


@pytest.mark.parametrize("victim", ["zeus", "bob", "carol"])
@pytest.mark.parametrize("fault", ["kill", "reset"])
@pytest.mark.long
def test_fault_at_any_step_of_a_create_gives_a_party_one_room_or_none(start, victim, fault):
    cluster = start()
    ann, ben = apart(cluster, "ann", "ben")
    party(cluster, ann, ben)
    for process in cluster.processes.values():
        process.conditions.latency = 0.001
    for step in range(0, 30, 2):
        ann.createRoom("duel")
        cluster.advance(step / 1000)
        if fault == "kill":
            cluster.kill(victim)
            cluster.start(victim)
        else:
            cluster.reset("zeus", "gate" if victim == "zeus" else victim)
        cluster.advance(25)

        assert not (ann.searching or ben.searching), step
        assert (ann.room and ann.room.code) == (ben.room and ben.room.code), step
        assert list(cluster.rooms) == ([ann.room.code] if ann.room else []), step
        ann.leaveRoom(), ben.leaveRoom()
        cluster.advance(1)


def test_member_whose_transfer_fails_has_a_seat_held_until_it_works_or_expires(start):
    class Gate(ZeusProtocol):
        def vetoTransfer(self, transfer):
            return "wait" if transfer.room and transfer.name in shutOut else None

    cluster, shutOut = start(Town, protocols=(Gate,)), {"ben", "cat"}
    ann, ben, cat = joinAll(cluster, "ann ben cat")
    party(cluster, ann, ben, cat)

    room = share(cluster, ann, kind="match").room
    cluster.advance(2)
    assert room.taken == 3 and ben.searching
    shutOut.remove("ben")
    cluster.advance(15)

    assert (ben.room.code, room.taken, refusals(cat)) == (room.code, 2, [RefusalCode.SEAT_EXPIRED])
    assert cat.state and not cat.loading


def test_player_waits_for_the_world_that_is_down_when_their_room_closes(start):
    cluster = start(Town)
    ann = cluster.join("ann")
    room = share(cluster, ann).room
    ann.onServer.data["gem"] = 1
    cluster.kill("alice")

    room.close()
    cluster.advance(10)
    assert ann.loading and cluster.rooms == {}
    cluster.start("alice")
    cluster.advance(3)

    assert not ann.loading and ann.onServer.data == {"gem": 1} and ann.world.name == "overworld"


def test_search_follows_a_player_across_a_border(start):
    cluster = start(Town, None)
    ann, ben = joinAll(cluster, "ann ben")
    ann.quickMatch("duel")
    do(cluster, ann, lambda player: player.sendTo(Location("overworld", 50, 0)))
    assert cluster.ownerOf(ann) == "bob" and ann.searching

    assert ask(cluster, ben, "quickMatch", "duel") == ann.room.code and not refusals(ann)


def test_seat_is_held_through_the_death_of_a_proxy_and_of_zeus(start):
    cluster = start()
    ann, ben = joinAll(cluster, "ann ben")
    world, player = share(cluster, ann, ben), ann.onServer

    for name in ("gate", "zeus"):
        cluster.kill(name)
        cluster.advance(2)
    for name in ("gate", "zeus"):
        cluster.start(name)
    cluster.advance(8)

    assert (
        ann.onServer is player and ann.inGame and not player.isSilent and names(ann.players) == ["ann", "ben"]
    )
    assert world.game.log.count(("resumed", "ann")) == 1


def test_ban_takes_a_held_seat(start):
    cluster = start()
    ann, ben = joinAll(cluster, "ann ben")
    world = share(cluster, ann, ben)
    ann.process.kill()
    cluster.advance(1)

    cluster.resultOf(cluster.operator.ban("ann"))
    cluster.advance(0.2)

    assert (world.room.taken, cluster.ownerOf(ann)) == (1, None)


def test_operator_moves_a_player_out_of_a_room(start):
    cluster = start()
    ann = cluster.join("ann")
    share(cluster, ann)

    assert cluster.resultOf(cluster.operator.move("ann", Location("overworld", 8, 0))) is None
    cluster.advance(1)

    assert (ann.room, ann.state.x, cluster.rooms) == (None, 8, {})
    assert "lost" not in ann.received(events.RoomLeft)[0].reason


def test_item_that_passes_through_a_room_behind_a_cut_is_not_doubled(start):
    cluster = start()
    ann, ben = joinAll(cluster, "ann ben")
    ann.onServer.data["gem"] = 1
    world, dropper = share(cluster, ann, ben), ann.onServer
    shard = hostOf(cluster, world.room.code)

    def drop(player):
        world.add(Ball(player.data.pop("gem")))
        world.saveTogether(player, world)

    def take(player):
        player.data["gem"] = 1
        world.saveTogether(player, world)

    cluster.cut("zeus", shard)
    dropper.guard(drop, dropper)
    do(cluster, ben, take)
    ann = cluster.join("ann")
    cluster.heal()
    cluster.advance(15)

    assert [each.onServer.data.get("gem") for each in (ann, ben)] == [1, None]
    assert [cluster.stored(each).data.get("gem") for each in (ann, ben)] == [1, None] and cluster.rooms == {}


@pytest.mark.parametrize("ending", ["finishes", "runs out of time"])
def test_drain_opens_no_room_and_waits_for_those_that_are_open(start, ending):
    cluster = start()
    ann, ben, cat = joinAll(cluster, "ann ben cat")
    world = share(cluster, ann)
    shard, results = hostOf(cluster, world.room.code), []
    ann.onServer.data["wins"] = 1

    Deferred.fromCoroutine(cluster.operator.drain(shard, timeout=10, roomSeconds=100)).addBoth(results.append)
    cluster.advance(1)
    assert (
        ask(cluster, ben, "joinRoom", world.room.code) is RefusalCode.DRAINING and listed(cluster, ben) == []
    )
    assert [hostOf(cluster, share(cluster, each).room.code) != shard for each in (ben, cat)] == [True, True]
    cluster.advance(60)
    assert ann.room and not results
    if ending == "finishes":
        world.room.close()
    cluster.advance(2 if ending == "finishes" else 40)

    assert (
        results == [0] and ann.inMenu and cluster.ownerOf(ann) != shard and ann.onServer.data == {"wins": 1}
    )
    assert not ann.loading


def test_result_of_a_request_outlasts_a_wait_that_was_too_short(start):
    cluster = start()
    answered, failed = Deferred(), Deferred()
    for each in answered, failed:
        with pytest.raises(TimeoutError):
            cluster.resultOf(each, timeout=1)
    answered.callback(7)
    failed.errback(KeyError())

    assert cluster.resultOf(answered) == 7
    with pytest.raises(KeyError):
        cluster.resultOf(failed)


def test_status_lists_rooms_and_hides_a_private_code(start):
    cluster = start()
    ann, ben, cat = joinAll(cluster, "ann ben cat")
    public, private = share(cluster, ann).room.code, ask(cluster, ben, "createRoom", "match", private=True)
    party(cluster, cat)
    cat.quickMatch("match")
    cluster.advance(1)

    status = cluster.resultOf(cluster.operator.status())

    assert [(e.code, e.kind, e.taken) for e in status.rooms] == [
        (public, "duel", 1),
        (private[:2] + "****", "match", 1),
    ]
    assert (status.waiting, status.parties, sum(each.rooms for each in status.servers)) == (
        {"match": 1},
        1,
        2,
    )


def test_room_of_a_new_kind_goes_to_the_shard_that_has_been_updated(start):
    class Newer(Arena):
        rooms = Arena.rooms | {"race": Rooms(2)}

    cluster = start()
    old = cluster.join("old")
    cluster.game = Newer
    for name in ("carol", "gate"):
        cluster.stop(name)
        cluster.start(name)
    cluster.advance(5)
    ann = next(each for each in joinAll(cluster, "ann ben") if cluster.ownerOf(each) == "carol")

    code = ask(cluster, ann, "createRoom", "race")

    assert hostOf(cluster, code) == "carol" and old.inMenu


def test_client_with_other_options_is_told_to_update(start):
    class Longer(Record):
        laps: int = 0

    cluster = start()

    with pytest.raises(ConnectionError, match="update your client"):
        cluster.join(game=type("Old", (Arena,), {"rooms": {"match": Rooms(4, options=Longer)}}))
