"""What clients hear on a channel under random faults, and that the audit of it can fail."""

import json
from functools import cached_property
from itertools import pairwise

import pytest

from netgame import Message, SaveError, events, u32
from netgame.server.services.channels import Subscriptions
from netgame.services.channels import RECALL_SECONDS
from netgame.services.numbers import AHEAD
from netgame.testing import BrokenPromise, Network
from netgame.testing.buggy import Bug
from netgame.testing.posting import Posting
from netgame.testing.roomtrading import Wish
from netgame.testing.roomtrial import RoomTrial
from netgame.testing.trading import Act
from netgame.testing.trial import Trial


class Remark(Message):
    turn: u32


class Subscribed(Message):
    """A new subscription begins here, and owes the client nothing from before."""


class Chatting(Posting):
    messages = (Act, Wish, Remark, Subscribed)

    def joined(self, player):
        super().joined(player)
        self.subscribe(player)

    def enteredMenu(self, player):
        super().enteredMenu(player)
        self.subscribe(player)

    def subscribe(self, player):
        if not player.isSubscribed("market"):
            player.subscribe("market")
            player.send(Subscribed())

    async def onAct(self, player, act):
        self.world.publish("market", Remark(act.turn))
        await super().onAct(player, act)


class ChannelAudit:
    """Compares what each client has heard with what Zeus has passed on."""

    def __init__(self, network):
        #: By a Remark's turn: its number, and the game time.
        self.passedOn = {}
        network.taps.append(self.tap)

    def tap(self, sender, receiver, kind, data):
        for line in data.splitlines() if sender.name == "zeus" and b'"publish"' in data else ():
            body = json.loads(line)["body"]
            for each in body.get("messages", [body]):
                self.passedOn[int(each["payload"]["packet"][-8:], 16)] = each["number"], each["time"]

    @cached_property
    def places(self):
        """Each turn's place in Zeus's order, once the run is over."""
        return {turn: place for place, turn in enumerate(sorted(self.passedOn, key=self.passedOn.get))}

    def check(self, client, mayLose):
        turns = [each.turn for each in client.received(Remark)]
        if len(set(turns)) < len(turns):
            raise BrokenPromise("a message came twice")
        numbers = [self.passedOn[each][0] for each in turns if each in self.passedOn]
        if numbers != sorted(numbers):
            raise BrokenPromise("messages came out of order")
        for heard in () if mayLose else self.bySubscription(client):
            for one, other in pairwise(heard):
                (first, then), (second, now) = self.passedOn[one], self.passedOn[other]
                isRecalled = second - first < AHEAD / 2 and now - then < RECALL_SECONDS / 2
                if self.places[other] > self.places[one] + 1 and isRecalled:
                    raise BrokenPromise(f"{client.factory.name} missed what followed {first}, at {then:.3f}")

    def bySubscription(self, client):
        runs = [[]]
        for event in client.events:
            if isinstance(event, Subscribed | events.Disconnected):
                runs.append([])
            elif isinstance(event, Remark) and event.turn in self.passedOn:
                runs[-1].append(event.turn)
        return runs


def run(seed, seconds=20, traders=5):
    """With the seeds 4 to 7 of every eight, shards and proxies stay in touch, and so nothing may be lost."""
    network, mayLose, clients = Network(seed), seed % 8 < 4, []

    class ChattyTrial(RoomTrial if seed % 4 >= 2 else Trial):
        def connect(self, *arguments, **options):
            clients.append(super().connect(*arguments, **options))
            return clients[-1]

        def _addKinds(self, faults):
            super()._addKinds(faults)
            if not mayLose:
                servers = [*self.cluster.config.shards, *self.cluster.config.proxies]
                faults.kinds["cut"] = lambda: faults.cut("zeus", network.random.choice(servers)), 4
                faults.kinds["reset"] = lambda: self.cluster.reset("zeus", network.random.choice(servers)), 4
                del faults.kinds["pause"]

    trial, audit = ChattyTrial(network, buggy=seed % 2 == 1, posting=Chatting), ChannelAudit(network)
    trial.runAtRandom(seconds, traders)
    for client in clients:
        audit.check(client, mayLose)
    heard = sum(len(turns) for client in clients for turns in audit.bySubscription(client))
    return heard, trial.audit.counts["transfers"]


@pytest.mark.long
@pytest.mark.parametrize("seed", [0, 2, 4, 7])
def test_messages_come_once_and_in_order_under_random_faults(loggedErrors, seed):
    heard, transfers = run(seed)

    assert heard > 100 and transfers > 10
    assert {type(error) for error in loggedErrors} <= {Bug, SaveError}
    loggedErrors.clear()


@pytest.mark.long
@pytest.mark.parametrize(("hasMissed", "broken"), [(True, "twice"), (False, "missed")])
def test_audit_fails_if_too_much_or_too_little_is_recalled(monkeypatch, hasMissed, broken):
    def pause(own):
        own.isPaused, own.heard = True, 0

    monkeypatch.setattr(Subscriptions, "hasMissed", lambda own, recalled: hasMissed)
    monkeypatch.setattr(Subscriptions, "pause", pause)

    with pytest.raises(BrokenPromise, match=broken):
        run(4, seconds=5)
