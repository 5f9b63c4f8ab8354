"""Rooms and parties, as a game declares and sees them."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from netgame.game.types import Unchecked
from netgame.lobby.matchmaker import Matchmaker
from netgame.undo.transaction import onCommit, remember
from netgame.wire.record import Record

ROOM_CLOSED = "The room has closed."


@dataclass(frozen=True)
class Rooms:
    """One kind of room, as a value of `Game.rooms`."""

    #: Its seats. Bots and spectators take none.
    size: int
    _: KW_ONLY
    #: A quick match starts with this many once one of them has waited `waitSeconds`. By default, `size`.
    least: int | None = None
    waitSeconds: float = 10.0
    #: One of `Game.levels`, or a file beside the game's own. By default, `Game.defaultLevel`.
    level: str | Path | None = None
    #: What a client chooses, such as a mode. A quick match is only with those who chose the same.
    options: type[Record] | None = None
    #: How long a player whose line has dropped keeps their seat.
    holdSeconds: float = 30.0
    spectators: int = 16
    #: Whether each player starts on one of `Game.teams`, and a party on the same one.
    teams: bool = False
    #: Whether only `openRoom` leads in.
    gameOnly: bool = False
    matchmaker: type[Matchmaker] = Matchmaker


class RoomAuthority(Protocol):
    """The server's side of a Room."""

    @property
    def taken(self) -> int: ...
    def changed(self) -> None: ...
    def close(self, reason: str) -> None: ...


class Room:
    """`world.room`, which that world owns. A client's has `code`, `kind`, `options` and `size`."""

    def __init__(
        self, code: str, kind: str, options: Unchecked, size: int, authority: RoomAuthority | None = None
    ) -> None:
        self.code, self.kind, self.options, self.size = code, kind, options, size
        self._authority, self._locked, self._private = authority, False, False

    def __repr__(self) -> str:
        return f"<Room {self.kind} {self.code}>"

    @property
    def _server(self) -> RoomAuthority:
        if self._authority is None:
            raise RuntimeError(
                "only a server knows or changes that; a client has code, kind, options and size"
            )
        return self._authority

    @property
    def taken(self) -> int:
        """The seats of those who are here, on their way, or expected back."""
        return self._server.taken

    @property
    def locked(self) -> bool:
        return self._locked

    @property
    def private(self) -> bool:
        """Whether it is left out of lists and quick matches, so that only its code leads in."""
        return self._private

    @private.setter
    def private(self, private: bool) -> None:
        self._set("_private", bool(private))

    def lock(self) -> None:
        """Give no more seats. Spectators may still come, and so may those who have a seat."""
        self._set("_locked", True)

    def unlock(self) -> None:
        self._set("_locked", False)

    def close(self, reason: str = ROOM_CLOSED) -> None:
        """Send everyone back, with this reason, once the current hook has returned."""
        onCommit(self._server.close, str(reason))

    def _set(self, name: str, value: bool) -> None:
        server = self._server
        if getattr(self, name) != value:
            remember(self, name)
            setattr(self, name, value)
            onCommit(server.changed)


@dataclass(frozen=True)
class RoomRequest:
    """What `Game.vetoRoom` is asked about."""

    #: "open" is the game's own `openRoom`.
    how: Literal["quick", "create", "join", "list", "open"]
    kind: str
    options: Unchecked = None
    #: Of a room that exists.
    code: str | None = None
    watch: bool = False


class RoomInfo(NamedTuple):
    """One room of a list."""

    code: str
    kind: str
    options: Unchecked
    size: int
    taken: int
    watchers: int
    locked: bool


class PartyMember(NamedTuple):
    """One player of a party. A client is not told `uuid`."""

    name: str
    isLeader: bool
    isOnline: bool
    isMe: bool
    uuid: str = ""


class Party(NamedTuple):
    """Players who go into rooms together. The first member is the leader."""

    code: str
    members: tuple[PartyMember, ...]
