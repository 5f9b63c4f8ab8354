import math

import pytest
from vampires import Vampire

from netgame import events
from netgame.ex0 import Ex0


@pytest.fixture
def server(startServer):
    return startServer(Ex0, Vampire)


def test_only_enemies_do_damage_and_a_kill_heals(server):
    ann, mate, enemy = server.join(team=0), server.join(team=0), server.join(team=1)
    game = server.world.game

    game.hurt(ann.onServer, 30, mate.onServer)
    game.hurt(ann.onServer, 40, enemy.onServer)
    server.advance(0.1)
    assert ann.soldier().health == 60

    game.hurt(enemy.onServer, 100, ann.onServer)
    server.advance(0.1)
    assert ann.soldier().health == 100


def test_a_kill_across_a_border_heals_too(startCluster):
    cluster = startCluster(Ex0, protocols=(Vampire,))
    ann, enemy = cluster.join(team=0), cluster.join(team=1)
    enemy.onServer.teleport(50, 0)
    ann.onServer.world.game.hurt(ann.onServer, 40)
    cluster.advance(1)

    cluster.runUntil(lambda: ann.fire(math.pi / 2) and ann.soldier().kills)
    cluster.advance(0.2)
    assert cluster.ownerOf(ann) != cluster.ownerOf(enemy) and ann.soldier().health == 100


def test_command_is_answered_and_other_chat_passed_on(server):
    ann, ben = server.join(), server.join()

    ann.say("/health")
    ann.say("hello")
    server.advance(0.1)

    assert [line.text for line in ann.received(events.ChatLine)[1:]] == ["Health: 100", "hello"]
    assert [line.text for line in ben.received(events.ChatLine)[1:]] == ["hello"]
