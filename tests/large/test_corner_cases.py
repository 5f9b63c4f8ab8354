"""Large worlds with a game's bugs, odd things, and borders that close or move."""

from decimal import Decimal

import pytest
from twisted.internet.defer import Deferred

from netgame import Game, Player, Private, Record, Thing, Unsent, events, f32, u16
from tests.large.steppe import (
    EAST,
    QUARTERS,
    WEST,
    Blow,
    Cart,
    Rock,
    Shout,
    Spot,
    Steppe,
    Stride,
    Wall,
    Wolf,
    join,
    places,
    put,
    shard,
    steppe,
    worldAt,
)


def test_things_added_and_removed_in_introduce_reach_the_clients(startServer):
    def introduce(self, viewer, player):
        if (viewer.name, player.name) == ("Ann", "Ben"):
            self.world.remove(self.world.all(Wall)[0])
            self.world.add(Rock(7, 7))

    server = startServer(steppe(introduce=introduce))
    put(server, Wall(5, 5))
    ann = join(server, "Ann", 0, 0)
    server.join("Ben")
    server.advance(2)
    assert places(ann) == [(7, 7)]


def test_thing_added_in_introduce_does_not_hide_those_of_the_next_tick(startServer):
    due = []

    def introduce(self, viewer, player):
        if (viewer.name, player.name) == ("Ann", "Ben"):
            self.world.add(Rock(7, 7))
            due.extend([10, 20, 30])

    def tick(self, world):
        while due:
            world.add(Wall(due.pop(), 9))

    server = startServer(steppe(introduce=introduce, tick=tick))
    ann = join(server, "Ann", 0, 0)
    server.join("Ben")
    server.advance(2)
    assert places(ann, Wall) == [(10, 9), (20, 9), (30, 9)]


class Mule(Thing, crosses=True):
    x: f32
    y: f32
    load: list[u16] = []


class Chest(Thing):
    x: f32
    y: f32
    loot: Private[list[u16]] = []


def leadOverloadedMuleAcross(cluster):
    mule = put(cluster, Mule(-5, 0))
    cluster.advance(1)
    mule.load = list(range(600))
    cluster.advance(0.2)
    mule.x = 5
    cluster.advance(4)


def test_thing_that_has_grown_too_large_is_not_lost_at_a_border(startCluster, loggedErrors):
    cluster = startCluster(steppe(things=[Wall, Wolf, Mule]))
    leadOverloadedMuleAcross(cluster)
    loggedErrors.clear()
    assert sum(len(each.world.all(Mule)) for each in cluster.servers()) == 1


def test_spectator_whose_viewpoint_is_cleared_sees_from_where_they_stood(startCluster):
    cluster = startCluster(Steppe)
    eye = join(cluster, "Eye", -500, 0)
    put(cluster, Rock(-500, 5))
    eye.onServer.joinTeam(None)
    eye.onServer.viewpoint = (500, 0)
    cluster.advance(2)
    assert cluster.ownerOf(eye) == "bob"
    eye.onServer.viewpoint = None
    cluster.advance(3)
    assert places(eye) == [(-500, 5)]


def test_player_at_a_closed_border_can_be_teleported_to_an_open_shard(startCluster):
    cluster = startCluster(Steppe, QUARTERS)
    ann = join(cluster, "Ann", -5, -300)
    cluster.kill("bob")
    ann.setInput(Stride(1))
    cluster.advance(3)
    ann.setInput(Stride())
    ann.onServer.teleport(-300, 300)  # As a respawn in carol's town would.
    cluster.advance(10)
    assert (cluster.ownerOf(ann), round(ann.state.y)) == ("carol", 300)


class Trap(Thing):
    x: f32
    y: f32
    isHidden: Unsent[bool] = False


def test_thing_hidden_by_an_unsent_field_is_hidden_across_the_border(startCluster):
    game = steppe(things=[Wall, Wolf, Trap], sees=lambda s, v, it: not (isinstance(it, Trap) and it.isHidden))
    cluster = startCluster(game)
    ann, ben = join(cluster, "Ann", -20, 0), join(cluster, "Ben", 20, 0)
    put(cluster, Trap(-5, 0, True))
    cluster.advance(1)
    assert (places(ann), places(ben)) == ([], [])


