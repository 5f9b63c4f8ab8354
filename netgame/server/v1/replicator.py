"""What one version-1 client is told. Its id and slots are fixed for life, so every id is translated."""

from __future__ import annotations

from operator import itemgetter
from typing import TYPE_CHECKING, Any

from netgame.game.player import Player
from netgame.game.records import Message
from netgame.netcode.wrapping import unwrap
from netgame.protocol import v1
from netgame.protocol.packet import MAX_PACKET_BYTES
from netgame.protocol.v1 import SPECTATOR
from netgame.server.replication.replicator import Replicator
from netgame.server.replication.snapshots import NOBODY, SnapshotCache
from netgame.server.v1.messages import Outgoing, shiftTimes
from netgame.server.v1.slots import FREE, Slots
from netgame.wire.record import Malformed

if TYPE_CHECKING:
    from netgame.server.session import PlayerSession


class V1Replicator(Replicator):
    MOVES = v1.ClientCommand.TYPE

    def __init__(self, seat: PlayerSession) -> None:
        super().__init__(seat)
        self._slots = Slots(self.ledger)
        #: Players for whom no slot is free yet.
        self._waiting: dict[Player, None] = {}
        self._onlySeriesOne = True

    def carry(self) -> dict[str, Any]:
        times = {"changed_at": self._slots.changedAt[self.ledger.playerId]}
        return super().carry() | times | {"mentioned_at": self._slots.mentionedAt.tolist()}

    def canCarryOn(self, carried: dict[str, Any], team: int) -> bool:
        return super().canCarryOn(carried, team) and self.ledger.ownTeam == team

    def begin(self, carried: dict[str, Any] | None) -> None:
        ledger, slots, now = self.ledger, self._slots, self.simulation.now()
        slots.take(self.player, now, ledger.playerId)
        for index, team in [(each.playerId, each.team) for each in ledger.known]:
            slots.teams[index], slots.changedAt[index] = team, now
            # Unless the last shard says otherwise, any of its players may just have fired.
            slots.mentionedAt[index] = carried["mentioned_at"][index] if carried else now
            slots.unsettled.add(index)
        if carried:
            slots.changedAt[ledger.playerId] = carried["changed_at"]
        others = [each.player for each in self.simulation.roster.values() if each.player is not self.player]
        for player in others if ledger.introduced else self._sendRoster(others):
            self.playerJoined(player)

    def playerJoined(self, player: Player) -> None:
        index = self._slots.take(player, self.simulation.now())
        if index is None:
            self._waiting[player] = None
            return
        self.send(v1.PlayerJoinedServer(index, player.name))
        if player.team is not None:
            self.playerChanged(player)
            self.simulation.introduce(self.player, player)

    def playerLeft(self, player: Player) -> None:
        self._waiting.pop(player, None)
        self._slots.vacate(player, self.simulation.now())

    def hearsOf(self, player: Player) -> bool:
        index = self._slots.indexOf[player.id]
        return index != NOBODY and (player.team is not None or self._slots.teams[index] == SPECTATOR)

    def playerChanged(self, player: Player) -> None:
        slots, index = self._slots, self._slots.indexOf[player.id]
        if index == NOBODY:
            return
        if player.team is None and slots.teams[index] != SPECTATOR:
            slots.silence(index, self.simulation.now())
            return
        team, state = self._teamAndState(player)
        slots.setTeam(index, team, self.simulation.now())
        if player is self.player and team != SPECTATOR:
            self.ledger.series = (self.ledger.series + 1) % 256
        self.send(v1.PlayerJoinedTeam(index, team, state))

    def parked(self) -> None:
        """The proxy has made the client a spectator. A spawn of ours may have crossed that, so repeat it."""
        index, now = self.ledger.playerId, self.simulation.now()
        self._slots.silence(index, now)
        self._slots.setTeam(index, SPECTATOR, now)
        self.send(v1.PlayerJoinedTeam(index, SPECTATOR))

    def update(self, frame: SnapshotCache) -> None:
        if self._slots.unsettled:
            self._settle(frame)
        self.door.sendUpdate(frame.update(self.player, self._slots.active))

    def chat(self, speaker: Player | None, text: str) -> None:
        index = self._slots.indexOf[(speaker or self.player).id]
        if speaker and index == NOBODY:
            index, text = self.ledger.playerId, f"{speaker.name}: {text}"
        self.send(v1.BroadcastTextMessage(index, text))

    def deliver(self, outgoing: Outgoing) -> None:
        if not outgoing.isOriginal:
            return
        slots, index = self._slots, NOBODY
        if outgoing.about is not None:
            index = slots.indexOf[outgoing.about]
            if index == NOBODY:
                return
            if not outgoing.reliable:
                # Once frozen, nothing more: the next shard is told when each slot was last named.
                now = outgoing.time
                if (
                    slots.active[index] == NOBODY
                    or now < slots.mentionableAt[index]
                    or not self.player.present
                ):
                    return
                slots.mentionedAt[index] = now
        packet = outgoing[index, self.ledger.clockOffset]
        if outgoing.reliable:
            self.channel.sendReliable(packet)
        else:
            self.channel.sendLossy(packet)

    def latencies(self) -> bytes:
        return b"".join(itemgetter(*self._slots.ids, NOBODY)(self.simulation.latencies())[:-1])

    def movesReceived(self, packet: bytes) -> None:
        moves = self.body.moves
        if len(packet) < 4 or len(packet) != 4 + (packet[3] + 1) * moves.size:
            raise Malformed("ClientCommand has the wrong size")
        if packet[2] != 1:
            self._onlySeriesOne = False
        # The Go client sends series 1 for ever, so a strict check would freeze it at its second spawn.
        inSeries = self._onlySeriesOne or packet[2] == self.ledger.series
        if inSeries and self.player.present and self.player.state is not None:
            now = self.simulation.world.tick
            moves.offer(unwrap(packet[1], now, 256) - packet[3], packet[3] + 1, packet, 4, now)

    def readTeam(self, team: int) -> int | None:
        return None if team == SPECTATOR else team

    def readMessage(self, message: Message) -> Message:
        return shiftTimes(message, self.ledger.clockOffset)

    def _sendRoster(self, others: list[Player]) -> list[Player]:
        """Returns those who did not fit."""
        ledger, now = self.ledger, self.simulation.now()
        roster: list[v1.RosterEntry | None] = [None] * ledger.slots
        roster[ledger.playerId] = v1.RosterEntry(self.player.name, SPECTATOR, b"")
        room, unlisted = MAX_PACKET_BYTES - 2 - len(v1.CurrentPlayersInfo.of(roster).pack()), []
        for player in others:
            entry = v1.RosterEntry(player.name, *self._teamAndState(player))
            room -= len(entry.pack()) - 1
            index = self._slots.take(player, now) if room >= 0 else None
            if index is None:
                unlisted.append(player)
            else:
                roster[index] = entry
                self._slots.setTeam(index, entry.team, now)
        ledger.introduced, ledger.level = True, self.simulation.levelFile.name
        self.send(v1.LoadLevel(ledger.level))
        self.send(v1.CurrentPlayersInfo.of(roster))
        self.send(v1.EnterGamePermission())
        return unlisted

    def _teamAndState(self, player: Player) -> tuple[int, bytes]:
        if player.team is None:
            return SPECTATOR, b""
        body, codec = player._seat.body, self.simulation.schema.publicState
        seen = player is self.player or self.simulation.seen(self.player, [player])
        return player.team, bytes([body.moves.tick % 256]) + codec.encode(
            body.settled if seen else codec.zero()
        )

    def _settle(self, frame: SnapshotCache) -> None:
        for index, team in self._slots.settle(self.simulation.now(), frame.bodies):
            self.send(v1.PlayerLeftServer(index) if team == FREE else v1.PlayerJoinedTeam(index, team))
        while self._waiting and FREE in self._slots.teams:
            player = next(iter(self._waiting))
            del self._waiting[player]
            self.playerJoined(player)
