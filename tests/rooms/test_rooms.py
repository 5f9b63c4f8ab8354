"""Getting into a room and out of it, and what stays inside one."""

import gc
import weakref
from pathlib import Path

import pytest

from netgame import Location, RecordError, RefusalCode, Rooms, SetupError, events
from netgame.protocol.rooms import Ask, AskLobby

from .arena import Arena, Ball, Do, Mode, Score, Steer, Town, ask, do, joinAll, listed, names, refusals, share


def test_friends_meet_by_a_code_typed_in_any_way(start):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben", roundTrip=0.1)

    code = ask(scene, ann, "createRoom", "match", Mode(laps=5), private=True)
    assert ask(scene, ben, "joinRoom", f" {code[:3].lower()}-{code[3:]}\n") == code
    ben.setInput(Steer(1))
    scene.advance(1)

    assert names(ann.players) == names(scene.rooms[code].playing) == ["ann", "ben"]
    assert (ben.room.code, ben.room.kind, ben.world.room.options, ben.world.name) == (
        code,
        "match",
        Mode(laps=5),
        "match",
    )
    assert ben.state.x > 15 and ben.corrections == 0 and ben.things == [Ball(0)]
    assert not (ben.inMenu or ben.searching or ben.loading or refusals(ben))


def test_nothing_passes_between_two_rooms(start):
    scene = start(Arena)
    ann, ben, cat, dan = joinAll(scene, "ann ben cat dan")
    one, other = share(scene, ann, ben), share(scene, cat)

    ann.say("ours")
    do(
        scene,
        ann,
        lambda player: (
            player.world.send(Score(1)),
            player.world.add(Ball(9)),
            player.world.data.update(a=1),
        ),
    )

    assert [len(each.received(events.ChatLine)) for each in (ben, cat, dan)] == [1, 0, 0]
    assert [each.received(Score) for each in (ben, cat, dan)] == [[Score(1)], [], []]
    assert (len(ben.things), len(cat.things), names(cat.players), other.data) == (2, 1, ["cat"], {})
    assert one.game is not other.game


def test_message_for_the_cluster_reaches_every_room_and_menu_once(start):
    scene = start(Arena)
    ann, ben, cat = joinAll(scene, "ann ben cat")
    share(scene, ann), share(scene, ben)

    do(scene, ann, lambda player: player.world.sendToCluster(Score(7)))

    assert [each.received(Score) for each in (ann, ben, cat)] == [[Score(7)]] * 3


def test_each_room_has_its_own_level_from_beside_the_game(start):
    class Mapped(Arena):
        rooms = {"duel": Rooms(2, level="pitch.txt")}

    scene = start(Mapped)
    ann, ben = joinAll(scene, "ann ben")
    share(scene, ann).level.append("dug")

    assert (
        share(scene, ben).level
        == ben.world.level
        == Path(__file__).with_name("pitch.txt").read_text().split()
    )


def test_room_closes_when_its_last_player_leaves_and_is_freed(start):
    class Closing(Arena):
        def closing(self, world):
            closed.append(world.room.code)

    scene, closed = start(Closing), []
    ann, ben = joinAll(scene, "ann ben")
    world = weakref.ref(share(scene, ann))
    code = ask(scene, ben, "joinRoom", ann.room.code, watch=True)

    ann.leaveRoom()
    scene.advance(1)

    assert ann.inMenu and ben.inMenu and scene.rooms == {} and listed(scene, ann) == []
    assert ann.received(events.RoomLeft) == [events.RoomLeft(code, "You have left the room.")]
    assert (ask(scene, ann, "joinRoom", code), closed) == (RefusalCode.NO_SUCH_ROOM, [code])
    gc.collect()
    assert world() is None


def test_closing_a_room_saves_and_tells_everyone_after_its_last_message(start):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben", roundTrip=0.1, loss=0.2)
    code = share(scene, ann, ben).room.code

    def finish(player):
        player.world.room.close("Ann has won.")
        player.world.send(Score(3))
        player.data["wins"] = 1

    do(scene, ann, finish)
    scene.advance(2)

    order = [each for each in ben.events if isinstance(each, Score | events.RoomLeft | events.MenuEntered)]
    assert order[1:] == [Score(3), events.RoomLeft(code, "Ann has won."), events.MenuEntered()]
    assert scene.stored(ann).data == ann.onServer.data == {"wins": 1}


