import math

from bodyguard import HEEL, Bodyguard

from netgame.ex0 import Ex0


def test_it_follows_whoever_asks_and_kills_their_enemy(startServer):
    server = startServer(Ex0)
    ann, guard = server.join("Ann", team=1), server.join("Guard", team=None, protocol=Bodyguard)

    ann.say("follow me")
    server.runUntil(lambda: guard.state)
    ann.onServer.teleport(-100, 0)
    guard.onServer.teleport(-170, 0)
    server.advance(3)
    assert guard.me.team == 1
    assert math.hypot(guard.state.x + 100, guard.state.y) <= HEEL

    enemy = server.join("Enemy", team=0)
    enemy.onServer.teleport(guard.state.x - 40, 0)
    server.runUntil(lambda: guard.soldier().kills == 1)
    assert enemy.soldier().deaths == 1
