"""Every message of a transfer, a login, a letter or a lease, against every process and kind of fault."""

import pytest

from netgame.testing import Network
from netgame.testing.buggy import Bug
from netgame.testing.posting import NOBODY
from netgame.testing.trading import EAST, MARKET, Deed, Go
from netgame.testing.trial import Trial

from .steps import LOGIN, TRANSFER, cross, runTo, watch
from .still import StillPosting, post, visit

#: Past the longest deadline of any server: the 75 s after which Zeus ends a login that has no proxy.
PAUSE_SECONDS = 80
SILENCE_SECONDS = 16


def market(*servers, posting=None):
    chosen = {
        group: {name: each for name, each in MARKET[group].items() if name in servers}
        for group in ("shards", "proxies")
    }
    return Trial(Network(), MARKET | chosen | {"portals": []}, posting=posting)


def withStake(trial):
    """Ann has dropped an item, and has progress that is not saved yet."""
    ann = trial.join("ann")
    trial.act(ann, Deed.DROP)
    trial.act(ann, Deed.WAIT)
    trial.network.advance(0.01)
    return ann


def transfer():
    trial = market("alice", "bob", "gate")
    withStake(trial).setInput(Go(EAST))
    return trial


def abandonedTransfer():
    trial = transfer()
    trial.cluster.processes["bob"].conditions.latency = 0.01
    runTo(trial.cluster, "zeus > bob: receive_player_request")
    trial.traders["ann"].process.kill()
    return trial


def login():
    trial = market("alice", "gate")
    trial.connect("ann", "gate")
    return trial


def secondLogin():
    trial = market("alice", "gate", "door")
    withStake(trial)
    trial.connect("ann", "door")
    return trial


def loginAfterLosingTheShard():
    trial = market("alice", "gate")
    withStake(trial)
    trial.cluster.reset("gate", "alice")
    return trial


def apart():
    """Ann is on Alice and Ben on Bob, and both have been saved."""
    trial = market("alice", "bob", "gate", posting=StillPosting)
    ann, ben = trial.join("ann"), trial.join("ben")
    cross(trial.cluster, ben)
    trial.act(ann, Deed.TAKE)
    trial.network.advance(1)
    return trial, ann, ben


def letter():
    trial, ann, ben = apart()
    post(ann, ben.factory.uuid)
    return trial


def returnedLetter():
    trial, ann, _ = apart()
    post(ann, NOBODY)
    return trial


def failingLetter():
    def fail(*_):
        raise Bug

    trial, ann, ben = apart()
    ben.onServer.world.game.onShipment = fail
    post(ann, ben.factory.uuid)
    return trial


def letterAtLogin():
    trial, ann, ben = apart()
    ann.process.kill()
    trial.network.advance(1)
    post(ben, ann.factory.uuid)
    trial.network.advance(1)
    trial.connect("ann", "gate")
    return trial


def letterInACrossing():
    trial, ann, ben = apart()
    ann.setInput(Go(EAST))
    runTo(trial.cluster, "alice > zeus: init_transfer")
    post(ben, ann.factory.uuid)
    return trial


def deposit():
    trial, ann, _ = apart()
    visit(ann, ["bank0", "bank1"], deposits=True)
    return trial


def withdrawalInTurn():
    """Ben waits for Ann's lease, and finds nothing left to take."""
    trial, ann, ben = apart()
    visit(ann, ["bank0"], deposits=True)
    trial.network.advance(1)
    visit(ann, ["bank0"], deposits=False)
    visit(ben, ["bank0"], deposits=False)
    return trial


def idleVisit():
    async def look(player):
        async with player.world.shared("bank0", player):
            pass

    trial, ann, _ = apart()
    ann.onServer.world.guard(look, ann.onServer)
    return trial


def delivery(shard):
    return [
        f"zeus > {shard}: mail_waiting",
        f"{shard} > zeus: fetch_mail",
        f"zeus > {shard}: answer",
        "zeus > disk: take",
    ]


def save(shard):
    return [f"{shard} > zeus: save_player_data", f"zeus > {shard}: player_data_saved"]


def lease(shard):
    return [f"{shard} > zeus: acquire", f"zeus > {shard}: answer", *save(shard)]


