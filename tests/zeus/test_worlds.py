"""A world's data, when its shard's name leaves the configuration."""

# ruff: noqa: F811
import json
from dataclasses import replace

import pytest
from click.testing import CliRunner
from twisted.internet import reactor

from netgame import Host, Location
from netgame.cli import main
from netgame.cluster.config import buildConfig
from netgame.ex0 import Ex0
from netgame.services.records import StoredRecord
from netgame.testing import Audit
from netgame.util.errors import SetupError
from netgame.zeus.factory import ZeusFactory
from netgame.zeus.stores import openStore, transaction
from netgame.zeus.stores.base import ChangeSet
from netgame.zeus.stores.tables import write
from tests.postgres import place  # noqa: F401
from tests.processes import waitFor

from .scene import DOCUMENT, Scene

CHEST = {"chest": ["sword"]}


def configure(scene, **names):
    """Rename shards, or with None remove them."""
    shards = {names.get(name, name): shard for name, shard in scene.document["shards"].items()}
    shards.pop(None, None)
    scene.document["shards"] = shards
    scene.config = buildConfig(scene.document)


def saveWorld(scene, shard, data):
    scene.links[shard].world = data
    assert scene.result(scene.links[shard].save(world=True))


def restartZeus(scene):
    scene.kill("zeus")
    scene.startZeus()
    scene.advance(0.1)


def reloadZeus(scene):
    scene.zeus.reload(scene.config, scene.secrets)
    scene.advance(0.1)


@pytest.mark.parametrize("apply", [restartZeus, reloadZeus])
def test_renamed_shards_keep_their_worlds(scene, logged, apply):
    saveWorld(scene, "alice", CHEST)
    saveWorld(scene, "bob", {"door": "open"})

    configure(scene, alice="west", bob="east")
    apply(scene)
    scene.start("west", "east")

    assert (scene.west.world, scene.east.world) == (CHEST, {"door": "open"})
    assert scene.stored("world:alice") == scene.stored("world:bob") == {}
    assert "Carrying the world's data of alice over to west" in logged


def test_old_process_cannot_save_a_world_that_was_carried_over(scene):
    saveWorld(scene, "bob", CHEST)
    bob = scene.document["shards"]["bob"]
    configure(scene, bob="east")
    reloadZeus(scene)
    saved = scene.bob.save(world=True)

    scene.document["shards"]["bob"] = bob | {"address": "127.0.0.1:25109"}
    configure(scene)
    reloadZeus(scene)

    assert scene.result(saved) is False
    scene.advance(15)
    assert (scene.stored("world:east"), scene.stored("world:bob"), scene.bob.world) == (CHEST, {}, {})


def test_reload_that_would_orphan_a_world_is_refused(scene):
    saveWorld(scene, "bob", CHEST)
    scene.advance(5)
    configure(scene, bob=None)

    with pytest.raises(SetupError, match="netgame store drop .*zeus.db bob"):
        reloadZeus(scene)

    assert scene.bob.online and "bob" in scene.zeus.config.shards


def test_new_shard_elsewhere_is_not_given_the_world_of_a_removed_one(scene, logged):
    saveWorld(scene, "bob", CHEST)
    scene.disk.leaseSeconds, whole = 8, scene.config
    scene.document["shards"]["dave"] = {"address": "127.0.0.1:25105", "region": {"world": "void"}}
    configure(scene, bob=None)

    restartZeus(scene)
    scene.advance(12)

    assert not scene.zeus.active
    assert sum("netgame store move" in line for line in logged) == 1
    # It does not keep the store from a standby whose configuration is right.
    scene.config = whole
    scene.kill("zeus")
    assert scene.startZeus().active and scene.stored("world:bob") == CHEST


@pytest.mark.parametrize("data", [{}, {"netgame:version": 3}])
def test_empty_world_is_no_orphan(scene, data):
    saveWorld(scene, "bob", data)
    configure(scene, bob=None)

    restartZeus(scene)

    assert scene.zeus.active


