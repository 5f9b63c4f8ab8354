"""Alice holds x < 0 and Bob the rest. A player is handed over 8 past the border."""

import random

import pytest

from netgame import Ex0ServerProtocol, Location, Message, events
from netgame.ex0 import FORWARD, FULL_HEALTH, LAUNCHER, RIFLE, Ex0, Move, WeaponAction
from netgame.testing import TWO_SHARDS, Network, SimulatedCluster
from tests.ex0.test_combat import EAST, shoot, soldier, standing
from tests.strict import StrictClient

WEST = -EAST


@pytest.fixture
def cluster(startCluster):
    return startCluster(Ex0)


@pytest.fixture
def plain(tmp_path, monkeypatch):
    """A level 40,000 across, with no walls within it."""
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "plain"  # By this name an original client finds it too.
    path.write_text("1 4 -20000 -20000 20000 -20000 20000 20000 -20000 20000 800 600")
    return path


def seenBy(viewer, player):
    [seen] = [each for each in viewer.world.players.values() if each.name == player.factory.name]
    return viewer.soldier(seen)


def known(original, name):
    [entry] = [each for each in original.known.values() if each.name.decode() == name]
    return entry


def onServer(service, original):
    worlds = [server.world for server in service.servers()]
    return next(each for world in worlds for each in world.players.values() if each.name == original.name)


def originalAt(service, x, y=0, name="original", **options):
    original = StrictClient(service, name, **options).play()
    onServer(service, original).teleport(x, y)
    service.advance(1.5)
    return original


def texts(player):
    return [line.text for line in player.received(events.ChatLine)]


def crossings(cluster):
    return cluster.zeus.transferOutcomes["COMMITTED"]


def test_a_kill_across_the_border_is_scored_and_told_on_both_sides(cluster):
    ann, ben = standing(cluster, -50, name="ann"), standing(cluster, 50, name="ben")
    watchers = [standing(cluster, x, 60) for x in (-50, 50)]
    assert (cluster.ownerOf(ann), cluster.ownerOf(ben)) == ("alice", "bob")

    shoot(cluster, ann, 2)
    assert {seenBy(each, ben).health for each in (ann, ben, *watchers)} == {soldier(ben).health}
    assert soldier(ben).health == pytest.approx(23.25, abs=0.05)

    shoot(cluster, ann, 1)
    for each in (ann, ben, *watchers):
        assert (seenBy(each, ann).kills, seenBy(each, ben).deaths, seenBy(each, ben).alive) == (1, 1, False)
    assert texts(ann) == ["ann killed ben (your kills: 1, deaths: 0)"]
    assert texts(ben) == ["ann killed ben (your kills: 0, deaths: 1)"]
    assert [len(each.received(WeaponAction)) for each in (ann, ben, *watchers)] == [0, 3, 3, 3]

    cluster.advance(3)
    assert {seenBy(each, ben).health for each in (ann, ben, *watchers)} == {FULL_HEALTH}


@pytest.mark.parametrize("roundTrip", [0.0, 0.2, 0.5])
def test_a_shot_at_where_a_runner_is_drawn_across_the_border_hits(cluster, roundTrip):
    shooter, runner = standing(cluster, -60, roundTrip=roundTrip), standing(cluster, 60, -140)
    cluster.advance(5)
    runner.setInput(Move(FORWARD))
    cluster.runUntil(lambda: max(avatar.state.y for avatar in shooter.players) > 1)
    shoot(cluster, shooter, 1)
    cluster.advance(0.5)
    assert soldier(runner).health < 100


def test_a_bullet_passes_over_the_dead_across_the_border(cluster):
    shooter, dead, behind = standing(cluster, -50), standing(cluster, 290), standing(cluster, 310)
    dead.onServer.world.game.hurt(dead.onServer, 100)
    cluster.advance(0.1)
    shoot(cluster, shooter, 1)
    assert soldier(behind).health < 100


