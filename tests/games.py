"""A small game that uses every part of the framework."""

from enum import Enum

from netgame import Game, Message, Private, Record, Thing, angle, axis, f32, u8, u16


class Steer(Record):
    dx: axis = 0
    dy: axis = 0
    punch: bool = False


class Spot(Record):
    x: f32
    y: f32
    hp: u8 = 100
    gold: Private[u16] = 0


class Mood(Enum):
    CALM = "calm"
    ANGRY = "angry"


class Door(Thing):
    x: f32
    open: bool = False


class Monster(Thing):
    x: f32
    facing: angle = 0.0
    mood: Mood = Mood.CALM


class Chest(Thing):
    label: str
    code: Private[u16] = 0


class Item(Record):
    name: str
    tags: list[str]


class Letter(Message):
    text: str
    items: list[Item]


class Wave(Message, reliable=False):
    strength: f32


class Yard(Game[Steer, Spot]):
    things = (Door, Monster, Chest)
    messages = (Letter, Wave)

    def start(self, world):
        self.letters, self.waves, self.punches = [], [], []

    def step(self, spot, steer, world):
        x = spot.x + steer.dx
        if not any(not door.open and abs(door.x - x) < 1 for door in world.all(Door)):
            spot.x = x
        spot.y += steer.dy
        return spot

    def moved(self, player, steer):
        if steer.punch:
            self.punches.append(self.world.rewound(player))

    def onLetter(self, player, letter):
        self.letters.append((player.name, letter))

    def onWave(self, player, wave):
        self.waves.append(wave)
