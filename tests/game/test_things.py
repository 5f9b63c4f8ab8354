import random
import struct

import pytest

from netgame import Player, RecordError, Thing, events
from netgame.testing import Network, SimulatedServer
from tests.games import Chest, Door, Monster, Mood, Steer, Yard


@pytest.fixture
def server(startServer):
    return startServer(Yard)


def test_a_thing_is_made_changed_and_removed(server):
    player = server.join()
    monster = server.world.add(Monster(1))
    server.advance(0.3)
    [added] = player.received(events.ThingAdded)
    assert (added.thing.id, added.thing) == (monster.id, monster)

    monster.mood = Mood.ANGRY
    server.advance(0.3)
    assert added.thing.mood is player.things[0].mood is Mood.ANGRY

    server.world.remove(monster)
    server.advance(0.3)
    assert player.things == [] and player.received(events.ThingRemoved)[0].thing is added.thing


@pytest.mark.parametrize("seed", range(4))
def test_things_are_right_again_after_heavy_loss(seed):
    server, dice = SimulatedServer(Network(seed), Yard), random.Random(seed)
    players = [server.join(roundTrip=0.1, jitter=0.04, loss=0.3)]
    for step in range(200):
        things = list(server.world.things.values())
        server.world.add(Monster(dice.randrange(100)))
        for thing in dice.sample(things, len(things) // 4):
            thing.x += 1
        if things and dice.random() < 0.6:
            server.world.remove(dice.choice(things))
        if step == 150:
            players.append(server.connect(roundTrip=0.1, loss=0.3))
        server.advance(0.05)
    server.advance(8)
    assert players[0].world.things == players[1].world.things == server.world.things


def test_a_late_joiner_gets_a_world_larger_than_their_buffer(server):
    for number in range(4000):
        server.world.add(Chest("x" * 900 + str(number)))
    player = server.join()
    server.advance(7)
    assert player.world.things == server.world.things


def test_things_at_rest_cost_no_traffic(server):
    player = server.join()

    def bytesInASecond():
        server.advance(5)
        before = player.factory.traffic.bytesIn
        server.advance(5)
        return (player.factory.traffic.bytesIn - before) / 5

    empty = bytesInASecond()
    for _ in range(300):
        server.world.add(Door(500))
    assert bytesInASecond() == pytest.approx(empty, abs=10)


def test_a_private_field_goes_to_the_owner_alone(network, server):
    owner, other = server.join(), server.join("other")
    heard = {owner.process: b"", other.process: b""}

    def hear(sender, receiver, kind, packet):
        heard[receiver] = heard.get(receiver, b"") + packet

    network.packetTaps.append(hear)
    chest = server.world.add(Chest("mine", code=0xBEEF), owner=owner.onServer)
    server.advance(0.5)
    chest.code = 0xFACE
    server.advance(0.5)

    assert owner.things == [Chest("mine", 0xFACE)] and owner.things[0].owner is owner.me
    assert other.things == [Chest("mine", 0)]
    for code in (b"\xbe\xef", b"\xfa\xce"):
        assert code in heard[owner.process] and code not in heard[other.process]


def test_a_hidden_position_is_never_sent(network, startServer):
    class Foggy(Yard):
        def sees(self, viewer, subject):
            x = subject.state.x if isinstance(subject, Player) else subject.x
            return viewer.state is not None and abs(x - viewer.state.x) < 20

    server, heard = startServer(Foggy), []
    network.packetTaps.append(
        lambda _, receiver, kind, data: receiver.name == "seeker" and heard.append(data)
    )
    hider = server.join()
    hider.onServer.teleport(77.125, 0)
    server.world.add(Monster(77.125))
    seeker = server.join("seeker")
    hider.onServer.teleport(77.125, 0)
    server.advance(1)
    assert struct.pack(">f", 77.125) not in b"".join(heard)
    assert (len(seeker.players), seeker.things) == (1, [])

    seeker.setInput(Steer(dx=1))
    server.advance(4)
    assert (len(seeker.players), seeker.things) == (2, [Monster(77.125)])
    assert struct.pack(">f", 77.125) in b"".join(heard)
    server.advance(2)
    assert (len(seeker.players), seeker.things) == (1, [])


def test_a_wrong_value_in_a_thing_is_logged_once_and_the_last_good_one_stays(server, loggedErrors):
    player, chest = server.join(), server.world.add(Chest("good"))
    chest.label = 5
    server.advance(1)
    assert [str(error) for error in loggedErrors] == ["Chest.label: 5 is int, not str"]
    assert player.things == [Chest("good")]
    loggedErrors.clear()


def test_an_unlisted_thing_is_named(server):
    class Ghost(Thing):
        pass

    with pytest.raises(RecordError, match="Ghost is not listed in Yard.things"):
        server.world.add(Ghost())


def test_many_things_coming_to_rest_at_once_do_not_drop_a_client(server):
    chests = [server.world.add(Chest("x" * 900)) for _ in range(2600)]
    player = server.join()
    server.advance(5)
    for chest in chests:
        chest.label = "y" * 900
    server.advance(0.3)
    assert player.inGame and not player.received(events.Disconnected)
