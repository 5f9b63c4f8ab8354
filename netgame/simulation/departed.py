"""What a game can still ask about a player who has left."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import partial
from typing import TypeVar, cast
from weakref import ref

from netgame.game.player import Player
from netgame.game.protocol import GameServerProtocol
from netgame.netcode.timeline import Timeline
from netgame.protocol.v1 import Status
from netgame.undo.atomic import Atomic
from netgame.util.hooks import callHook
from netgame.util.ratelimit import ThrottledLog
from netgame.wire.record import Record

T = TypeVar("T")


class DepartedPlayer:
    """The authority of a Player who has left, who owns it. It has no strong reference back to them.

    Their protocol has one, so it is held weakly, and a copy without the player stands in once it is freed.
    """

    def __init__(self, player: Player, history: Timeline[Record], log: ThrottledLog) -> None:
        self.viewLag, self.location, self.stateAt = player.viewLag, None, history.at
        with suppress(Exception):  # The game's `locate` may be why the player was dropped.
            self.location = player.location
        self._log, self._player = log, ref(player)
        protocol: GameServerProtocol | None = player.connection
        self._protocol, self._copy = ref(protocol) if protocol else None, copy(protocol)
        if self._copy:
            del self._copy.player
            self._copy.status = Status.DISCONNECTED

    @property
    def connection(self) -> GameServerProtocol | None:
        protocol = self._protocol() if self._protocol else None
        if self._copy and not protocol:
            protocol = self._copy
            protocol.player = cast(Player, self._player())
        return protocol

    def guard(self, function: Callable[..., T], *arguments: object) -> T | None:
        report = partial(self._log.failure, "Error in the game for a player who has left")
        return cast(T | None, callHook(Atomic().run, function, *arguments, report=report))

    def _ignore(self, *arguments: object) -> None:
        """Nobody is there to tell or to kick, and the Player itself refuses to be moved."""

    joinTeam = respawn = teleport = sendTo = send = tell = kick = _ignore
