"""Players with no connection, and a bot's hand on a person's player."""

import pytest

from netgame import events

from .arena import Arena, Score, Steer, Town, do, east, joinAll, names, share


class Filled(Arena):
    """Bots in the free seats."""

    teams = ["red", "blue"]

    def start(self, world):
        while len(world.players) < world.room.size:
            world.addBot("bot", east)

    def joined(self, player):
        if not player.isBot:
            bot = next(each for each in self.world.players.values() if each.isBot)
            self.world.removeBot(bot)
            player.joinTeam(bot.team)


def test_bots_fill_the_free_seats_and_make_way(start):
    scene = start(Filled)
    ann, ben = joinAll(scene, "ann ben")

    world = share(scene, ann, ben, kind="match")
    scene.advance(1)

    assert names(ann.players) == ["ann", "ben", "bot", "bot"]
    assert sorted(each.team for each in ann.players) == [0, 0, 1, 1] and world.room.taken == 2
    ann.leaveRoom(), ben.leaveRoom()
    scene.advance(1)
    assert scene.rooms == {}


def test_bot_makes_one_move_a_tick_through_step_and_moved(start):
    class Counting(Town):
        def moved(self, player, command):
            player.moves = getattr(player, "moves", 0) + 1

    scene = start(Counting)
    ann, bots = scene.join("ann"), []
    do(scene, ann, lambda player: bots.append(player.world.addBot("bot", east)))
    [bot], world = bots, ann.onServer.world
    before, tick = bot.state.x, world.tick

    scene.advance(2)
    do(scene, ann, lambda player: (bot.data.update(a=1), world.saveTogether(bot, player), bot.send(Score(1))))

    assert bot.state.x - before == world.tick - tick and bot.moves == bot.state.x
    assert bot.connection is None and names(ann.players) == ["ann", "bot"]


def test_hook_that_raises_adds_and_removes_no_bot(start, raised):
    scene = start(Town)
    ann, ben = joinAll(scene, "ann ben")
    world = ann.onServer.world
    old = world.addBot("old", east)

    do(scene, ann, lambda player: (world.addBot("new", east), world.removeBot(old), 1 / 0))

    assert raised() == {ZeroDivisionError} and names(world.playing) == names(ben.players) == ["ben", "old"]
    assert "new" not in [each.player.name for each in ben.received(events.PlayerJoined)]


@pytest.mark.parametrize(
    ("autopilot", "error"), [(lambda *_: 1 / 0, ZeroDivisionError), (lambda *_: None, TypeError)]
)
def test_faulty_bot_is_dropped_alone(start, raised, autopilot, error):
    scene = start(Town)
    ann = scene.join("ann")

    do(scene, ann, lambda player: player.world.addBot("bot", autopilot))

    assert raised() == {error} and names(ann.players) == ["ann"]


def test_autopilot_stands_in_for_a_person_who_sees_it_and_takes_over_again(start):
    scene = start(Arena)
    ann = scene.join("ann", roundTrip=0.1)
    share(scene, ann)
    ann.setInput(Steer(-1))

    ann.onServer.autopilot = east
    scene.advance(2)
    assert 34 <= ann.state.x <= ann.onServer.state.x
    ann.onServer.autopilot, corrections = None, ann.corrections
    scene.advance(3)

    assert ann.onServer.state.x < -10 and ann.corrections - corrections <= 1
