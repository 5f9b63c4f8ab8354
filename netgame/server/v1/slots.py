"""Which player stands in each slot of one version-1 client, and what may be said of them.

The original clients freeze or crash on news of a player they do not know, and UDP overtakes TCP. So a player
is kept out of datagrams for a moment after the client is told of them, and for a moment before it is told
that they have gone. If TCP is later still, the client's connection holds datagrams back.
"""

from array import array
from collections.abc import Container, Iterator
from zlib import crc32

from netgame.game.player import Player
from netgame.protocol.proxy import KnownPlayer, ResumeState
from netgame.protocol.v1 import SPECTATOR
from netgame.server.replicator import CarriedSlot

#: The C++ client crashes if a player leaves while their grenade, with its 3 s fuse, is in the air.
LINGER_SECONDS = 3.2
#: A lossy message about an unknown player is fatal, not just misread, so it waits this many times as long.
MESSAGE_PATIENCE = 3
#: An id that no player has, which stands for an inactive slot.
NOBODY = 0
#: In place of a team: the client knows of nobody in this slot.
FREE = 255
#: Not infinite, since these times cross shards as JSON.
NEVER, FOR_EVER = -1e6, 1e30


def checksum(name: str) -> int:
    return crc32(name.encode(errors="replace"))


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
        #: By slot, the checksum of the name that the client shows.
        self.names = self.ids[:]
        #: By slot, the id of the player whom updates show in it.
        self.active = self.ids[:]
        self.activeKey = self.active.tobytes()
        #: When the client was told that the player is playing, or when datagrams stopped naming them.
        self.changedAt = array("d", [NEVER]) * resume.slots
        self.mentionedAt = self.changedAt[:]
        #: When lossy messages may name a slot, once it is active.
        self.mentionableAt = self.changedAt[:]
        self.pending: set[int] = set()

    def carried(self) -> list[CarriedSlot]:
        columns = self.ids, map(bool, self.active), self.changedAt, self.mentionedAt, self.mentionableAt
        rows = zip(self.teams, self.names, zip(*columns, strict=True), strict=True)
        return [
            CarriedSlot(KnownPlayer(index, team, name), *row)
            for index, (team, name, row) in enumerate(rows)
            if team != FREE
        ]

    def restore(self, carried: list[CarriedSlot], now: float) -> None:
        """Start from what the client knows. A slot that the last shard does not vouch for has no player."""
        vouched = {slot.known.playerId: slot for slot in carried}
        for known in self._resume.known:
            index, slot = known.playerId, vouched.get(known.playerId)
            if slot is None or slot.known != known:  # Its player may just have come, or have fired.
                slot = CarriedSlot(known, NOBODY, False, now, now, self._mentionableFrom(index, now))
            self.teams[index], self.names[index] = known.team, known.name
            self.changedAt[index], self.mentionedAt[index] = slot.changedAt, slot.mentionedAt
            self.mentionableAt[index] = slot.mentionableAt
            if slot.id != NOBODY and index != self._resume.playerId:
                self.indexOf[slot.id], self.ids[index] = index, slot.id
            if slot.isActive:
                self._show(index, self.ids[index])
            self.pending.add(index)

    def take(self, player: Player, now: float, index: int | None) -> int | None:
        """Give the player a free slot: this one if it is, so that clients share their updates."""
        if index is None or index >= len(self.teams) or self.teams[index] != FREE:
            index = self.teams.find(FREE)
            if index < 0:
                return None
        self.indexOf[player.id], self.ids[index], self.teams[index] = index, player.id, SPECTATOR
        self.names[index] = checksum(player.name)
        self.changedAt[index] = self.mentionedAt[index] = NEVER
        self.mentionableAt[index] = self._mentionableFrom(index, now)
        return index

    def retake(self, player: Player) -> int | None:
        """Give the player an empty slot that still shows their name, or the client would list them twice."""
        name = checksum(player.name)
        for index in sorted(self.pending):
            if self.ids[index] == NOBODY and self.names[index] == name:
                self.indexOf[player.id], self.ids[index] = index, player.id
                return index
        return None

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

    def vacate(self, id: int, now: float) -> None:
        if (index := self.indexOf.pop(id, None)) is not None:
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

    def _mentionableFrom(self, index: int, now: float) -> float:
        return (
            FOR_EVER
            if index == self._resume.playerId
            else now + MESSAGE_PATIENCE * guardSeconds(self._resume)
        )

    def _show(self, index: int, id: int) -> None:
        self.active[index] = id
        self.activeKey = self.active.tobytes()
