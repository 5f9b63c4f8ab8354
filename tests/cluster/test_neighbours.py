"""What passes directly between two shards, through changes of the configuration."""

from tests.cluster.test_thing_homes import EAST, WEST, layout, world
from tests.large.steppe import Steppe, Wolf

BOTH = layout(alice=WEST, bob=EAST)


def test_things_cross_to_a_running_shard_that_was_taken_out_of_the_file_and_put_back(startCluster):
    cluster = startCluster(Steppe, BOTH)
    cluster.advance(2)
    world(cluster, "alice").add(Wolf(-1, 1, dx=2))
    cluster.advance(3)

    cluster.reload(layout(alice=WEST))
    cluster.advance(2)
    cluster.reload(BOTH)
    cluster.advance(5)
    world(cluster, "alice").add(Wolf(-1, 2, dx=2))
    cluster.advance(3)

    assert sorted(each.y for each in world(cluster, "bob").all(Wolf)) == [1, 2]
