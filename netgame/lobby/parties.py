"""Who is in which party."""

from collections.abc import Callable

from netgame.lobby import messages as m
from netgame.lobby.codes import Guesses, newCode
from netgame.lobby.members import LobbyParty, Member, Members
from netgame.lobby.refusals import MAX_PARTY_SIZE, LobbyRefusal, RefusalCode


class Parties:
    """The Lobby owns it. It calls `changing` for each player whose companions are about to change."""

    def __init__(self, members: Members, guesses: Guesses, changing: Callable[[Member], None]) -> None:
        self.byCode: dict[str, LobbyParty] = {}
        self._members, self._guesses, self._changing = members, guesses, changing

    def create(self, member: Member) -> None:
        """One who has a party keeps it, so that asking twice is harmless."""
        if member.party is None:
            code = newCode(self.byCode)
            member.party = self.byCode[code] = LobbyParty(code, [member])
        self._changed(member.party)

    def join(self, member: Member, request: m.JoinParty) -> None:
        party = self._guesses.lookUp(request.code, self.byCode, request.origin, RefusalCode.NO_SUCH_PARTY)
        if member.party is party:
            return
        if len(party.members) >= MAX_PARTY_SIZE:
            raise LobbyRefusal(RefusalCode.PARTY_FULL)
        self.leave(member)
        for each in (member, *party.members):
            self._changing(each)
        party.members.append(member)
        member.party = party
        self._changed(party)

    def leave(self, member: Member, endsSearch: bool = True) -> None:
        if party := member.party:
            for each in party.members if endsSearch else ():
                self._changing(each)
            party.members.remove(member)
            member.party = None
            self._members.tell(member)
            self._changed(party)

    def say(self, speaker: Member, line: m.PartyLine) -> None:
        for each in speaker.party.members if speaker.party else [speaker]:
            self._members.send(each, m.PartyLine(each.player, line.speaker, line.text))

    def memberChanged(self, member: Member) -> None:
        """Their name has, or whether they are online."""
        if member.party:
            self._changed(member.party)

    def rebuild(self, member: Member, claim: m.PartyState | None) -> None:
        """Take in what an earlier lobby told a player of whom this one has not yet heard from their server.

        The others that a claim lists are in the party until their own servers say otherwise.
        """
        if member.party and (claim is None or claim.code != member.party.code):
            self.leave(member)
        if claim is None:
            return
        party = self.byCode.setdefault(claim.code, LobbyParty(claim.code, []))
        if party.members and claim.revision <= party.revision:
            return
        listed = [self._members.obtain(each.player, each.name) for each in claim.members]
        kept = [each for each in listed if each.party is party or not (each.party or each.server)]
        for each in [each for each in party.members if each not in kept]:
            each.party = None
            self._members.tell(each)
        for each in kept:
            self._changing(each)
            each.party = party
        party.members, party.revision = kept, claim.revision - 1
        self._changed(party)

    def _changed(self, party: LobbyParty) -> None:
        party.revision += 1
        for each in party.members:
            self._members.tell(each)
        if not party.members:
            del self.byCode[party.code]