@pytest.mark.parametrize("mover", ["shooter", "victim", "watcher"])
@pytest.mark.parametrize("writeSeconds", [0.002, 0.12])
def test_every_hit_counts_once_while_one_of_three_crosses(startCluster, mover, writeSeconds):
    class Tough(Ex0ServerProtocol):
        def adjustDamage(self, damage, attacker):
            return 1

    cluster = startCluster(Ex0, protocols=(Tough,))
    places = {"shooter": (-70, 0), "victim": (70, 0), "watcher": (-70, 40)}
    places[mover] = -10, places[mover][1]
    players = {name: standing(cluster, *at, name=name) for name, at in places.items()}
    original = originalAt(cluster, 70, 40)
    cluster.disk.writeSeconds, before = writeSeconds, crossings(cluster)
    for lap in range(4):
        players[mover].setInput(Move(FORWARD, False, WEST if lap % 2 else EAST))
        for _ in range(7):
            cluster.runUntil(lambda: players["shooter"].fire(EAST))
    players[mover].setInput(Move())
    cluster.advance(2)

    fired = 31 - soldier(players["shooter"]).arsenal.rounds[RIFLE]
    assert crossings(cluster) - before >= 3
    assert fired == 28 or (mover == "shooter" and fired >= 20)
    assert players["shooter"].soldier().arsenal.rounds[RIFLE] == 31 - fired
    assert len(players["watcher"].received(WeaponAction)) == len(original.actions) == fired
    healths = {seenBy(each, players["victim"]).health for each in players.values()}
    assert (
        healths == {known(original, "victim").health} == {soldier(players["victim"]).health} == {100 - fired}
    )


def test_an_order_that_waits_for_its_time_crosses_with_the_shooter(cluster):
    victim, shooter = standing(cluster, 100), originalAt(cluster, 0)
    shooter.move = Move(FORWARD, False, EAST)
    cluster.runUntil(lambda: shooter.pose.x > 3)
    shooter.fire(EAST, shooter.time + 0.5)
    cluster.advance(1)
    assert onServer(cluster, shooter).world is victim.onServer.world and soldier(victim).health < 100


def test_a_grenade_hurts_on_both_sides(cluster):
    thrower = standing(cluster, -390)
    west, east = standing(cluster, -30, 20), standing(cluster, 30, 20)
    thrower.changeWeapon(LAUNCHER)
    shoot(cluster, thrower, 1)
    cluster.advance(3)
    assert soldier(west).health < 100 and soldier(east).health < 100


@pytest.mark.parametrize("victimAt, world", [(-30, "overworld"), (30, "overworld"), (30, "cellar")])
def test_a_killer_who_has_changed_shard_is_credited_once(startCluster, victimAt, world):
    killers = []

    class Coroner(Ex0ServerProtocol):
        def died(self, killer):
            killer.tell("well done")
            killers.append((killer.name, killer.team, self.game.soldier(killer).arsenal.held))

    carol = {"address": "127.0.0.1:25103", "region": {"world": "cellar"}}
    worlds = {"overworld": {}, "cellar": {"level": "cellar"}}
    config = {"worlds": worlds, "shards": TWO_SHARDS["shards"] | {"carol": carol}}
    cluster = startCluster(Ex0, config, protocols=(Coroner,))
    ann, ben = standing(cluster, -390, name="ann", team=1), standing(cluster, victimAt, name="ben")
    soldier(ben).health = 1
    ann.changeWeapon(LAUNCHER)
    shoot(cluster, ann, 1)
    ann.onServer.sendTo(Location(world, 0 if world == "cellar" else 300, -100 if world == "cellar" else 0))
    cluster.advance(4)

    assert cluster.ownerOf(ann) != "alice" and killers == [("ann", 1, LAUNCHER)]
    assert soldier(ann).kills == ann.soldier().kills == 1
    assert [text[:14] for each in (ann, ben) for text in texts(each) if "killed" in text] == [
        "ann killed ben"
    ] * 2