def test_mail_reaches_the_owner_of_a_thing_who_left_for_the_next_shard_a_minute_ago(startCluster):
    cluster = startCluster(Steppe)
    ann = join(cluster, "Ann", -500, 0)
    world = worldAt(cluster, -500, 0)
    rock = world.add(Rock(-500, 5), owner=ann.onServer)
    ann.onServer.teleport(500, 0)
    cluster.advance(50)
    world.post(rock.owner, Blow(1))
    cluster.advance(2)
    assert ann.onServer.data.get("blows") == [1]


def test_copy_changed_in_step_does_not_get_other_players_dropped(startCluster, loggedErrors):
    def step(self, spot, stride, world):
        if stride.dy:
            for rock in world.near(spot.x, spot.y, 50, Rock):
                rock.marks.append(1)  # The game's bug, which only Ann's move meets.
        return spot

    def onShout(self, player, shout):
        for other in self.world.near(player.state.x, player.state.y, 20, Player):
            other.state.y += 1

    cluster = startCluster(steppe(step=step, onShout=onShout))
    ann = join(cluster, "Ann", -20, 0)
    cy, _ = join(cluster, "Cy", -900, 0), join(cluster, "Di", -905, 0)
    put(cluster, Rock(5, 0))
    cluster.advance(1)
    ann.setInput(Stride(0, 1))
    cluster.advance(0.2)
    ann.leave()
    cluster.advance(5)
    cy.send(Shout())
    cluster.advance(1)
    loggedErrors.clear()
    assert not cy.received(events.Disconnected)


@pytest.mark.parametrize("fault", ["unsent", "decimal"])
def test_thing_with_a_stray_place_does_not_stop_every_update(startServer, loggedErrors, fault):
    class Lair(Thing):
        x: Unsent[float] = 0.0
        y: Unsent[float] = 0.0

    server = startServer(steppe(things=[Wall, Wolf, Lair]))
    ann = join(server, "Ann", 0, 0)
    put(server, Wall(9, 9))
    world = worldAt(server, 0, 0)
    world.add(Lair(None, 5) if fault == "unsent" else Wall(Decimal(500), 5))
    server.advance(2)
    assert (9, 9) in places(ann, Wall)


def test_older_game_with_a_name_like_a_new_one_still_starts(startServer):
    class Old(Game[Stride, Spot]):
        def step(self, spot, stride, world):
            return spot

    Old.VIEW_RADIUS = 300

    assert startServer(Old).join("Ann").inGame


def test_closed_border_holds_in_a_game_with_its_own_locate(startCluster):
    class At(Record):
        east: f32 = -5.0
        north: f32 = 0.0

    class Old(Game[Stride, At]):
        def step(self, at, stride, world):
            return At(at.east + stride.dx, at.north)

        def locate(self, at):
            return at.east, at.north, 0.0

    cluster = startCluster(Old)
    ann = cluster.join("Ann")
    cluster.kill("bob")
    ann.setInput(Stride(1))
    cluster.advance(10)
    assert ann.onServer.state.east < 5


def test_oversized_things_do_not_keep_the_link_broken(startCluster, loggedErrors):
    cluster = startCluster(steppe(things=[Wall, Wolf, Chest]))
    ann, ben = join(cluster, "Ann", -20, 0), join(cluster, "Ben", 20, 0)
    chest = put(cluster, Chest(-5, 0, list(range(600))))
    cluster.advance(1)
    chest.owner = ann.onServer
    cluster.advance(1)
    for n in range(40):
        chest.y = n % 5
        cluster.advance(0.1)
    loggedErrors.clear()
    assert not ben.received(events.PlayerLeft)


def test_oversized_thing_at_a_border_does_not_harm_bystanders(startCluster, loggedErrors):
    cluster = startCluster(steppe(things=[Wall, Wolf, Mule]))
    join(cluster, "Ann", -20, 0)
    ben = join(cluster, "Ben", 20, 0)
    leadOverloadedMuleAcross(cluster)
    loggedErrors.clear()
    assert not ben.received(events.PlayerLeft)


