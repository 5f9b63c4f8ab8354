"""The trading game with rooms. An item that is left in one goes with it, so its traders keep a tally."""

from collections import Counter
from collections.abc import Mapping
from enum import Enum

from netgame.game.player import Player
from netgame.game.records import Message, Thing
from netgame.game.rooms import RoomRequest, Rooms
from netgame.game.world import World
from netgame.testing.buggy import BuggyTrading, Crate
from netgame.testing.trading import MARKET, Act, Go
from netgame.util.gamejson import JsonObject

HOLD_SECONDS = 8


def marketWithRooms(limits: Mapping[str, int]) -> JsonObject:
    """`limits` has the most rooms of each shard that hosts some. Those that MARKET lacks get no region."""
    shards = dict(MARKET["shards"])
    for name, limit in limits.items():
        shards[name] = shards.get(name, {"address": f"127.0.0.1:{25101 + len(shards)}"}) | {"rooms": limit}
    return MARKET | {"game": "netgame.testing.roomtrading:RoomTrading", "shards": shards}


class Favour(Enum):
    """What a trader has the game do."""

    OPEN = "open"
    OPEN_FOR_TWO = "open for two"
    LOCK = "lock"
    HIDE = "hide"
    CLOSE = "close"
    SEND_OUT = "send out"
    TO_MENU = "to menu"
    TO_WORLD = "to world"


class Wish(Message):
    """A trader's request for a favour."""

    favour: Favour


class RoomTrading(BuggyTrading):
    """In its player's `floor`, each save counts 1 for an item put on a room's floor, and -1 for one taken."""

    rooms = {
        "booth": Rooms(2, least=1, waitSeconds=2, holdSeconds=HOLD_SECONDS, spectators=1),
        "table": Rooms(4, least=1, waitSeconds=3, holdSeconds=0, spectators=2),
    }
    messages = (Act, Wish)  # type: ignore[assignment]

    def enteredMenu(self, player: Player) -> None:
        self.spawn(player)

    def vetoRoom(self, player: Player, request: RoomRequest) -> str | None:
        self.bugs.risk()
        return "Not now." if self.world.random.random() < 0.03 else None

    def rating(self, player: Player) -> float:
        self.bugs.risk()
        return 20.0 * len(player.data["items"])

    def joined(self, player: Player) -> None:
        if player.isWatcher:
            self.spawn(player)
        super().joined(player)

    def silent(self, player: Player) -> None:
        self._pass(player, self.world)

    def resumed(self, player: Player) -> None:
        self._pass(self.world, player)

    quitting = resumed

    def closing(self, world: World) -> None:
        for player in world.playing:
            self._openCrate(player.data["items"], player, world)

    def moved(self, player: Player, go: Go) -> None:
        if not self.world.room:  # A state in a room is not saved.
            super().moved(player, go)

    async def onAct(self, player: Player, act: Act) -> None:
        if self.world.isMenu:
            self._noteTurn(player, act.turn)
            self._save(player)
        else:
            await super().onAct(player, act)

    def onWish(self, player: Player, wish: Wish) -> None:
        world, room = self.world, self.world.room
        anyone = world.random.choice(world.playing or [player])
        match wish.favour:
            case Favour.OPEN:
                world.openRoom("table", player)
            case Favour.OPEN_FOR_TWO:
                world.openRoom("table", dict.fromkeys([player, anyone]))
            case Favour.LOCK if room:
                (room.unlock if room.locked else room.lock)()
            case Favour.HIDE if room:
                room.private = not room.private
            case Favour.CLOSE if room:
                room.close()
            case Favour.SEND_OUT if room:
                anyone.leaveRoom()
            case Favour.TO_MENU if self.menu:
                player.sendToMenu()
            case Favour.TO_WORLD if room or world.isMenu:
                player.sendToWorld()
        self.bugs.risk()

    def _save(self, *subjects: Player | World | Thing) -> None:
        world = self.world
        if world.room and world in subjects and len(subjects) > 1:
            [player] = [each for each in subjects if isinstance(each, Player)]
            items = [*world.data["items"], *(crate.item for crate in world.all(Crate))]
            floor = [str(item - self.saveVersion) for item in items]
            tally = Counter(dict(player.data.get("floor", {})))
            tally.update(floor)
            tally.subtract(world.data.get("tallied", []))
            player.data["floor"] = {item: count for item, count in tally.items() if count}
            world.data["tallied"] = floor
        super()._save(*subjects)
