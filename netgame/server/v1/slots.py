"""Which of this server's players stands in each slot of one version-1 client, and what may be said of them.

The original clients freeze or crash on news of a player they do not know, and UDP overtakes TCP. So a player
is kept out of datagrams for a moment after the client is told of them, and for a moment before it is told
that they have gone. If TCP is later still, the client's connection holds datagrams back.
"""

from array import array
from collections.abc import Container, Iterator
from math import inf

from netgame.game.player import Player
from netgame.protocol.proxy import ResumeState
from netgame.protocol.v1 import SPECTATOR

#: The C++ client crashes if a player leaves while their grenade, with its 3 s fuse, is in the air.
LINGER_SECONDS = 3.2
#: A lossy message about an unknown player is fatal, not just misread, so it waits this many times as long.
MESSAGE_PATIENCE = 3
#: An id that no player has, which stands for an inactive slot.
NOBODY = 0
#: In place of a team: the client knows of nobody in this slot.
FREE = 255
#: Long ago, but not minus infinity: these times cross shards as JSON.
NEVER = -1e6


def guardSeconds(resume: ResumeState) -> float:
    """How long datagrams keep clear of a reliable packet about the same player."""
    return 0.3 + 2 * resume.roundTrip


def ownTeam(resume: ResumeState) -> int:
    return next((each.team for each in resume.known if each.playerId == resume.playerId), SPECTATOR)


class Slots:
    """A V1Replicator owns it. Columns, not objects: a full server has 255 of these, each 255 long."""

    def __init__(self, resume: ResumeState) -> None:
        self._resume = resume
        #: By id, the slots of the players that the client has been told of.
        self.indexOf: dict[int, int] = {}
        #: By slot: its player's id, or NOBODY once they have gone; and the team that the client believes.
        self.ids = array("I", [NOBODY]) * resume.slots
        self.teams = bytearray([FREE]) * resume.slots
        #: By slot, the id of the player whom updates show in it.
        self.active = self.ids[:]
        self.activeKey = self.active.tobytes()
        #: When the client was told that the player is playing, or when datagrams stopped naming them.
        self.changedAt = array("d", [NEVER]) * resume.slots
        self.mentionedAt = self.changedAt[:]
        #: When lossy messages may name a slot, once it is active.
        self.mentionableAt = self.changedAt[:]
        self.pending: set[int] = set()

    def take(self, player: Player, now: float, index: int | None) -> int | None:
        """Give the player a slot: this one if it is free, so that clients share their updates."""
        if index is None or index >= len(self.teams) or self.teams[index] != FREE:
            index = self.teams.find(FREE)
            if index < 0:
                return None
        self.indexOf[player.id], self.ids[index], self.teams[index] = index, player.id, SPECTATOR
        self.changedAt[index] = self.mentionedAt[index] = NEVER
        isOwn = index == self._resume.playerId
        self.mentionableAt[index] = inf if isOwn else now + MESSAGE_PATIENCE * guardSeconds(self._resume)
        return index

    def setTeam(self, index: int, team: int, now: float) -> None:
        if self.teams[index] == SPECTATOR:
            self.changedAt[index] = now
        self.teams[index] = team
        self.pending.add(index)

    def silence(self, index: int, now: float) -> None:
        if self.active[index] != NOBODY:
            self._show(index, NOBODY)
            self.changedAt[index] = now
        self.pending.add(index)

    def vacate(self, player: Player, now: float) -> None:
        if (index := self.indexOf.pop(player.id, None)) is not None:
            self.ids[index] = NOBODY
            self.silence(index, now)

    def advance(self, now: float, playing: Container[int]) -> Iterator[tuple[int, int]]:
        """Take each step that has waited long enough. Yields each slot that is now SPECTATOR or FREE."""
        guard, pending, self.pending = guardSeconds(self._resume), self.pending, set()
        for index in pending:
            id, team = self.ids[index], self.teams[index]
            if now - self.changedAt[index] < guard:
                self.pending.add(index)
            elif id in playing:
                if team != SPECTATOR:
                    self._show(index, id)
            else:
                gone = id == NOBODY and now - self.mentionedAt[index] >= LINGER_SECONDS + guard
                self.teams[index] = FREE if gone else SPECTATOR
                if id == NOBODY and not gone:
                    self.pending.add(index)
                if self.teams[index] != team:
                    yield index, self.teams[index]

    def _show(self, index: int, id: int) -> None:
        self.active[index] = id
        self.activeKey = self.active.tobytes()
