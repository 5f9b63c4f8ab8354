"""The trading game with saved things, which traders build, load and take apart, and which keep crossing."""

from collections import Counter
from collections.abc import Mapping

from netgame.game.player import Player
from netgame.game.records import Thing
from netgame.game.world import World
from netgame.testing.buggy import BuggyTrading, Crate
from netgame.testing.trading import EAST, WEST, Act
from netgame.util.gamejson import JsonObject
from netgame.wire.record import Unsent, i8, u8, u64

CARTS = 24
#: Where the border between Alice and Bob may be drawn, and where things stand: never within its margin.
BORDERS = -15, -5, 0, 5, 15
PLACES = 2 * WEST, WEST, EAST, 2 * EAST


class Bundle(Thing, saved=True):
    """An item that a trader has put down, on either side of the border."""

    x: i8
    items: Unsent[list[u64]]


class Locker(Thing, saved=True):
    """An item in no place."""

    items: Unsent[list[u64]]


class Cart(Thing, saved=True, crosses=True):
    """The overworld starts with these. Each carries items to and fro."""

    x: i8
    number: u8
    items: Unsent[list[u64]] = []


class Building(BuggyTrading):
    """Put it before another trading game among a class's bases."""

    things = (Crate, Bundle, Locker, Cart)  # type: ignore[assignment]
    #: Whether things move and trade by themselves.
    isBusy = True
    #: That a cart crosses in a tick.
    crossingChance = 0.8

    def populate(self, world: World) -> None:
        for number in range(CARTS if world.name == "overworld" else 0):
            world.add(Cart(PLACES[number % len(PLACES)], number))

    def thingArrived(self, thing: Thing) -> None:
        self.bugs.risk()

    thingLeft = thingArrived

    def tick(self, world: World) -> None:
        super().tick(world)
        if self.isBusy and (carts := world.all(Cart)):
            one, other = world.random.choices(carts, k=2)
            if world.random.random() < 0.3:
                self._move(one.items, other.items, one, other)
            elif world.random.random() < 0.1:
                self._move(one.items, world.data["items"], world, one)
            movers: list[Cart | Bundle] = [*carts, *world.all(Bundle)[:1]]
            for thing in movers:
                if world.random.random() < self.crossingChance:
                    thing.x = world.random.choice([each for each in PLACES if each * thing.x < 0])

    async def onAct(self, player: Player, act: Act) -> None:
        world = self.world
        if not (world.room or world.isMenu) and world.random.random() < 0.7:
            world.random.choice((self._build, self._takeApart, self._load))(player)
        await super().onAct(player, act)

    def _build(self, player: Player) -> None:
        if player.data["items"]:
            random = self.world.random
            thing = Locker([]) if random.random() < 0.2 else Bundle(random.choice(PLACES), [])
            self.world.add(thing, owner=player)
            self._move(player.data["items"], thing.items, player, thing)

    def _takeApart(self, player: Player) -> None:
        things: list[Bundle | Locker] = [*self.world.all(Bundle), *self.world.all(Locker)]
        for thing in self.world.random.sample(things, min(1, len(things))):
            self.world.remove(thing)
            player.data["items"] += thing.items[1:]
            self._move(thing.items[:1], player.data["items"], player, thing)

    def _load(self, player: Player) -> None:
        if carts := self.world.all(Cart):
            cart = max(carts, key=lambda each: len(each.items))
            piles = [cart.items, player.data["items"]]
            self.world.random.shuffle(piles)
            self._move(piles[0], piles[1], player, cart)


class NearBuilding(Building):
    """With copies across the border."""

    viewRadius = 25


def miscountCarts(stored: Mapping[str, JsonObject]) -> str | None:
    """The store has each cart once, or has none yet."""
    found = Counter(data["state"]["number"] for data in stored.values() if data.get("class") == "Cart")
    wrong = [number for number in range(CARTS) if found and found[number] != 1]
    return f"cart {wrong[0]} is stored {found[wrong[0]]} times" if wrong else None
