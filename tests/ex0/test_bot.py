import math
from itertools import pairwise

import pytest

from netgame.ex0 import LAUNCHER, RIFLE, Ex0, Ex0Bot, Ex0ServerProtocol
from netgame.ex0.bot import walking
from netgame.ex0.messages import Loadout
from netgame.game import events
from netgame.game.level import LevelFile
from netgame.testing import Network, SimulatedServer


def addBot(server, name=None):
    bot = server.connect(name, protocol=Ex0Bot)
    server.runUntil(lambda: bot.state is not None)
    return bot


@pytest.mark.parametrize("level", ["arena", "cellar"])
def test_bot_keeps_moving_and_crosses_the_middle_often(startServer, level):
    server = startServer(Ex0, level=LevelFile.load(Ex0, level))
    bot, path = addBot(server), []

    for _ in range(120):
        server.advance(1)
        path.append((bot.state.x, bot.state.y))

    steps = [math.dist(*pair) for pair in pairwise(path)]
    assert sum((a[0] < 0) != (b[0] < 0) for a, b in pairwise(path)) >= 8
    assert min(sum(steps[start : start + 3]) for start in range(len(steps) - 2)) > 40
    assert bot.corrections == 0


def test_bots_make_even_teams_and_kill_each_other(startServer):
    server = startServer(Ex0)
    bots = [addBot(server) for _ in range(4)]

    server.runUntil(lambda: sum(bot.soldier().kills for bot in bots) >= 2, timeout=120)

    assert sorted(bot.me.team for bot in bots) == [0, 0, 1, 1]


@pytest.mark.parametrize("seed", range(12))
def test_bot_joins_the_smaller_team_though_an_update_overtakes_the_roster(loggedErrors, seed):
    server = SimulatedServer(Network(seed), Ex0)
    server.join(team=0), server.join(team=0)

    bot = server.connect(protocol=Ex0Bot, roundTrip=0.3, jitter=0.03)
    server.runUntil(lambda: bot.state)

    assert bot.onServer.team == 1


def test_bot_without_bullets_takes_the_launcher(startServer):
    server = startServer(Ex0)
    bot = addBot(server)
    arsenal = server.factory.simulation.game.soldier(bot.onServer).arsenal

    arsenal.rounds[RIFLE] = arsenal.clips[RIFLE] = 0
    bot.onServer.send(Loadout(arsenal))
    server.advance(1)

    assert arsenal.held == LAUNCHER


def test_bot_walks_from_shard_to_shard(startCluster):
    cluster = startCluster(Ex0)
    bot = addBot(cluster)

    cluster.runUntil(lambda: cluster.zeus.transferOutcomes["COMMITTED"] >= 3, timeout=120)

    assert not bot.received(events.Disconnected)


def test_bots_kill_each_other_across_the_border(startCluster):
    wasRemote = []

    class Coroner(Ex0ServerProtocol):
        def died(self, killer):
            wasRemote.append(killer.isRemote)

    cluster = startCluster(Ex0, protocols=(Coroner,))
    for _ in range(6):
        addBot(cluster)

    cluster.runUntil(lambda: any(wasRemote), timeout=60)


@pytest.mark.parametrize("heading, facing", [(0, 0), (1, 5.5), (6.2, 0.1), (-2, 3)])
def test_walking_keeps_the_heading_exact_and_the_facing_close(heading, facing):
    move = walking(heading, facing)

    assert math.remainder(move.facing + move.direction * math.tau / 8 - heading, math.tau) == pytest.approx(0)
    assert abs(math.remainder(move.facing - facing, math.tau)) <= math.tau / 16