def test_player_whom_a_redrawn_border_has_left_behind_still_sees_around_them(startCluster):
    cluster = startCluster(steppe(things=[Wall, Wolf, Cart]), {"max_players": 1})
    join(cluster, "Ben", 900, 0)
    ann = join(cluster, "Ann", -100, 0)
    put(cluster, Cart(-100, 5))
    cluster.advance(1)
    shards = {"alice": shard(0, x=[None, -500]), "bob": shard(1, x=[-500, None])}
    cluster.reload({"max_players": 1, "shards": shards})
    cluster.advance(5)
    assert (cluster.ownerOf(ann), places(ann)) == ("alice", [(-100, 5)])


def test_bot_that_respawns_on_a_far_shard_is_put_back_or_meets_its_walls(startCluster):
    cluster = startCluster(steppe(spawn=lambda self, player: Spot(500 if player.state else -5, 0)))
    bot = worldAt(cluster, -5, 0).addBot("Bot", lambda player, world: Stride(-1 * (player.state.x > 0)))
    put(cluster, Wall(490, 0))
    cluster.advance(1)
    bot.respawn()
    cluster.advance(3)
    assert not 5 < bot.state.x < 490


def test_message_about_a_thing_that_comes_and_goes_in_one_hook_reaches_those_near(startServer):
    def onShout(self, player, shout):
        blast = self.world.add(Rock(5, 5))
        self.world.send(Shout(7), about=blast)
        self.world.remove(blast)

    heard = []
    for radius in None, 100:
        server = startServer(steppe(viewRadius=radius, onShout=onShout))
        ann = join(server, "Ann", 0, 0)
        ann.send(Shout())
        server.advance(1)
        heard.append(ann.received(Shout))
        ann.leave()
        server.stop()
    assert heard == [[Shout(7)]] * 2


def test_thing_hidden_by_its_owners_team_stays_hidden_when_the_owner_is_far(startCluster):
    def sees(self, viewer, it):
        return isinstance(it, Player) or it.owner is None or it.owner.team == viewer.team

    cluster = startCluster(steppe(teams=("red", "blue"), sees=sees))
    ann, ben = join(cluster, "Ann", -900, 0, team=0), join(cluster, "Ben", 20, 0, team=0)
    eye = join(cluster, "Eye", 20, 0, team=1)
    eye.onServer.joinTeam(None)
    worldAt(cluster, -5, 0).add(Rock(-5, 0), owner=ann.onServer)
    cluster.advance(1)
    assert (places(ben), places(eye)) == ([(-5, 0)], [])


def test_near_does_not_find_the_copy_of_a_thing_with_an_unsent_place_at_the_origin(startCluster):
    class Lair(Thing):
        x: Unsent[float] = 0.0
        y: Unsent[float] = 0.0

    cluster = startCluster(steppe(things=[Wall, Wolf, Lair]))
    put(cluster, Lair(-50, 5000))
    cluster.advance(2)
    assert worldAt(cluster, 5, 0).near(0, 0, 10) == []


def test_respawn_on_an_open_shard_works_after_walking_back_from_a_closed_border(startCluster):
    cluster = startCluster(Steppe, QUARTERS)
    ann = join(cluster, "Ann", -5, -300)
    cluster.kill("bob")
    ann.setInput(Stride(1))
    cluster.advance(9)
    ann.setInput(Stride(-2))
    cluster.advance(2)
    ann.setInput(Stride())
    ann.onServer.teleport(-300, 300)
    cluster.advance(10)
    assert cluster.ownerOf(ann) == "carol"


