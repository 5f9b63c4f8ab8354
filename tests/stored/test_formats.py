"""What a release stored must open in every later one. Add a file for each new format; never change one."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from netgame import Client, Host
from netgame.ex0 import Ex0
from tests.processes import waitFor

PROFILE = "5370cf38a891a58547f472136fafd45d4ca5f5073fbc82fe9abaa03f0f345cb3\n"


def test_a_store_and_a_profile_of_format_1_open_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "game.db")) as database:
        database.executescript(Path(__file__).with_name("format1.sql").read_text("utf-8"))
    Path(os.environ["NETGAME_PROFILES"], "zoe.key").write_text(PROFILE)

    with Host(Ex0, store=tmp_path / "game.db") as host, Client(Ex0, host.server, profile="zoe") as client:
        waitFor(lambda: client.me.state, client)
        [player] = host.world.playing
        soldier = host.world.game.soldier(player)

        assert (player.team, player.state.x, player.state.y) == (1, 40, -12.5)
        assert (soldier.health, soldier.kills, soldier.arsenal.rounds) == (75, 3, [7, 500])
        assert (player.data["quest"], host.world.data) == ({"stage": 2}, {"opened": ["gate"]})
