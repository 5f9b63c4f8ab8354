"""Prediction in rooms, for spectators and bots, with a view radius and across borders."""

from itertools import pairwise

import pytest

from netgame import Player, Rooms, events
from netgame.testing import Network, SimulatedCluster

from .rink import (
    BAD,
    CLEAN,
    RATE,
    REACH,
    ROCKET_SPEED,
    SPEED,
    Ball,
    Car,
    Drive,
    Rink,
    Rocket,
    drawn,
    frames,
    rink,
    story,
    tap,
)  # fmt: skip

pytestmark = pytest.mark.usefixtures("loggedErrors", "replays")


class Matches(Rink):
    menu, rooms = True, {"match": Rooms(2)}

    def start(self, world):
        world.add(Ball(-100, 0))


def pushes(server, player):
    """Whether the player, starting from rest, pushes the ball with no overlap and no correction."""
    corrections, [ball] = player.corrections, drawn(player, Ball)
    player.setInput(Drive(dx=1))
    gaps = [drawn(player, Ball)[0].x - player.avatar.state.x for _ in frames(server, 1)]
    player.setInput(Drive())
    return (
        min(gaps) > REACH - 0.01 and drawn(player, Ball)[0].x > ball.x and player.corrections == corrections
    )


@pytest.mark.parametrize("start", ["startServer", "startCluster"])
def test_each_room_is_predicted_and_a_spectator_sees_it_smoothly(request, start):
    server = request.getfixturevalue(start)(Matches)
    ann, ben = server.join(**CLEAN), server.join(**CLEAN)
    for _ in range(2):
        ann.createRoom("match")
        server.advance(2)
        ben.joinRoom(ann.room.code, watch=True)
        server.advance(2)
        assert pushes(server, ann)
        tap(ann, fire=True)
        seen = [(ben.players[0].state.x, drawn(ben, Ball)[0].x) for _ in frames(server, 2)]
        assert [ball - car for car, ball in seen] == pytest.approx([REACH] * len(seen))
        assert ben.avatar is None and ben.world.all(Ball) == server.rooms[ann.room.code].all(Ball)
        ann.leaveRoom()
        ben.leaveRoom()
        server.advance(2)
        assert ann.inMenu and ann.things == ben.things == [] and ann.world.things == {}

    for player in (ann, ben):
        assert story(player, Ball) == story(player, Rocket) == ["+0", "-0", "+1", "-1"]


def test_a_held_seat_is_predicted_again_after_a_reconnect(startServer, network):
    server = startServer(Matches)
    ann = server.join(**CLEAN)
    ann.createRoom("match")
    server.advance(2)
    tap(ann, fire=True)
    server.advance(0.1)

    network.reset(ann.process, server.process)
    server.advance(6)

    assert pushes(server, ann) and ann.state.shots == 1
    assert story(ann, Ball) == ["+0", "-0", "+0"] and story(ann)[:2] == ["+0", "-0"]


def test_a_player_may_watch_and_play_again(startServer):
    server = startServer(rink(teams=["red"]))
    server.world.add(Ball(-100, 0))
    ann = server.join(**CLEAN)
    server.advance(1)

    for team in (None, 0):
        ann.joinTeam(team)
        assert all(len(drawn(ann, Ball)) == 1 for _ in frames(server, 1))

    assert pushes(server, ann) and story(ann, Ball) == ["+0"]


def test_bots_and_an_autopilot_are_run_on_with_their_last_command(startServer):
    server = startServer(Rink)
    ann = server.join(**CLEAN)
    bot = server.world.addBot("Bot", lambda player, world: Drive(dx=1))
    ann.onServer.autopilot = lambda player, world: Drive(dx=-1)
    server.advance(2)

    ahead = SPEED * ((ann.time + ann.lead) * RATE - server.world.tick)
    assert [each.state.x for each in ann.players] == pytest.approx(
        [bot.state.x + ahead, ann.onServer.state.x - ahead], abs=0.1
    )


def test_a_player_who_may_not_move_still_sees_the_ball_at_their_own_time(startServer):
    server = startServer(Rink)
    ann = server.join(**CLEAN)
    ann.onServer.mobile = False
    ann.setInput(Drive(dx=1, fire=True))
    ball = server.world.add(Ball(0, 0, 2))
    server.advance(1)

    assert drawn(ann, Ball)[0].x > ball.x and ann.state == Car(-200, 0) and drawn(ann, Rocket) == []
    ann.onServer.mobile = True
    server.advance(1)
    assert ann.onServer.state.x > -100


def test_teleports_are_not_smoothed(startServer):
    server = startServer(Rink)
    ball = server.world.add(Ball(0, 0))
    ann, ben = server.join(**BAD), server.join(**BAD)
    server.advance(1)

    ball.teleport(300, 0)
    ben.onServer.teleport(600, 50)
    seen = {
        each.x
        for _ in frames(server, 1, 200)
        for player in (ann, ben)
        for each in (*player.things, *(avatar.state for avatar in player.players))
    }

    assert seen == {0, 300, -200, 600}


def test_rewound_has_what_is_predicted_at_the_players_own_time(startServer):
    judged = []

    def moved(self, player, drive):
        if drive.fire:
            judged.extend(each.x for each in self.world.rewound(player).things.values() if type(each) is Ball)

    server = startServer(rink(moved=moved))
    ann = server.join(**CLEAN)
    server.world.add(Ball(0, 0, 8))
    server.advance(1)
    tap(ann, fire=True)
    server.runUntil(lambda: ann.state.shots)
    [seen] = drawn(ann, Ball)
    server.advance(1)

    assert judged == pytest.approx([seen.x], abs=0.1)


