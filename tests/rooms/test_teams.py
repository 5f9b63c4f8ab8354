"""Seats that are dealt among teams."""

import pytest

from netgame import Matchmaker, RecordError, Rooms, Ticket
from netgame.game.schema import schemaOf

from .arena import Arena, ask, do, east, joinAll, party, share


class Sides(Arena):
    teams = ("Red", "Blue")
    rooms = {"2v2": Rooms(4, least=2, waitSeconds=2, teams=True), "3v3": Rooms(6, teams=True)}

    def joined(self, player):
        self.log.append(player.team)


def sides(scene, client):
    playing = scene.rooms[client.room.code].playing
    return sorted(" ".join(sorted(each.name for each in playing if each.team == team)) for team in (0, 1))


def test_party_plays_on_one_side_though_strangers_asked_first(start):
    scene = start(Sides)
    ann, ben, cat, dan = joinAll(scene, "ann ben cat dan")
    party(scene, cat, dan)

    for each in (ann, ben, cat):
        each.quickMatch("2v2")
    scene.advance(1.5)
    ann.joinTeam(cat.onServer.team)
    scene.advance(1)

    assert sides(scene, ann) == ["ann ben", "cat dan"]
    assert sorted(scene.rooms[ann.room.code].game.log) == [0, 0, 1, 1]


def test_party_does_not_fill_free_seats_on_two_sides_unless_it_has_the_code(start):
    scene = start(Sides)
    ann, ben, cat, dan = joinAll(scene, "ann ben cat dan")
    party(scene, cat, dan)
    ann.quickMatch("2v2")
    code = ask(scene, ben, "quickMatch", "2v2")

    assert ask(scene, cat, "quickMatch", "2v2") != code and sides(scene, cat) == ["", "cat dan"]
    assert ask(scene, cat, "joinRoom", code) == code
    assert [len(each.split()) for each in sides(scene, cat)] == [2, 2]


def test_three_pairs_are_not_a_three_against_three(start):
    scene = start(Sides)
    a, b, c, d, e, f, g, h = joinAll(scene, "a b c d e f g h")
    for leader, member in ((a, b), (c, d), (e, f)):
        party(scene, leader, member)
        leader.quickMatch("3v3")
    scene.advance(3)
    assert scene.rooms == {}

    g.quickMatch("3v3"), h.quickMatch("3v3")
    scene.advance(3)

    found = [set(each.split()) for each in sides(scene, g)]
    assert [each - {"g", "h"} in ({"a", "b"}, {"c", "d"}, {"e", "f"}) for each in found] == [True, True]
    assert [len(each) for each in found] == [3, 3]


def test_party_that_is_larger_than_a_team_plays_itself_and_a_spectator_has_no_side(start):
    scene = start(Sides)
    *friends, eve = joinAll(scene, "ann ben cat dan eve")
    party(scene, *friends)

    ask(scene, eve, "joinRoom", ask(scene, friends[0], "quickMatch", "2v2"), watch=True)

    assert [len(each.split()) for each in sides(scene, eve)] == [2, 2] and eve.onServer.team is None


def test_game_with_no_teams_is_told():
    with pytest.raises(RecordError, match=r"rooms\['2v2'\].teams needs Flat.teams"):
        schemaOf(type("Flat", (Sides,), {"teams": ()}))


def test_two_threes_play_three_pairs():
    first, *others = (Ticket(dict.fromkeys("abc"[:size], 0), 0, 0, lambda: 0) for size in (3, 3, 2, 2, 2))

    assert Matchmaker(12, 12, 10, teams=2).chooseTickets(first, others) == others


def test_newcomers_even_out_teams_that_the_game_has_changed(start):
    scene = start(Sides)
    ann, ben, cat, dan = joinAll(scene, "ann ben cat dan")
    share(scene, ann, ben, kind="2v2")
    do(scene, ben, lambda player: player.joinTeam(ann.onServer.team))
    scene.advance(1)

    ask(scene, cat, "quickMatch", "2v2"), ask(scene, dan, "quickMatch", "2v2")

    assert sides(scene, ann) == ["ann ben", "cat dan"]


def test_member_who_comes_back_by_code_plays_with_their_party(start):
    scene = start(Sides)
    ann, ben, cat = joinAll(scene, "ann ben cat")
    party(scene, ann, ben)
    code = share(scene, cat, kind="2v2").room.code
    ask(scene, ann, "joinRoom", code)

    ben.leaveRoom()
    scene.advance(1)
    ask(scene, ben, "joinRoom", code)

    assert sides(scene, ann) == ["ann ben", "cat"]


def test_bot_is_on_a_team_when_it_joins(start):
    scene = start(Sides)
    ann = scene.join("ann")
    world = share(scene, ann, kind="2v2")

    do(scene, ann, lambda player: [world.addBot("bot", east) for _ in range(3)] and None)

    assert world.game.log == [0, 1, 0, 1]