def test_lone_servers_world_goes_to_a_cluster_of_one_shard(network):
    scene = Scene(network, shards={"spare": DOCUMENT["shards"]["spare"]}, portals=[])
    scene.disk.records["world:server"] = StoredRecord(
        "world:server", epoch=1, data=json.dumps(CHEST).encode()
    )
    scene.disk.settings["regions"] = {"server": '{"world":"world"}'}

    scene.startZeus()
    scene.start("spare")

    assert scene.spare.world == CHEST


def test_audit_follows_a_world_that_is_carried_over(startCluster):
    cluster = startCluster(Ex0)
    audit = Audit(cluster)
    cluster.stop("bob")
    cluster.start("bob")
    cluster.runUntil(cluster.isReady)
    cluster.shards["bob"].world.data.update(CHEST)
    cluster.stop("bob")
    shards = {
        "alice": cluster.config.shards["alice"],
        "east": replace(cluster.config.shards["bob"], name="east"),
    }

    cluster.zeus.reload(replace(cluster.config, shards=shards))
    cluster.advance(1)

    assert (audit.data["world:east"]["chest"], audit.data["world:bob"]) == (["sword"], {})


def fill(place, **worlds):
    if not isinstance(place, str):
        place.touch()
    records = [
        StoredRecord(f"world:{name}", epoch=1, data=json.dumps(data).encode())
        for name, data in worlds.items()
    ]
    with transaction(place, writing=True) as database:
        write(database, ChangeSet(records))


def netgame(*arguments):
    result = CliRunner().invoke(main, ["store", *map(str, arguments)])
    assert result.exception is None or isinstance(result.exception, SystemExit)
    return result.exit_code, result.output.strip()


def loneWorld(place):
    with Host(Ex0, store=place) as host:
        return dict(waitFor(lambda: host.world.data, host))


def test_lone_server_takes_the_only_world_of_a_cluster(place):
    fill(place, alice=CHEST, bob={})

    assert loneWorld(place) == CHEST
    assert list(json.loads(netgame("list", place, "--json")[1])["worlds"]) == ["server"]


def test_zeus_refuses_to_start_on_things_that_no_shard_would_get(place):
    fill(place)
    wall = StoredRecord("thing:7", owner="server", epoch=1, loc=Location("world", 1, 2))
    with transaction(place, writing=True) as database:
        write(database, ChangeSet([wall], settings={"regions": {"server": ""}}))

    with pytest.raises(SetupError, match='world data of a shard "server"'):
        ZeusFactory(reactor, buildConfig(DOCUMENT), openStore(reactor, place), {})


def test_lone_server_refuses_two_worlds_until_the_commands_that_it_names_are_run(place):
    fill(place, alice=CHEST, bob={"door": "open"})

    with pytest.raises(
        SetupError, match=r"`netgame store move \S+ alice server` or `netgame store drop \S+ a"
    ):
        Host(Ex0, store=place)

    assert netgame("list", place) == (0, "alice: 20 bytes\nbob: 16 bytes")
    assert netgame("move", place, "alice", "bob") == (
        1,
        "bob: has world data of its own; move or drop that first",
    )
    assert netgame("drop", place, "bbo") == (1, "bbo: has no world data (those that have: alice, bob)")
    assert netgame("move", place, "alice", "server")[0] == netgame("drop", place, "bob")[0] == 0
    assert loneWorld(place) == CHEST


def test_cluster_of_several_shards_refuses_a_lone_servers_world(place):
    fill(place, server=CHEST)
    config = buildConfig(DOCUMENT | {"zeus": {"address": "127.0.0.1:25040", "store": str(place)}})

    with pytest.raises(SetupError, match=r"netgame store move (URL|\S+zeus.db) server SHARD"):
        ZeusFactory(reactor, config, openStore(reactor, place), {})


def test_worlds_are_listed_but_not_changed_under_a_running_server(place):
    fill(place, server=CHEST)

    with Host(Ex0, store=place) as host:
        waitFor(lambda: host.world.data, host)
        results = [
            netgame(*each)
            for each in (("list", place), ("move", place, "server", "a"), ("drop", place, "server"))
        ]

    assert [(code, "; stop " in line) for code, line in results] == [(0, False), (1, True), (1, True)]