def test_one_who_follows_their_own_grenade_over_the_border_scores_no_kill(cluster):
    ann = standing(cluster, -390, name="ann")
    ann.changeWeapon(LAUNCHER)
    shoot(cluster, ann, 1)
    ann.onServer.teleport(20, 0)
    cluster.advance(2.7)
    assert cluster.ownerOf(ann) == "bob" and (soldier(ann).deaths, soldier(ann).kills) == (1, 0)


def test_one_who_comes_later_is_told_of_health_score_and_weapon_across_the_border(cluster):
    ben = standing(cluster, 50, name="ben")
    soldier(ben).kills = 3
    ben.onServer.world.game.hurt(ben.onServer, 40)
    ben.changeWeapon(LAUNCHER)
    ann, original = standing(cluster, -50), originalAt(cluster, -50, 40)
    seen = seenBy(ann, ben)
    assert (seen.health, seen.kills, seen.arsenal.held, known(original, "ben").health) == (
        60,
        3,
        LAUNCHER,
        60,
    )


@pytest.mark.parametrize("life", ["new", "hurt"])
def test_what_happens_while_a_watcher_is_between_shards_is_not_missed(cluster, life):
    ben, ann, original = standing(cluster, 50, 50, name="ben"), standing(cluster, 0), originalAt(cluster, 0)
    game = ben.onServer.world.game
    game.hurt(ben.onServer, 30)
    for facing, shard in ((EAST, "bob"), (WEST, "alice")):
        frozen = ann.onServer, onServer(cluster, original)
        cluster.disk.writeSeconds, original.move = 0.4, Move(FORWARD, False, facing)
        ann.setInput(original.move)
        cluster.runUntil(lambda frozen=frozen: not any(each.present for each in frozen))
        original.move = Move()
        ann.setInput(Move())
        for _ in range(12):  # Up to the very switch.
            if life == "new":
                soldier(ben).health += 1
                ben.onServer.teleport(50, 50)
            else:
                game.hurt(ben.onServer, 1)
            cluster.advance(0.05)
            if frozen[0].id in cluster.shards[shard].world.players:
                break
        cluster.advance(2)
        assert known(original, "ben").health == soldier(ben).health
        assert seenBy(ann, ben).health == soldier(ben).health


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.long
def test_every_client_agrees_with_the_shards_after_random_hits_lives_and_crossings(loggedErrors, seed):
    cluster, dice = SimulatedCluster(Network(seed), Ex0), random.Random(seed)
    ours = [standing(cluster, -5, name=f"ours{n}") for n in range(2)]
    originals = [originalAt(cluster, 5, name=f"original{n}") for n in range(2)]

    def everyone():
        return [player for each in cluster.servers() for player in each.world.players.values()]

    for _ in range(10):
        cluster.disk.writeSeconds = dice.choice([0.002, 0.04, 0.15])
        for _ in range(40):
            cluster.advance(dice.uniform(0, 0.04))
            for player in dice.sample(everyone(), min(1, len(everyone()))):
                game, roll = player.world.game, dice.random()
                if roll < 0.5:
                    game.hurt(
                        player.world.find(dice.choice(everyone()).id) or player, dice.randint(-3, 9), player
                    )
                elif roll < 0.8:
                    player.teleport(dice.uniform(-30, 30), 0)
                else:
                    player.joinTeam(dice.choice([0, 0, 1, 1, None]))
        cluster.advance(1.5)

        soldiers = {each.name: (each.team, each.world.game.soldier(each)) for each in everyone()}
        truth = {name: (team, it.health) for name, (team, it) in soldiers.items() if team is not None}
        for each in ours:
            assert {it.name: (it.team, each.soldier(it).health) for it in each.world.playing} == truth
            scores = {it.name: each.soldier(it).kills for it in each.world.players.values()}
            assert scores == {name: it.kills for name, (_, it) in soldiers.items()}
        for each in originals:
            assert each.names == sorted(soldiers)
            assert {
                it.name.decode(): (it.team, it.health) for it in each.known.values() if it.team != 2
            } == truth
    assert crossings(cluster) > 20


