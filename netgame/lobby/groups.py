"""Who goes with a request for a room, and to which room. A party is never split."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

from netgame.lobby import messages as m
from netgame.lobby.codes import Guesses
from netgame.lobby.directory import Directory, ListedRoom
from netgame.lobby.members import Member, Members, Search
from netgame.lobby.parties import Parties
from netgame.lobby.refusals import LobbyRefusal, RefusalCode


@dataclass
class Groups:
    """The Lobby owns it."""

    _members: Members
    _parties: Parties
    _directory: Directory
    _guesses: Guesses
    _seconds: Callable[[], float]

    def plan(self, member: Member, request: m.FindRoom) -> Search | None:
        """None if the player is on their way to such a room already. Raises LobbyRefusal."""
        if member.search:
            if member.search.request.isLike(request):
                return None
            raise LobbyRefusal(RefusalCode.BUSY)
        named = [member, *filter(None, map(self._members.get, request.others))]
        everyone = list(dict.fromkeys(each for one in named for each in _withParty(one)))
        roomOf, here = self._directory.roomOf, self._directory.roomOf(member.player)
        room = self._roomFor(request, everyone, here)
        spec, leader = room.spec if room else request.spec, _withParty(member)[0]
        if spec is None or (room and room is here):
            raise LobbyRefusal(RefusalCode.ALREADY_THERE if spec else RefusalCode.UNKNOWN_KIND)
        inside = [each for each in everyone if room and each.player in room.seats]
        if member is not leader and request.how != "open" and not inside:
            raise LobbyRefusal(RefusalCode.NOT_LEADER)
        # Whoever follows their party into its room brings nobody who has chosen to stay out.
        groups = ([one] if set(inside) & set(_withParty(one)) else _withParty(one) for one in named)
        # The game can veto and rate only those who are online, or whose seats it holds.
        present = {each for each in everyone if each.isOnline or (here and roomOf(each.player) is here)}
        going = [each for each in dict.fromkeys(chain(*groups)) if each in present and each not in inside]
        for each in going:
            if each.search or roomOf(each.player) not in (None, here):
                raise LobbyRefusal(RefusalCode.MEMBER_BUSY, f"{each.name} is busy with another room.")
        if member not in going or not member.isOnline:
            raise LobbyRefusal(RefusalCode.INTERRUPTED)
        if len(going) > spec.size and not request.watch:
            detail = f"You are {len(going)}, and that kind of room has {spec.size} seats."
            raise LobbyRefusal(RefusalCode.PARTY_TOO_LARGE, detail)
        if not room and request.how != "quick" and not member.newRooms.take(self._seconds()):
            raise LobbyRefusal(RefusalCode.TOO_MANY_ROOMS)
        for each in everyone:
            if not (each in present or inside):
                self._parties.leave(each)
        return Search(request, spec, going, room.code if room else "", room is not None)

    def _roomFor(
        self, request: m.FindRoom, everyone: list[Member], here: ListedRoom | None
    ) -> ListedRoom | None:
        directory = self._directory
        if request.how == "join":
            if (room := directory.rooms.get(request.code)) and directory.isListed(room):
                return room
            return self._guesses.lookUp(
                request.code, directory.rooms, request.origin, RefusalCode.NO_SUCH_ROOM
            )
        if request.how == "open":
            rooms = (
                directory.rooms[seat.code] for each in everyone for seat in directory.seatsOf(each.player)
            )
            return next((room for room in rooms if room.spec == request.spec and room is not here), None)
        return None


def _withParty(member: Member) -> list[Member]:
    return member.party.leaderFirst() if member.party else [member]