def test_hook_that_raises_neither_locks_nor_closes_its_room(start, raised):
    scene = start(Arena)
    ann, ben, cat = joinAll(scene, "ann ben cat")
    room = share(scene, ann, ben).room

    do(scene, ann, lambda player: (room.lock(), room.close(), 1 / 0))

    assert raised() == {ZeroDivisionError} and not ann.inGame
    assert ask(scene, cat, "joinRoom", room.code) == ben.room.code


@pytest.mark.parametrize("hook", ["__init__", "start", "tick", "closing"])
def test_error_in_one_room_harms_no_other(start, raised, hook):
    def fail(self, *arguments):
        if self.world.room and self.world.room.kind == "match":
            raise KeyError(hook)
        getattr(Arena, hook)(self, *arguments)

    scene = start(type("Faulty", (Arena,), {hook: fail}))
    ann, ben = joinAll(scene, "ann ben")
    share(scene, ann)
    ann.setInput(Steer(1))

    answer = ask(scene, ben, "createRoom", "match")
    ben.leaveRoom()
    scene.advance(1)

    assert (answer is RefusalCode.ROOM_FAILED) == (hook in ("__init__", "start"))
    assert raised() == {KeyError} and list(scene.rooms) == [ann.room.code]
    assert ben.inMenu and ann.onServer.state.x > 20


def test_list_has_only_live_rooms_that_are_not_private(start):
    scene = start(Arena)
    ann, ben, cat, dan = joinAll(scene, "ann ben cat dan")
    locked, free = share(scene, ann).room, share(scene, ben).room
    ask(scene, cat, "createRoom", "duel", private=True)
    do(scene, ann, lambda player: locked.lock())

    assert [(e.code, e.taken, e.size, e.locked) for e in listed(scene, dan)] == [
        (free.code, 1, 2, False),
        (locked.code, 1, 2, True),
    ]
    do(scene, ben, lambda player: setattr(free, "private", True))
    assert [each.code for each in listed(scene, dan)] == [locked.code]
    assert listed(scene, dan, "match") == []


def test_locked_room_gives_no_seat_but_may_be_watched(start):
    scene = start(Arena)
    ann, ben, cat = joinAll(scene, "ann ben cat")
    room = share(scene, ann).room
    do(scene, ann, lambda player: room.lock())

    assert ask(scene, ben, "joinRoom", room.code) is RefusalCode.ROOM_LOCKED
    assert ask(scene, ben, "joinRoom", room.code, watch=True) == room.code
    do(scene, ann, lambda player: room.unlock())
    assert ask(scene, cat, "joinRoom", room.code) == room.code


def test_spectators_take_no_seat_and_cannot_play(start):
    scene = start(Arena)
    ann, ben, cat, dan, eve = joinAll(scene, "ann ben cat dan eve")
    world = share(scene, ann, ben)

    answers = [ask(scene, each, "joinRoom", ann.room.code, watch=True) for each in (cat, dan, eve)]
    cat.joinTeam(0)
    do(scene, cat, lambda player: player.joinTeam(0))

    assert answers == [ann.room.code] * 2 + [RefusalCode.TOO_MANY_WATCHERS]
    assert "the limit is 2" in eve.received(events.RoomRefused)[0].reason
    assert names(cat.players) == names(world.playing) == ["ann", "ben"]
    assert (world.room.taken, cat.onServer.isWatcher, cat.state) == (2, True, None)


def test_simultaneous_joins_never_overfill_a_room(start):
    scene = start(Arena)
    ann, *others = joinAll(scene, "ann a b c d e f")
    world = share(scene, ann, kind="match")

    for each in others:
        each.joinRoom(ann.room.code)
    scene.advance(2)

    assert len(world.players) == 4
    assert sorted(sum(map(refusals, others), [])) == [RefusalCode.ROOM_FULL] * 3