def test_a_mod_that_needs_its_attackers_data_costs_the_victim_nothing(startCluster, loggedErrors):
    class Bounty(Ex0ServerProtocol):
        def adjustDamage(self, damage, attacker):
            return damage * attacker.data.get("strength", 1)

        def died(self, killer):
            killer.data["bounty"] = 1

    cluster = startCluster(Ex0, protocols=(Bounty,))
    ann, ben = standing(cluster, -50), standing(cluster, 50)
    shoot(cluster, ann, 3)

    assert (soldier(ann).kills, soldier(ben).deaths, ben.inGame) == (1, 1, True)
    assert loggedErrors and all("read-only copy" in str(each) for each in loggedErrors)
    loggedErrors.clear()


def test_a_mod_may_have_its_own_hit_and_hurt(startCluster):
    class Hit(Message):
        pass

    class Brutal(Ex0):
        messages = [*Ex0.messages, Hit]

        def hurt(self, victim, damage, attacker=None):
            victim.data["wounds"] = victim.data.get("wounds", 0) + 1
            super().hurt(victim, 2 * damage, attacker)

    cluster = startCluster(Brutal)
    ann, ben = standing(cluster, -50), standing(cluster, 50)
    shoot(cluster, ann, 1)
    assert ben.onServer.data["wounds"] == 1 and soldier(ben).health == pytest.approx(23.25, abs=0.05)


def test_with_no_radius_the_hidden_stay_on_the_scoreboard_with_their_health(startServer):
    class Foggy(Ex0):
        viewRadius = None

        def sees(self, viewer, subject):
            return False

    server = startServer(Foggy)
    ann, ben = standing(server, -50), standing(server, 50, name="ben")
    shoot(server, ann, 1)
    assert seenBy(ann, ben).health == soldier(ben).health < 100


def test_on_a_very_large_level_the_far_are_neither_listed_nor_hit(startServer, plain):
    server = startServer(Ex0, level=plain)
    shooter, near = standing(server, 0, name="shooter"), standing(server, 2900, name="near")
    beyond, _ = standing(server, -3100, name="beyond"), standing(server, 7000, name="far")
    shoot(server, shooter, 1)
    shoot(server, shooter, 1, WEST)
    server.advance(1)

    assert sorted(each.name for each in shooter.world.players.values()) == ["beyond", "near", "shooter"]
    assert soldier(near).health < 100 == soldier(beyond).health


def test_one_who_has_played_watches_from_where_they_stood(startServer, plain):
    server = startServer(Ex0, level=plain)
    ann, _ = standing(server, 15_000), standing(server, 15_100, name="ben")
    ann.joinTeam(None)
    server.advance(0.5)
    assert [each.name for each in ann.players] == ["ben"]


def test_a_newcomer_watches_from_the_middle_of_the_level(startServer, tmp_path):
    (path := tmp_path / "offset.wwl").write_text("1 4 9000 0 9500 0 9500 500 9000 500 800 600")
    server = startServer(Ex0, level=path)
    server.join("ann")
    watcher = server.join(team=None)
    server.advance(0.3)
    assert [each.name for each in watcher.players] == ["ann"]


# The original clients


def test_an_original_client_sees_hears_hits_and_is_hit_across_the_border(cluster):
    original, ben = originalAt(cluster, -50), standing(cluster, 50, name="ben")
    cluster.advance(1)
    ben.say("hello")
    original.fire(EAST)
    shoot(cluster, ben, 1, WEST)

    assert known(original, "ben").state[1:3] == (50, 0) and original.chat == [("ben", "hello")]
    assert [name for name, _, _ in original.actions] == ["ben"]
    assert known(original, "ben").health == soldier(ben).health == original.me.health < 100