def test_only_what_is_near_is_predicted(startServer):
    server = startServer(rink(viewRadius=100))
    for x in range(0, 20_000, 500):
        server.world.add(Ball(x, 30))
    server.world.add(Ball(-150, 0))
    ann = server.join(**CLEAN)
    server.advance(1)
    assert pushes(server, ann)

    ann.setInput(Drive(dx=1))
    assert max(len(ann.things) for _ in frames(server, 5)) == 2
    assert ann.corrections == 0 and story(ann, Ball) == ["+0", "+1", "-1", "+2", "-2"]


@pytest.mark.parametrize("radius", [None, 300])
@pytest.mark.parametrize(("line", "seed"), [(CLEAN, 0), (BAD, 1), (BAD, 2)])
@pytest.mark.long
def test_a_crossing_doubles_no_press(line, seed, radius):
    cluster = SimulatedCluster(Network(seed), rink(viewRadius=radius))
    ann, presses = cluster.join(**line), 0
    ann.onServer.teleport(-30, 0)
    cluster.advance(2)
    seen = []

    for number in frames(cluster, 4):
        presses += number % 2
        (tap if number % 2 else lambda player, dx, fire: player.setInput(Drive(dx)))(
            ann, dx=1 if number // 30 % 2 == 0 else -1, fire=True
        )
        seen.append(ann.avatar.state.x)
    cluster.advance(2)

    assert ann.quietTransfers + len(ann.received(events.WorldEntered)) > 6
    assert (presses if line is CLEAN else 0.9 * presses) <= ann.onServer.state.shots <= presses
    assert max(abs(later - earlier) for earlier, later in pairwise(seen)) < 4 * SPEED
    assert len(ann.received(events.Spawned)) == 2


def test_a_rocket_flies_over_a_border_as_one_and_is_then_not_predicted(startCluster):
    cluster = startCluster(rink(viewRadius=600))
    ann, ben = cluster.join(**CLEAN), cluster.join(**CLEAN)
    ann.onServer.teleport(-150, 0)
    ben.onServer.teleport(100, 100)
    cluster.advance(3)

    tap(ann, fire=True)
    seen = [(drawn(ann, Rocket), drawn(ben, Rocket)) for _ in frames(cluster, 2)]

    for player, pictures in zip((ann, ben), zip(*seen, strict=True), strict=True):
        first, last = (numbers := [n for n, each in enumerate(pictures) if each])[0], numbers[-1]
        flight = [rocket for [rocket] in pictures[first : last + 1]]
        assert all(0 <= later.x - earlier.x <= 2 * ROCKET_SPEED for earlier, later in pairwise(flight))
        assert flight[-1].x > 180 and (flight[0].isRemote, flight[-1].isRemote) == (
            player is ben,
            player is ann,
        )
        assert story(player) == ["+0", "-0"]


def test_a_ball_is_pushed_across_a_border_and_simulate_is_given_no_copy(startCluster):
    def simulate(self, world):
        assert not any(each.isRemote for each in (*world.playing, *world.all(Ball)))
        for ball in world.all(Ball):
            ball.x += 2 * bool(world.near(ball.x, ball.y, 40, Player))

    cluster = startCluster(rink(viewRadius=300, simulate=simulate))
    cluster.shards["alice"].world.add(Ball(-100, 0))
    ann = cluster.join(**CLEAN)
    ann.onServer.teleport(-200, 0)
    cluster.advance(1)
    ann.setInput(Drive(dx=1))
    seen = [drawn(ann, Ball) for _ in frames(cluster, 4)]

    [ball] = cluster.shards["bob"].world.all(Ball)
    assert seen[-1] == [ball] and ball.x > 50 and story(ann, Ball) == ["+0"]
    assert max(abs(later.x - earlier.x) for [earlier], [later] in pairwise(seen)) < 5


def test_a_transfer_that_hangs_loses_no_move(startCluster):
    cluster = startCluster(Rink)
    ann = cluster.join(**CLEAN)
    ann.onServer.teleport(-30, 0)
    cluster.advance(2)
    cluster.pause("bob")
    seen = []

    for number in frames(cluster, 2):
        tap(ann, dx=1, fire=number % 6 == 0)
        seen.append(ann.avatar.state.x)
        if number == 100:
            cluster.resume("bob")
    ann.setInput(Drive())
    cluster.advance(2)

    assert ann.onServer.state == Car(-30 + 119 * SPEED, 0, 20)
    assert min(later - earlier for earlier, later in pairwise(seen)) > -0.1


def test_an_owner_who_is_out_of_sight_has_an_id_and_a_team(startServer):
    server = startServer(rink(viewRadius=100, teams=["red", "blue"]))
    ann, ben = server.join(**CLEAN), server.join(team=1)
    ben.onServer.teleport(5000, 0)
    server.world.add(Ball(-150, 0), owner=ben.onServer)
    server.advance(1)

    [ball] = ann.world.all(Ball)
    assert (ball.owner.id, ball.owner.team, ball.owner.present) == (ben.me.id, 1, False)


def test_a_rocket_that_has_ended_does_not_return_when_its_shooter_crosses(startCluster):
    cluster = startCluster(rink(viewRadius=900))
    ann = cluster.join(**CLEAN)
    ann.onServer.teleport(-165, 0)
    cluster.advance(2)

    for fuse in range(46, 70, 2):
        cluster.shards["alice"].world.add(Rocket(-600, fuse, fuse))
    ann.setInput(Drive(dx=1))
    counts = [len(drawn(ann, Rocket)) for _ in frames(cluster, 2, 240)][60:]

    assert ann.quietTransfers == 1 and len(story(ann)) == 24 and counts == sorted(counts, reverse=True)