def test_asking_twice_makes_one_room(start):
    scene = start(Arena)
    ann = scene.join("ann")

    ann.createRoom("duel")
    ann.createRoom("duel")
    ann.createRoom("match")
    scene.advance(2)

    assert (list(scene.rooms), refusals(ann)) == ([ann.room.code], [RefusalCode.BUSY])


def test_join_that_races_with_closing_ends_in_the_menu_with_one_answer(start):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben")
    for delay in (0, 0.0002, 0.0005, 0.001, 0.002, 0.004, 0.008):
        room, seen = share(scene, ann).room, len(ben.events)
        ben.joinRoom(room.code)
        scene.advance(delay)
        room.close()
        scene.advance(12)

        told = [
            type(e)
            for e in ben.events[seen:]
            if isinstance(e, events.RoomEntered | events.RoomLeft | events.RoomRefused)
        ]
        assert told in ([events.RoomRefused], [events.RoomEntered, events.RoomLeft])
        assert ben.inMenu and not ben.searching and scene.rooms == {}


def test_player_goes_from_one_room_straight_to_another(start):
    scene = start(Arena)
    ann, ben, cat = joinAll(scene, "ann ben cat")
    first, second = share(scene, ann, ben), share(scene, cat)
    ann.onServer.data["gold"] = 3

    assert ask(scene, ann, "joinRoom", first.room.code) is RefusalCode.ALREADY_THERE
    assert ask(scene, ann, "joinRoom", second.room.code) == second.room.code

    assert (names(first.playing), names(second.playing), first.room.taken) == (["ben"], ["ann", "cat"], 1)
    assert ann.onServer.data == {"gold": 3, "quits": 1} and len(ann.received(events.MenuEntered)) == 1


@pytest.mark.parametrize("call", ["quickMatch", "createRoom", "joinRoom", "listRooms", "openRoom"])
def test_game_can_refuse_each_way_in(start, call):
    class Strict(Arena):
        async def vetoRoom(self, player, request):
            asked.append((request.how, request.kind))
            return "Win a game first.\x1b" if player.name == "ben" else None

    scene, asked = start(Strict), []
    ann, ben = joinAll(scene, "ann ben")
    code = share(scene, ann).room.code

    if call == "openRoom":
        do(scene, ben, lambda player: player.world.openRoom("duel", player))
    else:
        ask(scene, ben, call, code if call == "joinRoom" else "duel")

    assert ben.received(events.RoomRefused) == [events.RoomRefused(RefusalCode.VETOED, "Win a game first.")]
    assert call.startswith(asked[-1][0]) and asked[-1][1] == "duel" and ben.inMenu and not ben.searching


def test_player_dropped_in_a_search_is_not_told_of_a_party_that_they_lack(start, loggedErrors):
    class Broken(Arena):
        def vetoRoom(self, player, request):
            raise KeyError

    scene = start(Broken)
    ann = scene.join("ann")

    ann.quickMatch("duel")
    scene.advance(1)

    assert [each.code for each in ann.received(events.RoomRefused)] == [RefusalCode.CANCELLED]
    assert isinstance(loggedErrors.pop(), KeyError) and not ann.inGame


def test_second_login_in_a_search_is_not_told_of_a_party_that_the_player_lacks(start):
    scene = start(Arena)
    ann = scene.join("ann")
    ann.quickMatch("duel")
    scene.advance(1)

    again = scene.join("ann")
    scene.advance(5)

    told = [each.code for client in (ann, again) for each in client.received(events.RoomRefused)]
    assert told == [RefusalCode.CANCELLED] and not again.searching


@pytest.mark.parametrize(
    ("kind", "options", "code"),
    [
        ("match", b"\x01", "BAD_OPTIONS"),
        ("match", b"\0" * 9999, "BAD_OPTIONS"),
        ("x" * 9999, b"", "UNKNOWN_KIND"),
    ],
)
def test_options_from_a_changed_client_are_checked(start, kind, options, code):
    scene = start(Arena)
    ann = scene.join("ann")

    ann.factory.lobby.send(AskLobby(Ask.CREATE_ROOM, kind, options).pack())
    scene.advance(1)

    assert (refusals(ann), scene.rooms) == ([code], {})


