import hashlib
import json

from click.testing import CliRunner

from netgame.cli import main


def test_describes_a_game_with_a_build_that_shipped_clients_can_rely_on():
    described = json.loads(CliRunner().invoke(main, ["describe"]).output)

    assert described["messages"]["Score"] == int.from_bytes(hashlib.sha256(b"Score").digest()[:4])
    assert described["build"].startswith("c2136c76abc842c83f28f4c1204b19f3" + "00000001" * 2 + "06")
    assert (described["tick_rate"], described["teams"]) == (20, ["red", "blue"])
