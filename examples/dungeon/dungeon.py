"""A co-op dungeon: slay monsters for their gems, and bring three to the altar.

Distances are in tiles. A level has walls #, doors +, the start @, the altar A, stairs O, a chest C,
monsters' lairs m, swords s and potions p. All share the hall, and each party gets a crypt of its own.
"""

import math
from collections.abc import Iterable
from enum import Enum, StrEnum, auto
from pathlib import Path
from typing import Any

from netgame import (
    Game,
    Mail,
    Message,
    Player,
    Record,
    ReturnReason,
    Rooms,
    Stepped,
    Thing,
    World,
    axis,
    f32,
    playerId,
    u8,
)

SPEED, MONSTER_SPEED, SHOVE_SPEED, FRICTION = 0.2, 0.08, 0.6, 0.1
RADIUS, BITE_REACH, REACH, SIGHT = 0.3, 0.7, 1.5, 4.0
ACTION_SECONDS, BITE_SECONDS, LAIR_SECONDS = 0.3, 1.0, 20.0
FULL_HEALTH, BAG_SIZE, GEMS_TO_WIN, MAX_LOOT, CHEST_SIZE = 10, 8, 3, 200, 20


class Item(StrEnum):
    SWORD = auto()
    POTION = auto()
    GEM = auto()


class Action(Enum):
    NONE = auto()
    USE = auto()
    STRIKE = auto()
    SHOVE = auto()
    DRINK = auto()


class Controls(Record):
    dx: axis = 0
    dy: axis = 0
    action: Action = Action.NONE


class Hero(Record):
    x: f32
    y: f32
    health: Stepped[u8] = FULL_HEALTH
    # A shove is a speed that `step` wears down, so the victim's client predicts the rest of the slide.
    slideX: f32 = 0.0
    slideY: f32 = 0.0


class Door(Thing):
    x: f32
    y: f32
    isOpen: bool = False


class Monster(Thing):
    x: f32
    y: f32
    health: Stepped[u8] = 4


class Loot(Thing, saved=True):
    x: f32
    y: f32
    item: Item


class Bag(Message):
    """Sent to its owner alone."""

    items: list[Item]


class Drop(Message):
    item: Item


class Offer(Message):
    """The partner is sent its mirror image, and accepts by sending that back."""

    partner: playerId
    give: Item
    want: Item


class Stash(Message):
    """To put an item into the chest, or to take one out."""

    item: Item
    isDeposit: bool


class Give(Message):
    """To send an item to a hero by name, wherever they are and whether or not they are playing."""

    name: str
    item: Item


class Gift(Mail, durable=True):
    item: Item
    giver: str


class Victory(Message):
    name: str


def tiles(level: list[str], letter: str) -> list[tuple[float, float]]:
    return [(x + 0.5, y + 0.5) for y, row in enumerate(level) for x, tile in enumerate(row) if tile == letter]


def overlaps(body: Any, x: float, y: float) -> bool:
    """Whether a hero or a monster touches the tile centred there."""
    return max(abs(body.x - x), abs(body.y - y)) < 0.5 + RADIUS


def distance(one: Any, other: Any) -> float:
    return math.hypot(other.x - one.x, other.y - one.y)


def towards(one: Any, other: Any, speed: float) -> tuple[float, float]:
    heading = math.atan2(other.y - one.y, other.x - one.x)
    return speed * math.cos(heading), speed * math.sin(heading)


def nearest(origin: Any, candidates: Iterable[Any], reach: float) -> Any:
    """The closest player or thing within reach, or None."""
    gaps = [(distance(origin, getattr(each, "state", each)), each) for each in candidates]
    return min((pair for pair in gaps if pair[0] <= reach), key=lambda pair: pair[0], default=(0, None))[1]


def slowed(speed: float) -> float:
    return math.copysign(max(0.0, abs(speed) - FRICTION), speed)