def test_mistake_in_a_request_raises_where_it_is_made(startServer):
    ann = startServer(Arena).join("ann")

    with pytest.raises(ValueError, match=r"has no kind 'dual' \(there are: duel, match\)"):
        ann.quickMatch("dual")
    with pytest.raises(RecordError, match="the options of 'match' are Mode"):
        ann.createRoom("match", Steer())


def test_guesses_are_limited_by_address_and_not_by_identity(start):
    scene = start(Arena)
    ann = scene.join("ann", ip="127.0.0.7")
    code = ask(scene, ann, "createRoom", "duel", private=True)
    guessers = joinAll(scene, "a b c", ip="127.0.0.9")

    for each in guessers * 4:
        ask(scene, each, "joinRoom", "AAAAAA")

    assert sum(map(refusals, guessers), []).count(RefusalCode.NO_SUCH_ROOM) == 10
    assert ask(scene, guessers[0], "joinRoom", code) is RefusalCode.TOO_MANY_GUESSES
    assert "the limit is 10" in guessers[0].received(events.RoomRefused)[-1].reason
    assert ask(scene, scene.join("ben", ip="127.0.0.8"), "joinRoom", code) == code


def test_client_has_limits_on_requests_and_on_new_rooms(start):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben")

    for _ in range(12):
        ann.listRooms("duel")
    answers = [ask(scene, ben, "createRoom", "duel") for _ in range(6)]

    assert (len(ann.received(events.RoomList)), refusals(ann)) == (10, [RefusalCode.TOO_MANY_REQUESTS] * 2)
    assert answers[-1] is RefusalCode.TOO_MANY_ROOMS and list(scene.rooms) == [answers[-2]]


def test_server_has_a_limit_on_rooms_for_which_a_quick_match_waits(startServer):
    server = startServer(Arena, maxRooms=1)
    ann, ben, cat = joinAll(server, "ann ben cat")
    ask(server, ann, "createRoom", "duel", private=True)

    assert ask(server, ben, "createRoom", "duel") is RefusalCode.SERVERS_FULL
    assert "the limit is 1" in ben.received(events.RoomRefused)[0].reason
    ben.quickMatch("duel"), cat.quickMatch("duel")
    server.advance(3)
    assert ben.searching
    ann.leaveRoom()
    server.runUntil(lambda: ben.room and cat.room)


def test_players_return_from_a_room_to_where_they_stood(start):
    scene = start(Town)
    ann, ben = joinAll(scene, "ann ben")
    do(scene, ann, lambda player: player.teleport(-30, 7))

    do(scene, ann, lambda player: player.world.openRoom("match", [player, ben.onServer], Mode(laps=9)))
    scene.runUntil(lambda: ann.room and ben.room and ann.state)
    assert (ann.state.x, ann.room.options.laps, ann.room.code) == (0, 9, ben.room.code)
    ann.setInput(Steer(1))
    do(
        scene,
        ann,
        lambda player: (player.data.update(gem=1), player.world.saveTogether(player, player.world)),
    )
    ann.setInput(Steer(0))

    saved = scene.stored(ann)
    assert (saved.data, saved.state, saved.location.x) == ({"gem": 1}, {"x": -30, "y": 7}, -30)
    do(scene, ann, lambda player: player.world.room.close())
    scene.advance(1)
    assert (ann.room, ann.state.x, ann.state.y, ann.onServer.data) == (None, -30, 7, {"gem": 1})
    assert names(ann.players) == ["ann", "ben"] and not ann.received(events.MenuEntered)


def test_game_sends_a_player_from_a_room_to_a_place(start):
    scene = start(Town)
    ann = scene.join("ann")
    world = ann.world.name
    share(scene, ann)

    do(scene, ann, lambda player: player.sendTo(Location("duel", 5, 5)))
    assert (ann.room.kind, ann.state.x) == ("duel", 5)
    do(scene, ann, lambda player: player.sendTo(Location(world, -44, 2)))
    scene.advance(1)

    assert (ann.room, ann.world.name, ann.state.x, scene.rooms) == (None, world, -44, {})


