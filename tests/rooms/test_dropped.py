"""A player whose line drops."""

import pytest

from netgame import GameServerProtocol, RefusalCode, events
from netgame.protocol.rooms import AskLobby

from .arena import Arena, Ball, Slow, Steer, Town, ask, do, joinAll, names, party, refusals, share
from .conftest import APART


@pytest.mark.parametrize("where", ["room", "world", "standing still"])
def test_game_hears_of_a_silent_line_within_two_seconds_and_of_its_return(start, where):
    scene = start(Town)
    ann = scene.join("ann", roundTrip=0.1, loss=0.05)
    world = share(scene, ann) if where == "room" else ann.onServer.world
    ann.onServer.mobile = where != "standing still"
    scene.advance(20)
    assert world.game.log == [("joined", "ann")]

    ann.process.pause()
    scene.advance(2)
    assert ann.onServer.isSilent and world.game.log[1:] == [("silent", "ann")]
    ann.process.resume()
    scene.advance(1)

    assert not ann.onServer.isSilent and world.game.log[2:] == [("resumed", "ann")]


@pytest.mark.parametrize("how", ["crash", "silence", "second window"])
def test_logging_in_again_gives_back_the_very_player(start, how):
    class Noting(GameServerProtocol):
        def playerJoined(self):
            self.note = heard.append
            heard.append(("joined", self))

        def playerLeft(self, reason):
            self.note(("left", self))

    scene, heard = start(Arena, Noting), []
    ann, ben, cat = joinAll(scene, "ann ben cat")
    world, player = share(scene, ann, ben), ann.onServer
    player.goals, player.data["gold"], first = 2, 5, player.connection
    heard.clear()

    {"crash": ann.process.kill, "silence": ann.process.pause, "second window": lambda: None}[how]()
    scene.advance(5)
    assert ask(scene, cat, "joinRoom", world.room.code) is RefusalCode.ROOM_FULL
    assert (player.state.x > 50) == (how != "second window")
    again = scene.join("ann", roundTrip=0.1)
    scene.advance(0.5)
    stoppedAt = player.state.x
    again.setInput(Steer(-1))
    scene.advance(1)

    assert again.onServer is player and (player.goals, player.data) == (2, {"gold": 5})
    assert world.game.log[2:] == [("silent", "ann"), ("resumed", "ann")]
    assert heard == [("left", first), ("joined", player.connection)] and player.connection is not first
    assert again.received(events.RoomEntered) == [events.RoomEntered(world.room.code)] and not again.received(
        events.MenuEntered
    )
    assert (
        player.state.x < stoppedAt - 15
        and again.things == [Ball(0)]
        and names(again.players) == ["ann", "ben"]
    )
    assert not ben.received(events.PlayerLeft)
    scene.advance(30)
    again.leaveRoom()
    scene.advance(1)
    assert again.inMenu and scene.stored("ann").data == {"gold": 5, "quits": 1}


def test_client_finds_its_own_way_back_after_its_line_was_down(start):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben")
    world = share(scene, ann, ben)
    front = scene.process if hasattr(scene, "process") else scene.processes["gate"]

    scene.network.cut(ann.process, front)
    scene.advance(13)
    scene.network.heal()
    scene.advance(6)

    assert ann.received(events.Disconnected) and not ann.received(events.RoomLeft)
    assert ann.room.code == world.room.code and world.game.log[-1] == ("resumed", "ann")


@pytest.mark.parametrize("how", ["kill", "pause"])
def test_seat_is_given_up_after_its_time_and_the_quitter_pays(start, how):
    scene = start(Arena)
    ann, ben, cat = joinAll(scene, "ann ben cat")
    world = share(scene, ann, ben)

    getattr(ann.process, how)()
    scene.advance(19)
    assert names(world.playing) == ["ann", "ben"]
    scene.advance(3.5)

    assert names(world.playing) == ["ben"] and scene.stored(ann).data == {"quits": 1}
    assert ask(scene, cat, "joinRoom", world.room.code) == world.room.code
    assert scene.join("ann").inMenu