class Dungeon(Game[Controls, Hero]):
    things = (Door, Monster, Loot)
    messages = (Bag, Drop, Offer, Stash, Give, Victory)
    mail = (Gift,)
    defaultLevel = Path(__file__).with_name("hall.txt")
    rooms = {"crypt": Rooms(size=4, level="crypt.txt", gameOnly=True)}

    @classmethod
    def canStand(cls, level: list[str], x: float, y: float, z: float = 0.0) -> bool:
        corners = [(int(x + dx), int(y + dy)) for dx in (-RADIUS, RADIUS) for dy in (-RADIUS, RADIUS)]
        return all(0 <= j < len(level) and 0 <= i < len(level[j]) and level[j][i] != "#" for i, j in corners)

    @classmethod
    def outline(cls, level: list[str]) -> list[list[tuple[float, float]]]:
        walls = [(x, y) for y, row in enumerate(level) for x, tile in enumerate(row) if tile == "#"]
        return [[(x, y), (x + 1, y), (x + 1, y + 1), (x, y + 1)] for x, y in walls]

    def step(self, hero: Hero, controls: Controls, world: World) -> Hero:
        x, y = self.walk(hero, SPEED * controls.dx + hero.slideX, SPEED * controls.dy + hero.slideY)
        return Hero(x, y, hero.health, slowed(hero.slideX), slowed(hero.slideY))

    def walk(self, body: Hero | Monster, dx: float, dy: float) -> tuple[float, float]:
        """One axis at a time, to slide along walls. A door never traps one who is in it already."""
        shut = [d for d in self.world.all(Door) if not d.isOpen and not overlaps(body, d.x, d.y)]

        def isFree(x: float, y: float) -> bool:
            return self.canStand(self.world.level, x, y) and not any(overlaps(door, x, y) for door in shut)

        x = body.x + dx if isFree(body.x + dx, body.y) else body.x
        return x, body.y + dy if isFree(x, body.y + dy) else body.y

    def spawn(self, player: Player) -> Hero:
        return Hero(*tiles(self.world.level, "@")[0])

    def populate(self, world: World) -> None:
        fresh = [(x, y, item) for item in (Item.SWORD, Item.POTION) for x, y in tiles(world.level, item[0])]
        # Older saves have the loot in the world's data.
        for x, y, item in world.data.pop("loot", fresh):
            world.add(Loot(x, y, Item(item)))

    def start(self, world: World) -> None:
        if world.room:
            self.populate(world)
        for x, y in tiles(world.level, "+"):
            world.add(Door(x, y))
        #: When each empty lair next sends out a monster.
        self.lairs = dict.fromkeys(tiles(world.level, "m"), 0.0)

    def joined(self, player: Player) -> None:
        # The key that took them up or down the stairs may still be held.
        player.readyAt, player.offer = self.world.time + ACTION_SECONDS, None
        player.data.setdefault("bag", [])
        self.showBag(player)

    def resumed(self, player: Player) -> None:
        self.showBag(player)

    def tick(self, world: World) -> None:
        for lair in [lair for lair, due in self.lairs.items() if due <= world.time]:
            del self.lairs[lair]
            monster = world.add(Monster(*lair))
            monster.lair, monster.readyAt = lair, 0.0
        for monster in world.all(Monster):
            if prey := nearest(monster, world.playing, SIGHT):
                self.hunt(monster, prey)

    def hunt(self, monster: Monster, prey: Player) -> None:
        if distance(monster, prey.state) > BITE_REACH:
            monster.x, monster.y = self.walk(monster, *towards(monster, prey.state, MONSTER_SPEED))
        elif monster.readyAt <= self.world.time:
            monster.readyAt = self.world.time + BITE_SECONDS
            prey.state.health = max(0, prey.state.health - 2)
            if not prey.state.health:
                prey.tell("You died.")
                prey.respawn()

    def moved(self, player: Player, controls: Controls) -> None:
        if controls.action is Action.NONE or self.world.time < player.readyAt:
            return
        player.readyAt = self.world.time + ACTION_SECONDS
        match controls.action:
            case Action.USE:
                self.use(player)
            case Action.STRIKE:
                self.strike(player)
            case Action.SHOVE if victim := nearest(player.state, self.world.others, REACH):
                victim.state.slideX, victim.state.slideY = towards(player.state, victim.state, SHOVE_SPEED)
            case Action.DRINK if Item.POTION in player.data["bag"]:
                player.data["bag"].remove(Item.POTION)
                player.state.health = FULL_HEALTH
                self.showBag(player)

    def use(self, player: Player) -> None:
        world, hero, bag = self.world, player.state, player.data["bag"]
        thing = nearest(hero, [*world.all(Door), *world.all(Loot)], REACH)
        if bag.count(Item.GEM) >= GEMS_TO_WIN and any(overlaps(hero, *at) for at in tiles(world.level, "A")):
            for _ in range(GEMS_TO_WIN):
                bag.remove(Item.GEM)
            self.showBag(player)
            world.sendToCluster(Victory(player.name))
        elif any(overlaps(hero, *at) for at in tiles(world.level, "O")):
            if world.room:
                player.leaveRoom("You climb the stairs.")
            else:
                world.openRoom("crypt", player)
        elif isinstance(thing, Door):
            thing.isOpen = not thing.isOpen
        elif isinstance(thing, Loot) and len(bag) < BAG_SIZE:
            world.remove(thing)
            bag.append(thing.item)
            self.showBag(player)
            # Apart, a crash between the two saves would lose the item, or double it.
            world.saveTogether(player, thing)

    def strike(self, player: Player) -> None:
        world = self.world
        # The player aimed at the monsters on their screen, which is a moment behind.
        past = world.rewound(player).things
        seen = nearest(player.state, [past[monster.id] for monster in world.all(Monster)], REACH)
        if seen is None:
            return
        monster = world.things[seen.id]
        monster.health = max(0, monster.health - (2 if Item.SWORD in player.data["bag"] else 1))
        if not monster.health:
            world.remove(monster)
            self.lairs[monster.lair] = world.time + LAIR_SECONDS
            if len(world.all(Loot)) < MAX_LOOT:
                world.add(Loot(monster.x, monster.y, Item.GEM))

    def onDrop(self, player: Player, drop: Drop) -> None:
        if player.state and drop.item in player.data["bag"] and len(self.world.all(Loot)) < MAX_LOOT:
            player.data["bag"].remove(drop.item)
            loot = self.world.add(Loot(player.state.x, player.state.y, drop.item))
            self.showBag(player)
            self.world.saveTogether(player, loot)

    def onOffer(self, player: Player, offer: Offer) -> None:
        partner, mirror = self.world.players.get(offer.partner), Offer(player.id, offer.want, offer.give)
        if partner in (None, player) or offer.give not in player.data["bag"]:
            return
        if partner.offer != mirror:
            player.offer = offer
            partner.send(mirror)
        elif offer.want in partner.data["bag"]:
            for trader, terms in ((player, offer), (partner, mirror)):
                trader.data["bag"].remove(terms.give)
                trader.data["bag"].append(terms.want)
                trader.offer = None
                self.showBag(trader)
            self.world.saveTogether(player, partner)

    async def onStash(self, player: Player, stash: Stash) -> None:
        """Every chest, in the hall or in a crypt on any server, opens onto the same items."""
        chests = tiles(self.world.level, "C")
        if not (player.state and any(math.dist(at, self.locate(player.state)[:2]) < REACH for at in chests)):
            return
        async with self.world.shared("chest", player) as chest:
            bag, kept = player.data["bag"], chest.setdefault("items", [])
            source, target, room = (bag, kept, CHEST_SIZE) if stash.isDeposit else (kept, bag, BAG_SIZE)
            if stash.item in source and len(target) < room:
                source.remove(stash.item)
                target.append(stash.item)
            self.showBag(player)
            player.tell(f"The chest holds: {', '.join(kept) or 'nothing'}.")

    async def onGive(self, player: Player, give: Give) -> None:
        found = await self.world.lookUp(give.name)
        if len(found) != 1:  # Only accounts make names unique: see examples/accounts.
            player.tell(f"{'Several heroes have' if found else 'No hero has'} that name.")
        elif player.present and give.item in player.data["bag"]:
            player.data["bag"].remove(give.item)
            self.world.post(found[0].uuid, Gift(give.item, player.name))
            self.showBag(player)

    def onGift(self, player: Player, gift: Gift) -> None:
        self.receive(player, gift.item, f"{gift.giver} has sent you a {gift.item}.")

    def mailReturned(self, sender: Player | World, gift: Gift, reason: ReturnReason) -> None:
        if isinstance(sender, Player):  # Or they have been deleted, and the gift goes with them.
            self.receive(sender, gift.item, f"Your {gift.item} could not be delivered.")

    def receive(self, player: Player, item: Item, news: str) -> None:
        """It may overfill the bag, which then takes no loot."""
        player.data["bag"].append(item)
        player.tell(news)
        self.showBag(player)

    def showBag(self, player: Player) -> None:
        player.send(Bag([Item(name) for name in player.data["bag"]]))
