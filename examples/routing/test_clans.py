from pathlib import Path

import pytest
from clans import ClanRouter

from netgame.ex0 import Ex0


@pytest.fixture
def cluster(startCluster):
    return startCluster(Ex0, Path(__file__).with_name("cluster.yaml"), protocols=(ClanRouter,))


def test_clans_keep_together_even_when_their_shard_dies(cluster):
    players = [cluster.join(name) for name in ("[owls] Ann", "[cats] Ben", "[OWLS] Cy", "[cats] Di")]
    assert [cluster.ownerOf(each) for each in players] == ["alice", "bob", "alice", "bob"]

    cluster.kill("bob")

    cluster.runUntil(lambda: {cluster.ownerOf(each) for each in players} == {"alice"})


def test_reserved_tag_is_refused_with_the_reason(cluster):
    with pytest.raises(ConnectionError, match="That tag is reserved"):
        cluster.join("[staff] Eve")