def test_client_that_returns_too_late_is_told_that_its_seat_has_gone(start):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben")
    share(scene, ann, ben)
    front = scene.process if hasattr(scene, "process") else scene.processes["gate"]

    scene.network.cut(ann.process, front)
    scene.advance(30)
    scene.network.heal()
    scene.advance(10)

    [left] = ann.received(events.RoomLeft)
    assert ann.inMenu and ann.room is None and "no longer held" in left.reason


def test_result_of_a_match_that_ends_meanwhile_is_saved_for_the_absent(start):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben")
    world, absent = share(scene, ann, ben), ann.onServer
    ann.process.kill()
    scene.advance(3)

    do(scene, ben, lambda player: (absent.data.update(wins=1), world.room.close()))
    again = scene.join("ann")

    assert again.inMenu and again.onServer.data == {"wins": 1}


def test_room_with_no_hold_frees_the_seat_at_once(start):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben")
    world = share(scene, ann, ben, kind="match")

    ann.leave()
    scene.advance(0.2)

    assert (world.room.taken, scene.stored(ann).data) == (1, {"quits": 1})


def test_logging_out_of_a_world_is_quitting_and_a_stop_is_not(start):
    scene = start(Town)
    ann, ben, cat = joinAll(scene, "ann ben cat")
    share(scene, cat)
    cat.process.kill()

    ann.leave()
    scene.advance(1)
    for name in getattr(scene, "shards", ()).copy() if hasattr(scene, "shards") else [None]:
        scene.stop(name) if name else scene.stop()

    assert [scene.stored(each).data for each in (ann, ben, cat)] == [{"quits": 1}, {}, {}]


@pytest.mark.parametrize("isHeld", [False, True])
def test_kicked_player_keeps_no_seat(start, isHeld):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben")
    world, player = share(scene, ann, ben), ann.onServer
    if isHeld:
        ann.process.kill()
        scene.advance(1)

    do(scene, ben, lambda _: player.kick("cheating"))

    assert world.room.taken == 1 and scene.join("ann").inMenu


@pytest.mark.parametrize("hook", ["silent", "resumed", "quitting"])
def test_error_in_one_of_these_hooks_drops_only_that_player(start, raised, hook):
    def fail(self, player):
        player.data["half"] = 1
        raise KeyError(hook)

    scene = start(type("Faulty", (Arena,), {hook: fail}))
    ann, ben = joinAll(scene, "ann ben")
    world = share(scene, ann, ben)

    ann.process.kill()
    scene.advance(1)
    scene.connect("ann").leaveRoom()
    scene.advance(3)

    assert raised() == {KeyError} and "half" not in scene.stored(ann).data
    assert (names(world.playing), world.room.taken) == (["ben"], 1) and scene.join("ann").inMenu


@pytest.mark.parametrize("fault", ["stop", "kill", "reset"])
def test_fault_of_a_proxy_is_not_quitting(startCluster, fault):
    cluster = startCluster(Town, APART)
    ann, ben = joinAll(cluster, "ann ben")
    share(cluster, ben, kind="match")

    if fault == "reset":
        for shard in cluster.shards:
            cluster.reset("gate", shard)
    else:
        getattr(cluster, fault)("gate")
    cluster.advance(20)

    assert [cluster.stored(each).data for each in (ann, ben)] == [{}, {}]


@pytest.mark.parametrize("how", ["crash", "silence", "bad packet", "second window"])
def test_no_way_out_of_a_world_escapes_quitting(start, how):
    scene = start(Town)
    ann = scene.join("ann")
    scene.advance(10)

    {
        "crash": ann.process.kill,
        "silence": ann.process.pause,
        "bad packet": lambda: ann.factory.lobby.send(bytes([AskLobby.TYPE, 255])),
        "second window": lambda: scene.join("ann"),
    }[how]()
    scene.advance(100)

    assert scene.stored("ann").data == {"quits": 1}