#: Each scene with its processes, and the steps that no scene before it has.
SCENES = {
    transfer: ("zeus alice bob gate ann", TRANSFER),
    login: ("zeus alice gate ann", LOGIN),
    abandonedTransfer: (
        "zeus alice bob gate",
        ["gate > zeus: player_logout", "zeus > bob: abort_transfer", "zeus > alice: reject_transfer"],
    ),
    secondLogin: (
        "zeus alice gate door ann",
        [
            "door > zeus: player_login",
            "zeus > gate: reject_login",
            "zeus > alice: release_player",
            "alice > zeus: save_player_data",
            "zeus > alice: player_data_saved",
        ],
    ),
    loginAfterLosingTheShard: (
        "zeus alice gate ann",
        ["gate > zeus: player_login", "zeus > gate: player_joined"],
    ),
    letter: (
        "zeus alice bob gate ann",
        [*save("alice"), "zeus > disk: post", *delivery("bob"), *save("bob")],
    ),
    returnedLetter: ("zeus alice", ["zeus > disk: post", *delivery("alice")]),
    failingLetter: ("zeus bob", ["bob > zeus: mail_failed", "zeus > disk: mark"]),
    letterAtLogin: ("zeus alice ann", [*delivery("alice"), *save("alice")]),
    letterInACrossing: ("zeus alice bob", ["zeus > disk: post", "zeus > disk: commit", *delivery("bob")]),
    deposit: ("zeus alice gate ann", [*lease("alice"), "zeus > disk: lease", "zeus > disk: free"]),
    withdrawalInTurn: ("zeus alice bob", [*save("alice"), *lease("bob")]),
    idleVisit: ("zeus alice", ["alice > zeus: release"]),
}


def processOf(trial, name):
    return trial.traders[name].process if name in trial.traders else trial.cluster.processes[name]


def links(trial, victim):
    """A client's link to its proxy, a server's to Zeus, or all of Zeus's."""
    if victim == "zeus":
        peers = [name for name in trial.cluster.processes if name != "zeus"]
    else:
        peers = trial.cluster.config.proxies if victim == "ann" else ["zeus"]
    return [(processOf(trial, victim), processOf(trial, peer)) for peer in peers]


def crash(trial, victim):
    if victim == "ann":
        processOf(trial, victim).kill()
    else:
        trial.cluster.kill(victim)


def restart(trial, victim):
    trial.network.advance(0.5)
    if victim != "ann":
        trial.cluster.start(victim)


def crashBefore(trial, step, victim):
    sender, receiver = step.partition(":")[0].split(" > ")

    def strike():
        if victim == sender and receiver != "disk":
            trial.cluster.reset(sender, receiver)  # So the message is never sent.
        crash(trial, victim)

    runTo(trial.cluster, step, strike)
    restart(trial, victim)


def crashAfter(trial, step, victim):
    runTo(trial.cluster, step)
    crash(trial, victim)
    restart(trial, victim)


def pause(trial, step, victim):
    process = processOf(trial, victim)
    runTo(trial.cluster, step, process.pause)
    trial.network.advance(PAUSE_SECONDS)
    process.resume()


def brokenLink(trial, step, victim):
    runTo(trial.cluster, step, lambda: [trial.network.reset(*link) for link in links(trial, victim)])


def silentLink(trial, step, victim):
    runTo(trial.cluster, step, lambda: [trial.network.cut(*link) for link in links(trial, victim)])
    trial.network.advance(SILENCE_SECONDS)
    trial.network.heal()


def test_the_scenes_name_every_message_that_they_cause(loggedErrors):
    named, caused = set(), set()
    for scene, (_, steps) in SCENES.items():
        trial, seen = scene(), []
        watch(trial.cluster, seen.append)
        trial.network.advance(2)
        seen = [step for step in seen if not step.endswith("_ids")]  # Nobody waits for these.

        assert set(steps) <= set(seen)
        if scene in (transfer, login):
            assert seen == steps
        caused |= {step.partition(": ")[2] for step in seen}
        named |= {step.partition(": ")[2] for step in steps}

    assert caused == named
    loggedErrors.remove(next(each for each in loggedErrors if isinstance(each, Bug)))


OUTAGES = [pytest.param(each, marks=pytest.mark.long) for each in (pause, silentLink)]


@pytest.mark.parametrize("fault", [crashBefore, crashAfter, brokenLink, *OUTAGES])
@pytest.mark.parametrize(
    ("scene", "victim"),
    [
        pytest.param(scene, victim, marks=() if scene in (transfer, login) else pytest.mark.long)
        for scene, (victims, _) in SCENES.items()
        for victim in victims.split()
    ],
)
def test_promise_holds_at_every_step(loggedErrors, scene, victim, fault):
    for step in SCENES[scene][1]:
        trial = scene()
        try:
            fault(trial, step, victim)
            trial.checkRecovery()
            trial.close()
        except Exception as error:
            error.add_note(f"at {step}")
            raise
    loggedErrors[:] = [
        each for each in loggedErrors if not (scene is failingLetter and isinstance(each, Bug))
    ]
