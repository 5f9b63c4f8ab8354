"""A large world on `netgame up`, with polled clients."""

import os
import signal
import sys

import pytest
import yaml
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from netgame import Client, Player, events
from tests.cli.test_up import pidsIn
from tests.large.steppe import (
    COMINGS_AND_GOINGS,
    EAST,
    WEST,
    Blow,
    Cart,
    Shout,
    Steppe,
    Stride,
    names,
    places,
)
from tests.processes import NETGAME, freeAddress, waitFor

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses signals")


class Fair(Steppe):
    things = [Cart]

    def populate(self, world):
        world.add(Cart(30, 0))

    def tick(self, world):
        pass

    def step(self, spot, stride, world):
        spot.x = min(spot.x + stride.dx, 20)
        return spot

    def joined(self, player):
        print(f"{player.name} is at {self.world.region.x}", flush=True)

    def onShout(self, player, shout):
        for target in self.world.near(player.state.x, 0, 100):
            if target is not player:
                self.world.post(target, Blow())

    def onBlow(self, target, blow):
        if isinstance(target, Player):
            target.tell("ouch")
        else:
            target.wounds += 1


def test_players_see_and_strike_across_a_border_and_a_shard_comes_back(processes):
    def shard(x):
        return {"address": freeAddress(), "region": {"world": "fair", "x": x}}

    address = freeAddress()
    config = {
        "game": f"{__name__}:Fair",
        "zeus": {"address": freeAddress()},
        "worlds": {"fair": {}},
        "spawn": {"world": "fair", "x": -10},
        "shards": {"alice": shard(WEST), "bob": shard(EAST)},
        "proxies": {"gate": {"address": address}},
    }
    (processes.folder / "cluster.yaml").write_text(yaml.safe_dump(config))
    cluster = processes.start(*NETGAME, "up")
    cluster.says("alice is linked to bob")
    ann, ben = (Client(Fair, address, name, key=Ed25519PrivateKey.generate()) for name in ("Ann", "Ben"))
    heard = []
    for client in ann, ben:
        client.factory.listeners.append(heard.append)

    with ann, ben:
        waitFor(lambda: all(len(e.players) == 2 and places(e) == [(30, 0)] for e in (ann, ben)), ann, ben)
        heard.clear()
        ben.setInput(Stride(1))
        waitFor(
            lambda: "Ben is at (0" in cluster.output and ann.world.players[ben.me.id].state.x == 20, ann, ben
        )
        assert not [each for each in heard if isinstance(each, COMINGS_AND_GOINGS)]

        ann.send(Shout())
        waitFor(lambda: events.ChatLine(None, "ouch") in heard and ann.world.all(Cart)[0].wounds, ann, ben)

        os.kill(pidsIn(cluster.output)["bob"], signal.SIGKILL)
        waitFor(lambda: not places(ann), ann, ben)
        waitFor(lambda: (names(ann), places(ann)) == (["Ann", "Ben"], [(30, 0)]), ann, ben)
    assert cluster.stop() == 0
