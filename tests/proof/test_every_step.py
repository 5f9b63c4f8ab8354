"""Every message of a transfer or login, against every process, with every kind of fault."""

import pytest

from netgame.testing import Network
from netgame.testing.trading import EAST, MARKET, Deed, Go
from netgame.testing.trial import Trial

from .steps import LOGIN, TRANSFER, runTo, watch

#: Past the longest deadline of any server: the 75 s after which Zeus ends a login that has no proxy.
PAUSE_SECONDS = 80
SILENCE_SECONDS = 16


def market(*servers):
    chosen = {
        group: {name: each for name, each in MARKET[group].items() if name in servers}
        for group in ("shards", "proxies")
    }
    return Trial(Network(), MARKET | chosen | {"portals": []})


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


def test_the_scenes_name_every_message_that_they_cause():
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


@pytest.mark.parametrize("fault", [crashBefore, crashAfter, pause, brokenLink, silentLink])
@pytest.mark.parametrize(
    ("scene", "victim"),
    [(scene, victim) for scene, (victims, _) in SCENES.items() for victim in victims.split()],
)
def test_promise_holds_at_every_step(scene, victim, fault):
    for step in SCENES[scene][1]:
        trial = scene()
        try:
            fault(trial, step, victim)
            trial.checkRecovery()
            trial.close()
        except Exception as error:
            error.add_note(f"at {step}")
            raise
