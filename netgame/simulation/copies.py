"""A read-only copy of a player whom another shard holds."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import NoReturn, Protocol, TypeVar, cast
from weakref import proxy

from netgame.game.player import Player, setAuthority
from netgame.game.records import Message, RemoteError
from netgame.game.schema import schemaOf
from netgame.game.types import MaybeNone
from netgame.game.world import World
from netgame.netcode.timeline import Timeline
from netgame.undo.atomic import Atomic
from netgame.util.hooks import callHook
from netgame.util.location import Location
from netgame.util.throttledlog import ThrottledLog
from netgame.wire.record import Record

T = TypeVar("T")

#: What a copy has of a Player, beside their id, UUID and state.
COPIED = "name", "team", "mobile", "latency", "isBot", "isGuest", "isSilent"


class ShownPlayer(Protocol):
    """What viewers are told of: a PlayerSimulation, or a PlayerCopy."""

    player: Player
    quantized: Record | MaybeNone
    history: Timeline[Record]
    life: int
    lifeStart: float

    @property
    def stateTick(self) -> int: ...


class Forwarder(Protocol):
    """Takes to a player, on whichever shard, what the game has for their client."""

    def send(self, player: Player, message: Message) -> None: ...
    def tell(self, player: Player, text: str) -> None: ...


class PlayerCopy:
    """Makes a Player that cannot be changed, and is its authority. The world's Roster owns it.

    One that has departed at once, with the id 0, stands in for the owner of a thing, who is nowhere near.
    """

    connection, viewLag, channels = None, 0.0, frozenset[str]()

    def __init__(self, world: World, id: int, uuid: str, forwarder: Forwarder, log: ThrottledLog) -> None:
        self.player: Player = Player(world, id, "")
        self.player.uuid, self._forwarder = uuid, forwarder
        self.quantized: Record | MaybeNone = None
        self.history: Timeline[Record] = Timeline(world.tickRate + 2, maxGap=world.tickRate)
        self.life, self.lifeStart, self.stateTick = 0, -inf, 0
        self._clone, self._log = schemaOf(type(world.game)).state.clone, log
        setAuthority(self.player, self, isCopy=True)

    def setState(self, state: Record | None, tick: int, life: int) -> None:
        if state is not None:
            if isNewLife := life != self.life or self.quantized is None:
                self.lifeStart = tick
            self.history.add(tick, state, jump=isNewLife)
        self.quantized, self.stateTick, self.life = state, tick, life
        self.player.state = None if state is None else self._clone(state)

    def depart(self) -> Player:
        """From now on the Player owns this, so that both are freed with the game's last reference."""
        player, self.player = self.player, proxy(self.player)
        vars(player)["present"] = False
        return player

    def send(self, message: Message) -> None:
        self._forwarder.send(self.player, message)

    def tell(self, text: str) -> None:
        self._forwarder.tell(self.player, text)

    @property
    def location(self) -> Location | None:
        world = self.player.world
        return None if self.quantized is None else Location(world.name, *world.game.locate(self.quantized))

    def stateAt(self, tick: float) -> Record:
        return self.history.at(max(tick, self.lifeStart))

    def guard(self, function: Callable[..., T], *arguments: object) -> T | None:
        report = partial(self._log.failure, "Error in the game for a player on another shard")
        return cast(T | None, callHook(Atomic().run, function, *arguments, report=report))

    def renamed(self) -> None:
        """Whoever keeps the copy tells the viewers."""

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        raise RemoteError(self.player)

    joinTeam = respawn = teleport = sendTo = leave = tellParty = kick = subscribe = _refuse
