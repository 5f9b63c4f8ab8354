"""What stands behind a Player whom the game keeps after they have left."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar, cast
from weakref import ref

from netgame.game.player import Player
from netgame.game.protocol import GameServerProtocol
from netgame.netcode.timeline import Timeline
from netgame.protocol.v1 import Status
from netgame.undo.atomic import Atomic
from netgame.util.hooks import callHook
from netgame.util.throttledlog import ThrottledLog
from netgame.wire.record import Record

T = TypeVar("T")


class DepartedPlayer:
    """The authority of a Player who has left, who owns it. It has no strong reference back to them.

    Their protocol has one, so it is held weakly, and a copy without the player stands in once it is freed.
    """

    def __init__(
        self, player: Player, history: Timeline[Record], lifeStart: float, log: ThrottledLog
    ) -> None:
        self.viewLag, self.location = player.viewLag, None
        self.stateAt = lambda tick: history.at(max(tick, lifeStart))
        with suppress(Exception):  # The game's `locate` may be why the player was dropped.
            self.location = player.location
        self._log, self._player = log, ref(player)
        protocol: GameServerProtocol | None = player.connection
        self._protocol = ref(protocol) if protocol else lambda: None
        # Not by `copy`, which a subclass's `__getattr__` can send into an endless recursion.
        self._copy = object.__new__(type(protocol)) if protocol else None
        if self._copy:
            vars(self._copy).update(vars(protocol), player=None, status=Status.DISCONNECTED)

    @property
    def connection(self) -> GameServerProtocol | None:
        protocol = self._protocol() or self._copy
        if protocol and protocol is self._copy:
            protocol.player = cast(Player, self._player())
        return protocol

    def guard(self, function: Callable[..., T], *arguments: object) -> T | None:
        report = partial(self._log.failure, "Error in the game for a player who has left")
        atomic = Atomic(subject=self._player())
        return cast(T | None, callHook(atomic.run, function, *arguments, report=report))

    def _ignore(self, *arguments: object) -> None:
        """Nobody is there to tell or to kick, and the Player itself refuses to be moved."""

    renamed = joinTeam = respawn = teleport = sendTo = leave = tellParty = send = tell = kick = _ignore
    subscribe, channels = _ignore, frozenset[str]()
