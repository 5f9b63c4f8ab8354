import math

import pytest

from netgame import Ex0ServerProtocol, events
from netgame.ex0 import FORWARD, LAUNCHER, RIFLE, Ex0, Move
from netgame.ex0.messages import WeaponAction
from netgame.ex0.projectiles import bulletDamage
from netgame.ex0.soldier import Action, Arsenal
from tests.strict import StrictClient

EAST = math.pi / 2


@pytest.fixture
def server(startServer):
    return startServer(Ex0)


def standing(server, x, y=0, **options):
    player = server.join(**options)
    player.onServer.teleport(x, y)
    server.advance(1)
    return player


def soldier(player):
    return player.onServer.world.game.soldier(player.onServer)


def shoot(server, player, rounds, facing=EAST):
    for _ in range(rounds):
        server.runUntil(lambda: player.fire(facing))
    server.advance(0.5)


def test_damage_runs_from_a_graze_to_a_centred_hit():
    assert (bulletDamage(math.sqrt(60)), bulletDamage(0)) == pytest.approx((19.18, 38.38), abs=0.01)


def test_three_hits_kill_and_score_and_the_dead_return_after_three_seconds(server):
    shooter, victim = standing(server, -50, name="ann"), standing(server, 50, name="ben")
    shoot(server, shooter, 2)
    assert victim.soldier().health == soldier(victim).health == pytest.approx(23.25, abs=0.05)

    shoot(server, shooter, 1)
    victim.setInput(Move(FORWARD))
    server.advance(2)
    seen = shooter.soldier(shooter.world.players[victim.me.id])
    assert (seen.health, seen.deaths, shooter.soldier().kills, victim.onServer.state.y) == (0, 1, 1, 0)
    assert victim.received(events.ChatLine)[0].text.startswith("ann killed ben")

    server.advance(0.7)
    assert victim.soldier().health == seen.health == 100 and victim.onServer.mobile


def test_a_wall_stops_a_bullet_and_the_nearer_player_takes_it(server):
    shooter, hidden = standing(server, -150, -160), standing(server, -80, -160)
    shoot(server, shooter, 1)
    shooter.onServer.teleport(-50, 0)
    far, near = standing(server, 300), standing(server, 290)
    shoot(server, shooter, 1)
    assert [soldier(each).health < 100 for each in (hidden, far, near)] == [False, False, True]


@pytest.mark.parametrize("roundTrip", [0.0, 0.2, 0.5])
def test_a_shot_at_where_a_runner_is_drawn_hits(server, roundTrip):
    shooter, runner = standing(server, -60, roundTrip=roundTrip), standing(server, 60, -140)
    server.advance(5)
    runner.setInput(Move(FORWARD))
    server.runUntil(lambda: max(avatar.state.y for avatar in shooter.players) > 1)
    shoot(server, shooter, 1)
    server.advance(0.5)
    assert soldier(runner).health < 100


def test_a_clip_empties_and_a_reload_takes_its_time(server):
    shooter, watcher = standing(server, 0), standing(server, -50)
    shoot(server, shooter, 31)
    assert not shooter.fire(EAST) and shooter.reload()
    shoot(server, shooter, 1)

    times = [action.time for action in watcher.received(WeaponAction)]
    assert len(times) == 33 and times[-1] - times[-2] == pytest.approx(2.03, abs=0.01)
    assert all(later >= earlier + 0.1 for earlier, later in zip(times, times[1:], strict=False))
    assert (soldier(shooter).arsenal.rounds[0], soldier(shooter).arsenal.clips[0]) == (30, 5)


def test_a_change_of_weapon_cancels_a_reload():
    arsenal = Arsenal()
    arsenal.apply(Action.FIRE, 1)
    arsenal.apply(Action.RELOAD, 2)
    assert arsenal.apply(Action.CHANGE, 3, LAUNCHER) == 3
    assert (arsenal.apply(Action.FIRE, 3.7), arsenal.apply(Action.FIRE, 9)) == (None, 9)
    assert (arsenal.rounds, arsenal.clips) == ([30, 499], [6, 2])


def test_a_grenade_hurts_its_thrower_too_after_three_seconds(server):
    thrower, bystander = standing(server, 200), standing(server, -100)
    thrower.changeWeapon(LAUNCHER)
    shoot(server, thrower, 1)
    server.advance(2.3)
    assert soldier(thrower).health == 100
    server.advance(0.4)
    assert soldier(thrower).health < 100 == soldier(bystander).health


def test_the_count_of_ammunition_is_put_right_after_lost_commands(server):
    shooter = standing(server, 0, loss=0.3)
    shoot(server, shooter, 20)
    server.advance(4)
    assert shooter.soldier().arsenal.rounds[0] == soldier(shooter).arsenal.rounds[0] > 11


def test_newcomers_are_told_of_health(server):
    shooter, victim = standing(server, -50), standing(server, 50, name="hurt")
    shoot(server, shooter, 1)
    ours, original = server.join(), StrictClient(server).play()
    server.advance(0.2)
    assert ours.soldier(ours.world.players[victim.me.id]).health == soldier(victim).health < 100
    assert (
        next(each for each in original.known.values() if each.name == b"hurt").health
        == soldier(victim).health
    )


def test_changing_team_watching_or_logging_in_again_is_no_heal(server):
    shooter, victim = standing(server, -50), standing(server, 50, name="ben")
    shoot(server, shooter, 1)
    shoot(server, victim, 5)
    health = soldier(victim).health
    for team in (1, None, 0):
        victim.joinTeam(team)
        server.advance(0.2)
    victim.leave()

    again = server.join("ben")
    server.advance(0.2)
    assert again.soldier().health == soldier(again).health == health < 100
    assert (again.soldier().arsenal.rounds[0], again.state.x, again.me.team) == (26, 50, 0)


def test_a_mod_can_turn_friendly_fire_off(startServer):
    class Friendly(Ex0ServerProtocol):
        def adjustDamage(self, damage, attacker):
            return 0 if attacker.team == self.player.team else damage

    server = startServer(Ex0, protocol=Friendly)
    shooter, friend, enemy = standing(server, 0), standing(server, 50), standing(server, -50, team=1)
    shoot(server, shooter, 1)
    shoot(server, shooter, 1, -EAST)
    assert soldier(friend).health == 100 > soldier(enemy).health


def test_watching_while_dead_is_no_way_to_rise_on_the_spot(server):
    player = standing(server, 50)
    server.world.game.hurt(player.onServer, 100)
    player.joinTeam(None)
    server.advance(4)
    player.joinTeam(0)
    server.advance(0.5)
    assert player.soldier().health == 100 and (player.state.x, player.state.y) != (50, 0)


def test_everyone_agrees_on_the_held_weapon_after_a_change_of_team(server):
    ours, original = standing(server, 0), standing(server, 0, version=1)
    for player in (ours, original):
        player.changeWeapon(LAUNCHER)
        server.advance(1)
        player.joinTeam(1)
    watcher = standing(server, 0)
    for player, held in ((ours, LAUNCHER), (original, RIFLE)):
        seen = watcher.soldier(watcher.world.players[player.onServer.id])
        assert player.soldier().arsenal.held == soldier(player).arsenal.held == seen.arsenal.held == held