def test_message_sent_on_the_way_into_a_room_is_acted_on_once(start):
    class Counting(Arena):
        def onScore(self, player, score):
            player.data.setdefault("heard", []).append(score.goals)

    scene = start(Counting)
    ann, ben = joinAll(scene, "ann ben", roundTrip=0.02)
    code = share(scene, ben).room.code

    ann.joinRoom(code)
    for number in range(40):
        ann.send(Score(number))
        scene.advance(0.002)
    scene.advance(1)

    assert (ann.room.code, ann.onServer.data["heard"]) == (code, list(range(40)))


def test_message_meant_for_a_room_that_has_just_closed_does_not_reach_the_menu(start):
    scene = start(Arena)
    ann = scene.join("ann", roundTrip=0.2)
    room = share(scene, ann).room

    ann.send(Do("would raise"))
    room.close()
    scene.advance(1)
    do(scene, ann, lambda player: player.data.update(inMenu=player.world.isMenu))

    assert ann.onServer.data == {"inMenu": True}


@pytest.mark.parametrize(
    ("rooms", "words"),
    [
        ([Rooms(2)], "rooms must be a dict"),
        ({"a": Rooms(0)}, r"rooms\['a'\].size must be a whole number from 1"),
        ({"a": Rooms(2, least=3)}, "least must be a whole number from 1 to 2"),
        ({"a": Rooms(2, options=Mode())}, "options must be a subclass of Record"),
        ({"a": Rooms(2, level="nowhere.txt")}, r"rooms\['a'\].level: .*nowhere.txt"),
    ],
)
def test_mistake_in_the_kinds_stops_the_start(startServer, rooms, words):
    with pytest.raises((RecordError, SetupError), match=words):
        startServer(type("Wrong", (Arena,), {"rooms": rooms}))


def test_only_the_game_leads_into_a_kind_that_is_its_own(start):
    scene = start(type("Caves", (Town,), {"rooms": {"cave": Rooms(2, gameOnly=True)}}))
    ann, ben = joinAll(scene, "ann ben")
    do(scene, ann, lambda player: player.world.openRoom("cave", player))

    for call in ("quickMatch", "createRoom", "listRooms"):
        assert ask(scene, ben, call, "cave") is RefusalCode.GAME_ONLY
    assert ask(scene, ben, "joinRoom", ann.room.code) is RefusalCode.GAME_ONLY


@pytest.mark.parametrize(
    ("busy", "told"),
    [("ann", ["MEMBER_BUSY"] * 2), ("ben", ["MEMBER_BUSY"] * 2), ("ann ben", [None, "BUSY"])],
)
def test_room_that_the_game_cannot_open_for_one_who_is_searching_is_refused_aloud(start, busy, told):
    scene = start(Town)
    ann, ben = joinAll(scene, "ann ben")
    for each, kind in ((ann, "duel"), (ben, "match")):
        if each.factory.name in busy:
            each.quickMatch(kind)
    scene.advance(0.5)

    do(scene, ann, lambda player: player.world.openRoom("duel", [player, ben.onServer]))

    assert [next(iter(refusals(each)), None) for each in (ann, ben)] == told


def test_player_who_is_sent_to_no_world_stays_in_their_room(start):
    scene = start(Town)
    ann = scene.join("ann")
    code = share(scene, ann).room.code

    do(scene, ann, lambda player: player.sendTo(Location("atlantis")))

    assert ann.room.code == code and "no way to atlantis" in ann.received(events.ChatLine)[-1].text


def test_update_that_brings_rooms_needs_nothing_more(start):
    scene = start(type("Flat", (Town,), {"rooms": {}}))
    scene.join("ann")

    scene.update(Town)
    ann = scene.join("ann")

    assert ask(scene, ann, "createRoom", "duel") == ann.room.code


@pytest.mark.parametrize("when", ["before", "after", "closing"])
def test_player_who_is_sent_somewhere_as_the_room_closes_goes_there(start, when):
    def send(moment, player):
        if moment == when:
            player.sendTo(exit)

    class Exiting(Town):
        def closing(self, world):
            send("closing", world.playing[0]) if world.playing else None

    scene = start(Exiting)
    ann = scene.join("ann")
    exit = Location(ann.world.name, 50, 60)
    world = share(scene, ann)

    do(scene, ann, lambda player: (send("before", player), world.room.close(), send("after", player))[1])
    scene.advance(1)

    assert ann.onServer.location == exit
