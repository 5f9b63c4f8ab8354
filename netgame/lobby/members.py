"""The players that a lobby knows, with their parties and searches, and telling their servers of those."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field

from netgame.lobby import messages as m
from netgame.lobby.directory import LobbyHost
from netgame.lobby.matchmaker import Ticket
from netgame.lobby.refusals import NEW_ROOMS
from netgame.util.ratelimit import TokenBucket

#: Of what is sent to a player while they are between two servers.
MAX_BACKLOG = 32


@dataclass(eq=False)
class Member:
    """One player, in a party or not. Members owns it."""

    player: str
    name: str
    isOnline: bool
    #: The last that said it had them. None if only their party has told of them.
    server: str | None = None
    party: LobbyParty | None = None
    search: Search | None = None
    #: The room in which their search has reserved a seat, once its server has said so.
    room: str = ""
    asked: str = ""
    newRooms: TokenBucket = field(default_factory=lambda: TokenBucket(1 / NEW_ROOMS[1], NEW_ROOMS[0]))
    backlog: deque[m.Body] | None = None


@dataclass(eq=False)
class LobbyParty:
    """Its members are in the order in which they came. Parties owns it."""

    code: str
    members: list[Member]
    revision: int = 0

    def leaderFirst(self) -> list[Member]:
        """Whoever has been there longest leads, of those who are online."""
        return sorted(self.members, key=lambda each: not each.isOnline)

    def state(self) -> m.PartyState:
        members = tuple(m.MemberState(each.player, each.name, each.isOnline) for each in self.leaderFirst())
        return m.PartyState(self.code, self.revision, members)


@dataclass(eq=False)
class Search:
    """A request for a room, for players who go together or not at all. Those yet to enter own it."""

    request: m.FindRoom
    spec: m.RoomSpec
    members: list[Member]
    #: The room that is wanted, or in which seats have been asked for; and whether no other will do.
    code: str = ""
    hasChosen: bool = False
    checks: dict[str, m.PlayerChecked] = field(default_factory=dict)
    #: While it is in the queue.
    ticket: Ticket | None = None
    #: The server that has been asked for seats; and those that could not open the room.
    server: str | None = None
    tried: set[str] = field(default_factory=set)


class Members(dict[str, Member]):
    """By UUID. The Lobby owns it, and calls `flush` after each change."""

    def __init__(self, host: LobbyHost) -> None:
        self._host = host
        self._untold: dict[Member, m.Refusal | None] = {}

    def obtain(self, player: str, name: str) -> Member:
        if player not in self:
            self[player] = Member(player, name, self._host.isOnline(player))
        return self[player]

    def arrived(self, member: Member, server: str) -> None:
        member.server, backlog, member.backlog = server, member.backlog, None
        for message in backlog or ():
            self._host.send(server, message)
        self.tell(member)

    def isReachable(self, member: Member) -> bool:
        return member.server is not None and member.server == self._host.serverOf(member.player)

    def send(self, member: Member, message: m.Body) -> None:
        if member.server and self.isReachable(member):
            self._host.send(member.server, message)
        elif member.isOnline:
            member.backlog = member.backlog or deque(maxlen=MAX_BACKLOG)
            member.backlog.append(message)

    def tell(self, member: Member, refusal: m.Refusal | None = None) -> None:
        """Have their Standing sent."""
        self._untold[member] = refusal or self._untold.get(member)

    def flush(self) -> None:
        untold, self._untold = self._untold, {}
        for member, refusal in untold.items():
            if refusal or self.isReachable(member):
                standing = m.Standing(member.player, room=member.room, asked=member.asked, refusal=refusal)
                if member.party:
                    standing.party = member.party.state()
                if member.search:
                    standing.search, standing.kind = member.search.request, member.search.spec.kind
                self.send(member, standing)
