"""eX0's messages. Those with a type of their own are the original's."""

from typing import Annotated, NamedTuple, Self

from netgame.ex0.soldier import LAUNCHER, RIFLE, Action, Arsenal
from netgame.game.records import Message
from netgame.wire.codec import Audience, codecFor
from netgame.wire.record import Between, Malformed, Record, angle, f32, moment, playerId, rest, u8, u32


class _Aim(Record):
    """The detail of a FIRE."""

    facing: angle


class Order(NamedTuple):
    """What a Weapon Command or a Weapon Action says. `facing` is for FIRE, and `weapon` for CHANGE."""

    action: Action
    time: float
    facing: float = 0.0
    weapon: int = 0

    @classmethod
    def read(cls, message: "WeaponCommand | WeaponAction") -> Self:
        """Raises Malformed."""
        if message.action == Action.FIRE:
            aim = codecFor(_Aim, Audience.INPUT).decode(message.detail)
            return cls(Action.FIRE, message.time, aim.facing)
        if message.action == Action.RELOAD and not message.detail:
            return cls(Action.RELOAD, message.time)
        if message.action == Action.CHANGE and message.detail in (b"\0", b"\1"):
            return cls(Action.CHANGE, message.time, weapon=message.detail[0])
        raise Malformed("an unknown weapon or action")

    @property
    def detail(self) -> bytes:
        if self.action is Action.FIRE:
            return codecFor(_Aim).encode(_Aim(self.facing))
        return bytes([self.weapon]) if self.action is Action.CHANGE else b""


class WeaponCommand(Message, type=3, reliable=False):
    """A client's order to fire, reload or change weapon."""

    action: u8
    time: moment
    detail: rest = b""


class WeaponAction(Message, type=4, reliable=False):
    """An order that the server has carried out, for the other clients."""

    player: playerId
    action: u8
    time: moment
    detail: rest = b""


class PlayerWasHit(Message, type=40, cumulative=True):
    """A client takes every new life to start at full health, and adds these."""

    player: playerId
    healthChange: f32


class Score(Message):
    """A player's totals, sent when they change."""

    player: playerId
    kills: u32
    deaths: u32


class Holding(Message):
    """Which weapon a player has out, for a client that did not see them change."""

    player: playerId
    weapon: Annotated[u8, Between(RIFLE, LAUNCHER)]


class Loadout(Message):
    """The server's count of a player's own ammunition, since a Weapon Command can be lost."""

    arsenal: Arsenal