@pytest.mark.parametrize("line", [{}, {"latency": 0.06, "jitter": 0.02}])
def test_original_clients_are_told_nothing_of_a_crossing(cluster, line):
    for x in (-100, 100):
        standing(cluster, x, 40).onServer.world.game.hurt(cluster.servers()[x > 0].world.playing[-1], 10)
    walkers = [originalAt(cluster, -20, y, f"walker{y}", go=not y, **line) for y in (0, 20)]
    clients = [*walkers, originalAt(cluster, 60, 60, "stayer")]
    cluster.advance(2)
    frames, before, silence = [len(each.frames) for each in clients], crossings(cluster), 0
    for _ in range(8 * 20):
        for each in walkers if abs(walkers[0].pose.x) > 15 else ():
            each.move = Move(FORWARD, False, WEST if walkers[0].pose.x > 0 else EAST)
        cluster.advance(0.05)
        gaps = [each.process.seconds() - other.seenAt for each in clients for other in each.known.values()]
        silence = max(silence, *gaps)

    assert crossings(cluster) - before >= 8 and silence < 0.16
    assert [each.frames[count:] for each, count in zip(clients, frames, strict=True)] == [[], [], []]
    assert {len(each.known) for each in clients} == {5}


@pytest.mark.parametrize("way", ["jump", "crash", "login"])
def test_an_original_client_never_lists_a_player_twice(cluster, way):
    original, ben = originalAt(cluster, -50), standing(cluster, 50, name="ben")
    ben.onServer.world.game.hurt(ben.onServer, 10)
    cluster.advance(1)
    shoot(cluster, ben, 1, 0)
    if way == "jump":
        onServer(cluster, original).sendTo(Location("overworld", 100, 0))
    elif way == "crash":
        cluster.kill("alice")
        cluster.start("alice")
    else:
        ben.leave()
        ben = cluster.connect("ben")
    for _ in range(160):
        cluster.advance(0.05)
        assert original.names.count("ben") <= 1
    assert (known(original, "ben").team, known(original, "ben").health) == (0, 90)


def test_an_original_client_with_too_few_slots_is_shown_the_near(startCluster):
    cluster = startCluster(Ex0, {"max_players": 4})
    east = [standing(cluster, x, name=f"east{x}") for x in (400, 300, 290)]
    original, _ = originalAt(cluster, -400), standing(cluster, -300, name="west")
    east[0].onServer.world.game.hurt(east[0].onServer, 10)
    onServer(cluster, original).teleport(-10, 0)
    for number, each in enumerate(east):
        each.onServer.teleport(20 + 20 * number, 0)
    cluster.advance(2)
    assert original.names == ["east290", "east300", "east400", "original"]

    east[0].onServer.teleport(400, 0)
    onServer(cluster, original).teleport(-200, 0)
    cluster.advance(2)
    assert original.names == ["east290", "east300", "original", "west"]

    onServer(cluster, original).teleport(0, 0)
    east[0].onServer.teleport(30, 0)
    cluster.advance(2)
    assert "west" not in original.names and known(original, "east400").health == 90


@pytest.mark.parametrize("how", ["far", "hidden"])
def test_an_original_client_is_not_told_where_an_unseen_life_begins(startServer, plain, how):
    class Foggy(Ex0):
        def sees(self, viewer, subject):
            return how == "far" or subject.state.x < 100

    server = startServer(Foggy, level=plain)
    original, ben = originalAt(server, 0), standing(server, 50, name="ben")
    told = len(original.frames)
    ben.onServer.teleport(15_000 if how == "far" else 200, 0)
    server.advance(1)
    assert [(kind, len(data)) for kind, data in original.frames[told:]] == [(26, 1)]
