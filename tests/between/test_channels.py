"""Channels, and looking players up."""

import pytest

from netgame import LimitReached, PlayerInfo, events

from .guild import Chat, Steer, guild, join, run, uuid, worlds


def subscribe(scene, client, channel="guild"):
    run(scene, client, lambda player, world: player.subscribe(channel))


def heard(client):
    return [each.text for each in client.received(Chat)]


def test_only_subscribers_hear_and_only_while_they_subscribe(scene):
    ann, ben, cid = join(scene, "Ann"), join(scene, "Ben", 50), join(scene, "Cid", 50)
    for each in (ann, ben):
        subscribe(scene, each)

    run(scene, cid, lambda player, world: world.publish("guild", Chat("one")))
    run(scene, ben, lambda player, world: (player.unsubscribe("guild"), world.publish("guild", Chat("two"))))
    ann.leave()
    again = scene.join("Ann")
    run(scene, cid, lambda player, world: world.publish("guild", Chat("three")))

    assert [heard(each) for each in (ann, ben, cid, again)] == [["one", "two"], ["one"], [], []]


def test_a_shard_with_no_subscriber_gets_no_traffic(cluster):
    ann, lines = join(cluster, "Ann", 50), []
    subscribe(cluster, ann)
    ann.onServer.teleport(-50, 0)
    cluster.advance(1)
    cluster.network.taps.append(lambda _, to, kind, data: b'"publish"' in data and lines.append(to.name))

    run(cluster, ann, lambda player, world: world.publish("guild", Chat("one")))

    assert heard(ann) == ["one"] and lines == ["zeus", "alice"]


def test_nothing_is_lost_or_doubled_in_crossings_and_rooms(scene):
    ann = join(scene, "Ann", -6)
    worlds(scene)[0].publish("guild", Chat("too early"))
    scene.advance(0.2)
    subscribe(scene, ann)

    for number in range(2500):
        ann.setInput(Steer(1 if number // 100 % 2 == 0 else -1))
        if number >= 1500 and number % 200 == 0:
            ann.leaveRoom() if ann.room else ann.createRoom("hall")
        worlds(scene)[0].publish("guild", Chat(str(number)))
        scene.advance(0.004)
    scene.advance(1)

    assert heard(ann) == list(map(str, range(2500)))


@pytest.mark.parametrize("fault", ["refused transfer", "reset link"])
def test_what_was_missed_follows(cluster, fault):
    ann, world = join(cluster, "Ann", 50), cluster.shards["alice"].world
    subscribe(cluster, ann)
    if fault == "reset link":
        cluster.reset("bob", "zeus")
    else:
        cluster.shards["alice"].link.acceptPlayer = lambda resident: False
        ann.onServer.teleport(-50, 0)

    for number in range(200):
        world.publish("guild", Chat(str(number)))
        cluster.advance(0.002)
    cluster.advance(5)

    assert heard(ann) == list(map(str, range(200))) and cluster.ownerOf(ann) == "bob"


def test_a_new_link_repeats_nothing_that_was_heard_on_another_shard(cluster):
    ann = join(cluster, "Ann")
    subscribe(cluster, ann)
    run(cluster, ann, lambda player, world: world.publish("guild", Chat("one")))
    ann.onServer.teleport(50, 0)
    cluster.advance(1)

    cluster.reset("bob", "zeus")
    cluster.advance(5)

    assert heard(ann) == ["one"] and cluster.ownerOf(ann) == "bob"


def test_a_held_seat_keeps_its_channels(scene):
    ann = join(scene, "Ann")
    ann.createRoom("hall")
    scene.advance(1)
    subscribe(scene, ann)

    ann.process.kill()
    again = scene.join("Ann")
    run(scene, again, lambda player, world: world.publish("guild", Chat("back")))

    assert again.room and heard(again) == ["back"]


def test_the_limit_undoes_the_hook_and_kicks_nobody(scene):
    ann = join(scene, "Ann")

    outcome = run(scene, ann, lambda player, world: [player.subscribe(str(each)) for each in range(65)])

    assert type(outcome) is LimitReached and ann.inGame and not ann.onServer.isSubscribed("0")


def test_players_are_found_by_name_or_uuid_online_or_not(scene):
    ann, ben = join(scene, "Ann"), join(scene, "Ben", 50)

    def lookUp(text):
        return run(scene, ann, lambda player, world: world.lookUp(text))

    assert lookUp("Ben") == lookUp(uuid(ben)) == [PlayerInfo(uuid(ben), "Ben", True)]
    ben.leave()
    scene.advance(1)
    assert lookUp("Ben") == [PlayerInfo(uuid(ben), "Ben", False)] and lookUp("ben") == lookUp("\0") == []


def test_a_flood_on_a_channel_drops_nobody(scene):
    ann = join(scene, "Ann")
    run(scene, ann, lambda player, world: player.subscribe("all"))
    player = ann.onServer

    for _ in range(200):
        player.world.publish("all", Chat("x" * 30_000))
    scene.advance(5)
    player.world.publish("all", Chat("after"))
    scene.advance(1)

    assert ann.onServer is player and ann.received(Chat)[-1] == Chat("after")


def test_a_login_that_meets_a_limit_is_refused_with_its_text(start):
    scene = start(guild(joined=lambda game, player: player.subscribe("\t")))

    ann = scene.connect("Ann")
    scene.advance(2)

    assert "cannot be shown" in ann.received(events.Disconnected)[0].reason and scene.stored(ann) is None
