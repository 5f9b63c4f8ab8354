"""The game in the manual's page on large worlds."""

import re
from pathlib import Path

from netgame import events
from tests.large.steppe import join, put

PAGE = Path(__file__).parents[2] / "docs" / "large-worlds.md"


def test_hunter_kills_a_wolf_across_the_border(startCluster, tmp_path, monkeypatch):
    (tmp_path / "wilds.py").write_text(
        re.search(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1]
    )
    monkeypatch.syspath_prepend(tmp_path)
    import wilds

    cluster = startCluster(wilds.Wilds)
    ann = join(cluster, "Ann", -5, 0)
    wolf = put(cluster, wilds.Wolf(12, 0))
    ann.send(wilds.Build())
    cluster.advance(0.2)

    ann.send(wilds.Strike())
    ann.send(wilds.Strike())
    cluster.advance(0.5)

    assert (wolf.x > 0, wolf.health) == (True, 0)
    assert ann.received(events.ChatLine) == [events.ChatLine(None, "The wolf is dead.")]
    assert list(ann.world.things.values()) == [wilds.Wall(-20, 0)]