def test_silent_player_is_taken_out_of_the_queue_and_their_party_told(start):
    scene = start(Slow)
    ann, ben, cat, dan = joinAll(scene, "ann ben cat dan")
    party(scene, cat, dan)
    ann.quickMatch("duel")
    cat.quickMatch("slow")
    scene.advance(1)

    ann.process.pause(), dan.process.pause()
    scene.advance(7)
    ben.quickMatch("duel")
    scene.advance(2)
    ann.process.resume()
    scene.advance(1)

    assert scene.rooms == {} and refusals(ann) == refusals(cat) == [RefusalCode.LINE_SILENT]
    assert ask(scene, ann, "quickMatch", "duel") == ben.room.code


def test_rematch_keeps_a_seat_for_a_member_whose_seat_is_held(start):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben")
    party(scene, ann, ben)
    first = ask(scene, ann, "createRoom", "duel")
    ben.process.kill()
    scene.advance(2)

    second = ask(scene, ann, "createRoom", "duel")
    scene.advance(3)
    ben = scene.join("ben")
    scene.advance(2)

    assert first != second == ben.room.code and ben.party.code == ann.party.code
    assert list(scene.rooms) == [second]


@pytest.mark.parametrize("how", ["kill", "pause"])
def test_one_who_has_dropped_keeps_nobody_from_the_next_round(start, how):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben")
    world = share(scene, ben, ann)
    getattr(ben.process, how)()
    scene.advance(8)

    do(scene, ann, lambda _: (world.openRoom("match", world.playing), world.room.close()))
    scene.advance(3)

    assert ann.room.kind == "match" and not refusals(ann)


@pytest.mark.parametrize("returns", [True, False])
def test_queued_rematch_counts_a_held_member_only_while_they_may_return(start, returns):
    scene = start(Slow)
    ann, ben, cat, dan, eve = joinAll(scene, "ann ben cat dan eve")
    party(scene, ann, ben)
    ask(scene, ann, "createRoom", "duel")
    ben.process.kill()
    scene.advance(2)
    ann.quickMatch("slow")
    scene.advance(2)
    if returns:
        scene.join("ben")
    scene.advance(25)

    for each in (cat, dan, eve):
        each.quickMatch("slow")
        scene.advance(1)

    assert names(scene.rooms[ann.room.code].playing) == sorted(
        ["ann", "cat", "dan", "ben" if returns else "eve"]
    )


def test_party_with_a_silent_member_is_matched_with_nobody(start):
    scene = start(Slow)
    ann, ben, cat, dan = joinAll(scene, "ann ben cat dan")
    party(scene, cat, dan)
    ann.quickMatch("slow"), ben.quickMatch("slow")
    dan.process.pause()
    scene.advance(9)

    assert ask(scene, cat, "quickMatch", "slow") is RefusalCode.LINE_SILENT and scene.rooms == {}


def test_player_who_is_kicked_while_held_keeps_no_seat_in_the_rematch(start):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben")
    party(scene, ann, ben)
    ask(scene, ann, "createRoom", "duel")
    player = ben.onServer
    ben.process.kill()
    scene.advance(2)
    ask(scene, ann, "createRoom", "duel")

    player.kick("cheating")
    scene.advance(1)

    assert scene.rooms[ann.room.code].room.taken == 1


def test_silence_is_heard_of_on_a_server_that_checks_its_connections_a_few_at_a_time(
    startServer, monkeypatch
):
    monkeypatch.setattr("netgame.frontend.table.HOUSEKEPT_AT_ONCE", 2)
    server = startServer(Town)
    clients = joinAll(server, "ann ben cat dan eve")

    for each in clients:
        each.process.pause()
    server.advance(2)

    assert all(each.onServer.isSilent for each in clients)
