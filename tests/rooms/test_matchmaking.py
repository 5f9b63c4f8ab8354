"""Quick matches."""

import pytest

from netgame import Matchmaker, RefusalCode, Rooms, events

from .arena import Arena, Mode, Slow, ask, joinAll, names, party, refusals, share


def rated(scene, **ratings):
    clients = joinAll(scene, " ".join(ratings))
    for client, rating in zip(clients, ratings.values(), strict=True):
        client.onServer.data["rating"] = rating
    return clients


def groups(scene):
    return sorted(names(world.playing) for world in scene.rooms.values())


def test_simultaneous_requests_fill_rooms_and_make_no_more(start):
    scene = start(Arena)
    clients = joinAll(scene, "a b c d e f g h")

    for each in clients:
        each.quickMatch("match")
    scene.advance(0.5)

    assert [len(each) for each in groups(scene)] == [4, 4]
    assert [
        type(each) for each in clients[0].events if "Room" in repr(each) or each == events.Searching()
    ] == [events.Searching, events.RoomEntered]


def test_only_equal_options_are_matched_and_least_start_after_the_wait(start):
    scene = start(Arena)
    ann, ben, cat = joinAll(scene, "ann ben cat")

    (
        ann.quickMatch("match", Mode(ranked=True)),
        ben.quickMatch("match"),
        cat.quickMatch("match", Mode(ranked=True)),
    )
    scene.advance(4.5)
    assert scene.rooms == {}
    scene.advance(20)

    assert groups(scene) == [["ann", "cat"]] and ann.room.options.ranked and ben.searching


def test_window_of_ratings_widens_gradually(start):
    scene = start(Arena)
    clients = rated(scene, ann=1000, ben=2000, cat=1050, dan=2400)

    for each in clients:
        each.quickMatch("duel")
    scene.advance(28)
    assert groups(scene) == [["ann", "cat"]]
    scene.advance(4)

    assert groups(scene) == [["ann", "cat"], ["ben", "dan"]]


def test_free_seats_are_filled_unless_the_room_is_private_locked_or_far_in_rating(start):
    scene = start(Arena)
    ann, ben, cat, dan, eve = rated(scene, ann=1500, ben=1500, cat=3000, dan=1500, eve=1500)
    ask(scene, ann, "createRoom", "duel", private=True)
    share(scene, ben).room.lock()
    share(scene, cat)

    eve.quickMatch("duel")
    scene.advance(3)
    assert eve.searching
    share(scene, dan)
    scene.advance(1)

    assert eve.room.code == dan.room.code


def test_parties_are_matched_whole_by_their_mean(start):
    scene = start(Arena)
    a, b, c, d, e, f = rated(scene, a=1000, b=2000, c=1500, d=1500, e=1500, f=1500)
    party(scene, a, b, c), party(scene, d, e)

    a.quickMatch("match"), d.quickMatch("match")
    scene.advance(1)
    f.quickMatch("match")
    scene.advance(1)

    assert groups(scene) == [["a", "b", "c", "f"]] and d.searching and e.searching


@pytest.mark.parametrize("how", ["cancel", "quit"])
def test_player_who_cancels_or_quits_is_not_matched(start, how):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben")
    ann.quickMatch("duel")
    scene.advance(1)

    ann.cancelSearch() if how == "cancel" else ann.leave()
    scene.advance(0.1)
    ben.quickMatch("duel")
    scene.advance(3)

    assert scene.rooms == {} and refusals(ann) == [RefusalCode.CANCELLED] * (how == "cancel")


def test_cancel_at_any_moment_leaves_no_seat_behind(start):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben")
    world = share(scene, ben)
    for delay in (0, 0.0001, 0.0003, 0.0006, 0.001, 0.002, 0.005):
        ann.quickMatch("duel")
        scene.advance(delay)
        ann.cancelSearch()
        scene.advance(3)

        assert not ann.searching and world.room.taken == len(world.players) == 1 + bool(ann.room)
        ann.leaveRoom()
        scene.advance(1)


