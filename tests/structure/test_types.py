"""What mypy makes of a user's game, with no plugin."""

import re
import subprocess
import sys
from pathlib import Path

PROGRAM = """
from netgame import (
    Avatar, Client, Game, GameClientProtocol, GameServerProtocol, Player, Record, Thing, World, axis, f32, u8,
)


class Steer(Record):
    dx: axis = 0


class Hero(Record):
    x: f32
    hp: u8 = 100


class Rpg(Game[Steer, Hero, list[str]]):
    def step(self, state: Hero, command: Steer, world: World[Hero]) -> Hero:
        state.x += sum(other.state.x for other in world.others)
        world.others[0].state.hpp  # error: has no attribute "hpp"
        return state

    def joined(self, player: Player[Hero]) -> None:
        if player.state is not None:
            player.state.hp = 5
        player.state.helth = 5  # error: has no attribute "helth"
        player.stateAt(0).xx  # error: has no attribute "xx"
        player.world.playing[0].state.z  # error: has no attribute "z"
        player.connection.say(player.connection.host)

    def heal(self) -> None:
        for player in self.world.playing:
            player.state.hp += len(self.world.level[0])
            player.state.mana += 1  # error: has no attribute "mana"
            self.world.rewound(player).players[player].y  # error: has no attribute "y"
        self.world.level.walls  # error: has no attribute "walls"
        self.world.game.heel()  # error: has no attribute "heel"


class Plain(Game[Steer, Hero]):
    def step(self, state: Hero, command: Steer, world: World) -> Hero:
        return Hero(world.others[0].state.x + world.level.anything + world.game.anything)

    def joined(self, player: Player) -> None:
        player.state.anything = player.data["anything"]

    def sees(self, viewer: Player, subject: Player | Thing) -> bool:
        return True


class Server(GameServerProtocol[Rpg, Hero]):
    async def playerJoined(self) -> None:
        self.factory.reactor.callLater(1, self.game.heal)
        self.player.state.hq  # error: has no attribute "hq"


class Bot(GameClientProtocol):
    def tick(self) -> None:
        self.setInput(Steer(self.me.state.anything))


def draw(avatar: Avatar) -> float:
    return float(avatar.state.anything)


client = Client(Rpg)
client.setInput(Steer(1))
client.setInput(Hero(1))  # error: incompatible type
for avatar in client.players:
    draw(avatar)
    print(avatar.state.x, avatar.state.hp)
    avatar.state.yy  # error: has no attribute "yy"
if client.avatar:
    client.avatar.state.xp  # error: has no attribute "xp"
client.me.state.hit  # error: has no attribute "hit"
"""


def test_mypy_finds_each_mistake_and_nothing_else(tmp_path):
    (tmp_path / "rpg.py").write_text(PROGRAM)
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nmypy_path = {Path(__file__).parents[2]}\n")
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "rpg.py"]

    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300).stdout

    found = {int(line): text for line, text in re.findall(r"^rpg.py:(\d+): error: (.*)", output, re.M)}
    lines = enumerate(PROGRAM.splitlines(), 1)
    wanted = {number: line.split("# error: ")[1] for number, line in lines if "# error" in line}
    assert found.keys() == wanted.keys(), output
    assert all(text in found[number] for number, text in wanted.items()), output
