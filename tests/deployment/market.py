"""A game whose data would show a loss, a rollback or a doubling, and its bots.

Each player is minted unique coins once. Shards keep passing coins between players, note each payment in both
players' data, and log it once Zeus has acknowledged the save.
"""

import json
import sys
from uuid import uuid4

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from twisted.logger import Logger

from netgame import Game, GameClientFactory, GameClientProtocol, Record, SaveUnknown, axis, f32

COINS = 5
PAYMENT_TICKS = 5
PACE = 12
MAX_SECONDS = 600
WALL = [(-10, 20), (10, 20), (10, 30), (-10, 30)]

log = Logger()


class Steer(Record):
    dx: axis = 0


class Spot(Record):
    x: f32
    y: f32


class Market(Game[Steer, Spot]):
    tickRate = 10
    defaultLevel = __file__

    def step(self, spot, steer, world):
        return Spot(spot.x + 2 * steer.dx, spot.y)

    def joined(self, player):
        player.data.setdefault("coins", [f"{player.name} {number}" for number in range(COINS)])
        player.data.setdefault("payments", [])

    def tick(self, world):
        if world.tick % PAYMENT_TICKS or len(world.playing) < 2:
            return
        payer, payee = world.random.sample(list(world.playing), 2)
        if payer.data["coins"]:
            payee.data["coins"].append(payer.data["coins"].pop())
            payment = uuid4().hex
            for player in (payer, payee):
                player.data["payments"].append(payment)
            saved = world.saveTogether(payer, payee)
            saved.addCallback(lambda isStored: isStored and log.info("Paid {payment}", payment=payment))
            saved.addErrback(lambda failure: failure.trap(SaveUnknown))

    @classmethod
    def canStand(cls, level, x, y, z):
        return not (abs(x) < 10 and 20 < y < 30)

    @classmethod
    def outline(cls, level):
        return [[(-60, -40), (60, -40), (60, 40), (-60, 40)], WALL]


class Bot(GameClientProtocol):
    """Its plan is "pace", to cross x = 0 for ever; "east", to cross once; or "stand"."""

    heading = 1

    def command(self):
        x = next((each.state.x for each in self.players if each.isMe), 0)
        if abs(x) >= PACE:
            self.heading = 1 if x < 0 else -1
        return Steer({"pace": self.heading, "east": int(x < PACE)}.get(self.factory.plan, 0))

    def onEntered(self, event):
        print(json.dumps([self.factory.name, "entered"]), flush=True)

    def onDisconnected(self, event):
        print(json.dumps([self.factory.name, f"disconnected: {event.reason}"]), flush=True)


def runBots(plans):
    from twisted.internet import reactor

    for name, (address, plan) in plans.items():
        bot = GameClientFactory(reactor, Market, name, key=Ed25519PrivateKey.generate())
        bot.protocol, bot.plan = Bot, plan
        bot.connect(address)
    reactor.callLater(MAX_SECONDS, reactor.stop)
    reactor.run()


if __name__ == "__main__":
    runBots(json.loads(sys.argv[1]))