def test_search_gives_up_after_ten_minutes(startServer):
    server = startServer(type("Slow", (Arena,), {"tickRate": 1}))
    ann = server.join("ann")

    ann.quickMatch("duel")
    server.advance(602)

    assert refusals(ann) == [RefusalCode.NO_MATCH]


def test_subclass_replaces_the_rule(start):
    class Opposites(Matchmaker):
        def chooseTickets(self, ticket, others):
            far = [each for each in others if abs(each.rating - ticket.rating) >= self.options.laps]
            return far[-1:] or None

    scene = start(type("Odd", (Arena,), {"rooms": {"duel": Rooms(2, options=Mode, matchmaker=Opposites)}}))

    for each in rated(scene, ann=10, ben=11, cat=15):
        each.quickMatch("duel", Mode(laps=5))
    scene.advance(2)

    assert groups(scene) == [["ann", "cat"]]


@pytest.mark.parametrize("choose", [lambda *_: 1 / 0, lambda self, ticket, others: [object()]])
def test_faulty_rule_refuses_the_search_and_harms_nothing_else(start, raised, choose):
    rule = type("Faulty", (Matchmaker,), {"chooseTickets": choose})
    scene = start(type("Odd", (Arena,), {"rooms": {"duel": Rooms(2, matchmaker=rule)}}))
    ann = scene.join("ann")

    assert ask(scene, ann, "quickMatch", "duel") is RefusalCode.ROOM_FAILED and raised()
    assert ask(scene, ann, "createRoom", "duel") == ann.room.code


def test_rating_that_is_no_number_drops_its_player(start, loggedErrors):
    scene = start(Arena)
    [ann] = rated(scene, ann="high")

    ann.quickMatch("duel")
    scene.advance(1)

    assert "rating must return a finite number" in str(loggedErrors.pop()) and not ann.inGame


def test_request_straight_after_a_cancel_is_not_cancelled_too(start):
    scene = start(Arena)
    ann = scene.join("ann")
    ann.quickMatch("duel")
    assert ann.searching
    scene.advance(1)

    ann.cancelSearch(), ann.quickMatch("match")
    scene.advance(1)

    assert refusals(ann) == [RefusalCode.CANCELLED] and ann.searching


def test_quick_match_does_not_lead_straight_back_to_the_room_just_left(start):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben")
    code = share(scene, ann, ben).room.code

    ben.leaveRoom(), ben.quickMatch("duel")
    scene.advance(25)
    assert ben.searching
    scene.advance(7)

    assert ben.room.code == code


def test_one_who_waits_alone_does_not_keep_two_pairs_apart(start):
    scene = start(Slow)
    ann, ben, cat, dan, eve = joinAll(scene, "ann ben cat dan eve")
    party(scene, ben, cat), party(scene, dan, eve)

    for each in (ann, ben, dan):
        each.quickMatch("slow")
        scene.advance(0.5)

    assert names(scene.rooms[ben.room.code].playing) == ["ben", "cat", "dan", "eve"] and ann.searching


def test_rule_is_offered_only_rooms_that_it_may_choose(start):
    class First(Matchmaker):
        def chooseRoom(self, ticket, rooms):
            return next(iter(rooms), None)

    scene = start(type("Hasty", (Arena,), {"rooms": {"duel": Rooms(2, matchmaker=First)}}))
    ann, ben, cat = joinAll(scene, "ann ben cat")
    share(scene, ann), party(scene, ben, cat)

    assert ask(scene, ben, "quickMatch", "duel") == cat.room.code != ann.room.code


def test_nobody_is_matched_with_a_seat_that_is_only_held(start):
    scene = start(Arena)
    ann, ben, cat = joinAll(scene, "ann ben cat")
    share(scene, ann)
    ann.leave()
    scene.advance(10)

    ben.quickMatch("duel")
    cat.quickMatch("duel")
    scene.advance(1)

    assert groups(scene) == [["ann"], ["ben", "cat"]]


def test_search_ends_when_the_client_gives_up(startServer):
    server = startServer(Slow)
    ann = server.join("ann")
    ann.quickMatch("slow")
    server.advance(1)
    assert ann.searching

    server.kill()
    server.runUntil(lambda: any(not each.retrying for each in ann.received(events.Disconnected)), 150)

    assert not ann.searching