def test_near_after_a_change_of_state_does_not_locate_every_player(startServer):
    class Hero(Record):
        at: Spot
        wear: u16 = 0

    class Own(Game[Stride, Hero]):
        viewRadius = 100

        def step(self, hero, stride, world):
            return Hero(Spot(hero.at.x + stride.dx, 0), hero.wear)

        def locate(self, hero):
            calls.append(1)
            return hero.at.x, hero.at.y, 0.0

        def place(self, hero, x, y, z):
            return Hero(Spot(x, y), hero.wear)

        def moved(self, player, stride):
            player.state.wear += 1
            self.world.near(player.state.at.x, 0, 1, Player)

    calls, server = [], startServer(Own)
    for n in range(200):
        worldAt(server, 0, 0).addBot(f"b{n}", lambda player, world: Stride(1)).teleport(1000 * n, 0)
    server.advance(0.2)
    calls.clear()
    server.advance(0.25)
    assert len(calls) / 5 < 10 * 200


def test_blow_that_lands_just_before_a_drain_is_kept(startCluster, loggedErrors):
    class Hero(Record):
        x: f32
        y: f32
        wounds: u16 = 0

    class Fight(Game[Stride, Hero]):
        mail = [Blow]

        def step(self, hero, stride, world):
            return hero

        def onBlow(self, target, blow):
            target.state.wounds += 1

    shards = {"alice": shard(0, x=WEST), "bob": shard(1, x=EAST), "spare": shard(2)}
    cluster = startCluster(Fight, {"shards": shards})
    ann = join(cluster, "Ann", 20, 0)
    Deferred.fromCoroutine(cluster.operator.status())
    cluster.advance(3.01)
    player, blows = ann.onServer, 0
    Deferred.fromCoroutine(cluster.operator.drain("bob"))
    while player.present:
        player.guard(player.world.post, player, Blow())  # As a message's handler does, between two ticks.
        blows += 1
        cluster.advance(0.01)
    cluster.advance(3)
    loggedErrors.clear()
    assert (cluster.ownerOf(ann), ann.onServer.state.wounds) == ("spare", blows)


def test_player_who_goes_back_to_their_save_after_a_crash_is_introduced_again(startCluster):
    def introduce(self, viewer, player):
        if player.name == "Ann":
            viewer.send(Shout(player.data.get("gold", 0)))

    shards = {"alice": shard(0, x=WEST), "bob": shard(1, x=EAST), "spare": shard(2)}
    spawn = {"world": "overworld", "x": 10, "y": 0}
    cluster = startCluster(steppe(introduce=introduce), {"shards": shards, "spawn": spawn})
    cluster.advance(1)
    ann = cluster.join("Ann")
    cluster.advance(0.2)
    ann.onServer.data["gold"] = 5  # Not saved yet.
    ben = join(cluster, "Ben", -20, 0)
    assert ben.received(Shout)[-1] == Shout(5)
    cluster.kill("bob")
    cluster.advance(10)
    assert ben.received(Shout)[-1] == Shout(ann.onServer.data.get("gold", 0))


@pytest.mark.parametrize("roundTrip", [0.0, 0.1, 0.25])
def test_message_is_judged_within_half_a_tick_of_what_was_drawn(startServer, roundTrip):
    judged, drawn = [], []

    def onShout(self, player, shout):
        judged.extend(each.y for each in self.world.rewound(player).things.values())

    server = startServer(steppe(onShout=onShout))
    ann = join(server, "Ann", 0, 0, roundTrip=roundTrip)
    server.advance(3)
    put(server, Wolf(0, -90, dy=1))
    server.advance(1)

    for _ in range(20):
        drawn.append(ann.things[0].y)
        ann.send(Shout())
        server.advance(0.107)
    server.advance(0.5)

    assert judged == pytest.approx(drawn, abs=0.6)


def test_thing_that_goes_out_of_sight_and_is_back_at_once_is_drawn_once(startCluster):
    cluster = startCluster(Steppe)
    ann = join(cluster, "Ann", -10, 0, roundTrip=0.2)
    put(cluster, Rock(5, 0))
    cluster.advance(1)
    cluster.cut("alice", "bob")
    cluster.runUntil(lambda: ann.received(events.ThingRemoved))

    ann.onServer.teleport(10, 0)

    for _ in range(100):
        cluster.advance(0.01)
        assert len(ann.things) <= 1
    assert places(ann) == [(5, 0)]
