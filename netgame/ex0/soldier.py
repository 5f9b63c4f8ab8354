"""A player's health, score and weapons, and when each may be used. Server and client run the same rules."""

from enum import IntEnum
from typing import NamedTuple

import msgspec

from netgame.wire.record import Record, f64, u8, u16

#: A command this much too early counts as on time: a held trigger is exactly on time, less rounding.
EARLY_SECONDS = 0.002
#: The C++ client drops a relayed shot that rounding makes early, so each wait is this much longer.
SPARE_SECONDS = 1e-6
FULL_HEALTH = 100.0


class Action(IntEnum):
    """What a player can do with a weapon."""

    FIRE = 1
    RELOAD = 2
    CHANGE = 3


class Weapon(NamedTuple):
    """A kind of weapon. Its last three fields are in seconds."""

    name: str
    rounds: int
    clips: int
    interval: float
    reload: float
    bringOut: float


RIFLE, LAUNCHER = 0, 1
WEAPONS = (Weapon("rifle", 31, 6, 0.1, 2.03, 1.0), Weapon("grenade launcher", 500, 2, 1.5, 3.0, 0.75))


class Arsenal(Record):
    """A soldier's weapons. `rounds` and `clips` are by weapon. The current action ends at `ready`."""

    held: u8 = RIFLE
    rounds: list[u16] = msgspec.field(default_factory=lambda: [weapon.rounds for weapon in WEAPONS])
    clips: list[u8] = msgspec.field(default_factory=lambda: [weapon.clips for weapon in WEAPONS])
    reloading: bool = False
    began: f64 = 0.0
    ready: f64 = 0.0

    def finish(self, time: float) -> None:
        """Complete a reload that is over by `time`. Rounds left in the old clip are lost."""
        if self.reloading and time >= self.ready:
            self.reloading = False
            self.clips[self.held] -= 1
            self.rounds[self.held] = WEAPONS[self.held].rounds

    def apply(self, action: Action, time: float, index: int = 0) -> float | None:
        """Returns the time at which the action took effect, or None if it had none."""
        if self.ready - EARLY_SECONDS <= time < self.ready:
            time = self.ready
        if time < (self.began if action is Action.CHANGE else self.ready):
            return None
        self.finish(time)
        weapon = WEAPONS[self.held]
        if action is Action.FIRE and self.rounds[self.held]:
            self.rounds[self.held] -= 1
            wait = weapon.interval
        elif action is Action.RELOAD and self.rounds[self.held] < weapon.rounds and self.clips[self.held]:
            self.reloading, wait = True, weapon.reload
        elif action is Action.CHANGE and index != self.held and index in (RIFLE, LAUNCHER):
            self.held, self.reloading, wait = index, False, WEAPONS[index].bringOut
        else:
            return None
        self.began, self.ready = time, time + wait + SPARE_SECONDS
        return time


class Soldier(Record):
    """What follows a player across shards and logins. The game owns it, or on a client the protocol."""

    health: float = FULL_HEALTH
    kills: int = 0
    deaths: int = 0
    arsenal: Arsenal = msgspec.field(default_factory=Arsenal)
    respawnAt: float = 0.0

    @property
    def alive(self) -> bool:
        return self.health > 0
