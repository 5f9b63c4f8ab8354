"""What one version-1 client is told, in an order that the original programs survive.

They freeze or crash on news of a player they do not know, and UDP overtakes TCP. So a player is kept out of
datagrams for a moment after the client is told of them, and for a moment before it is told they have gone.
If TCP is later still, the client's door holds datagrams back.
A client's id and slots are fixed for life, so each view maps its own slots to this server's players.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from math import inf
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from netgame.game.player import Player
from netgame.game.records import Message
from netgame.game.server.frame import NOBODY, Frame
from netgame.game.server.view import Outgoing, View
from netgame.netcode.wrapping import unwrap
from netgame.wire import original
from netgame.wire.fields import Mark
from netgame.wire.original import SPECTATOR
from netgame.wire.packet import MAX_PACKET_BYTES
from netgame.wire.record import Malformed, fieldsOf

if TYPE_CHECKING:
    from netgame.game.server.protocol import GameServerProtocol

#: The C++ client crashes if a player leaves while their grenade, with its 3 s fuse, is in the air.
LINGER_SECONDS = 3.2
#: A lossy message about an unknown player is fatal, not just misread, so it waits this many times as long.
MESSAGE_PATIENCE = 3


@dataclass(slots=True)
class Slot:
    """`player` is None once they have gone. `team` is what the client believes."""

    player: Player | None
    team: int = SPECTATOR
    #: When the client was told that the player is playing, or when datagrams stopped naming them.
    changedAt: float = -inf
    knownAt: float = -inf
    lastMessageAt: float = -inf


class OriginalView(View):
    MOVES = original.ClientCommand.TYPE

    def __init__(self, connection: GameServerProtocol) -> None:
        super().__init__(connection)
        self._slots: dict[int, Slot] = {}
        self._indexOf: dict[Player, int] = {}
        #: Slots with a step still to take, and players for whom no slot is free yet.
        self._unsettled: dict[int, None] = {}
        self._waiting: dict[Player, None] = {}
        #: By slot, the id of the player who is active in it.
        self._mapping = bytes([NOBODY]) * self.ledger.slots
        self._onlySeriesOne = True

    def carry(self) -> dict[str, Any]:
        mentions = {str(index): max(0.0, slot.lastMessageAt) for index, slot in self._slots.items()}
        changedAt = max(0.0, self._slots[self.ledger.playerId].changedAt)
        return {**super().carry(), "changed_at": changedAt, "mentioned_at": mentions}

    def canCarryOn(self, carried: dict[str, Any], team: int) -> bool:
        return super().canCarryOn(carried, team) and self.ledger.ownTeam == team

    def begin(self, carried: dict[str, Any] | None) -> None:
        ledger, now = self.ledger, self.stage.now()
        # Unless the last shard says otherwise, any of its players may just have fired.
        mentions = carried["mentioned_at"] if carried else {}
        self._slots = {
            each.playerId: Slot(None, each.team, now, lastMessageAt=mentions.get(str(each.playerId), now))
            for each in ledger.known
        }
        self._slots[ledger.playerId] = Slot(
            self.player, ledger.ownTeam, carried["changed_at"] if carried else now
        )
        self._indexOf[self.player] = ledger.playerId
        self._unsettled = dict.fromkeys(self._slots)
        others = [each.player for each in self.stage.seats.values() if each.player is not self.player]
        if not ledger.introduced:
            others = self._sendRoster(others)
        for player in others:
            self.playerJoined(player)

    def _sendRoster(self, others: list[Player]) -> list[Player]:
        """Returns those who did not fit."""
        ledger, now = self.ledger, self.stage.now()
        roster: list[original.RosterEntry | None] = [None] * ledger.slots
        roster[ledger.playerId] = original.RosterEntry(self.player.name, SPECTATOR, b"")
        room, unlisted = MAX_PACKET_BYTES - 2 - len(original.CurrentPlayersInfo.of(roster).pack()), []
        for player in others:
            entry = original.RosterEntry(player.name, *self._teamAndState(player))
            room -= len(entry.pack()) - 1
            index = self._take(player) if room >= 0 else None
            if index is None:
                unlisted.append(player)
                continue
            roster[index] = entry
            self._slots[index] = Slot(player, entry.team, now, now)
        ledger.introduced, ledger.level = True, self.stage.levelFile.name
        self.send(original.LoadLevel(ledger.level))
        self.send(original.CurrentPlayersInfo.of(roster))
        self.send(original.EnterGamePermission())
        return unlisted

    def playerJoined(self, player: Player) -> None:
        index = self._take(player)
        if index is None:
            self._waiting[player] = None
            return
        self.send(original.PlayerJoinedServer(index, player.name))
        if player.team is not None:
            self.playerChanged(player)

    def playerLeft(self, player: Player) -> None:
        self._waiting.pop(player, None)
        index = self._indexOf.pop(player, None)
        if index is not None:
            self._slots[index].player = None
            self._silence(index)

    def playerChanged(self, player: Player) -> None:
        index = self._indexOf.get(player)
        if index is None:
            return
        slot = self._slots[index]
        if player.team is None and slot.team != SPECTATOR:
            self._silence(index)
            return
        if slot.team == SPECTATOR:
            slot.changedAt = self.stage.now()
        self._unsettled[index] = None
        self._tellTeam(index, *self._teamAndState(player))
        self.introduce(player)

    def parked(self) -> None:
        """The proxy has made the client a spectator."""
        self._silence(self.ledger.playerId)
        self._tellTeam(self.ledger.playerId, SPECTATOR)

    def update(self, frame: Frame) -> None:
        if self._unsettled:
            self._advance()
        slots = frame.slots(self.player, self.ledger.slots)
        key = (self._mapping, id(slots))
        update = None if self.stage.hidesThings else frame.updates.get(key)
        if update is None:
            frame.updates[key] = update = b"".join([slots[id] for id in self._mapping])
        self.door.sendUpdate(update)

    def chat(self, speaker: Player | None, text: str) -> None:
        if speaker is not None and speaker not in self._indexOf:
            text, speaker = f"{speaker.name}: {text}", None
        self.send(original.BroadcastTextMessage(self._indexOf[speaker or self.player], text))

    def deliver(self, outgoing: Outgoing) -> None:
        message = outgoing.message
        if message.TYPE is None or len(outgoing.packet) > MAX_PACKET_BYTES - 2:
            return
        about, moments = _markedFields(type(message))
        index = None
        if about:
            subject = self.stage.seats.get(getattr(message, about))
            index = self._indexOf.get(subject.player) if subject else None
            if index is None or not (message.RELIABLE or self._mayMention(index)):
                return
        packet = outgoing.translations.get((index, self.ledger.clockOffset))
        if packet is None:
            changes = {name: getattr(message, name) - self.ledger.clockOffset for name in moments}
            packet = self.stage.schema.packMessage(
                replace(message, **changes, **({about: index} if about else {}))
            )
            outgoing.translations[index, self.ledger.clockOffset] = packet
        if message.RELIABLE:
            self.channel.sendReliable(packet)
        else:
            self.channel.sendLossy(packet)

    def latencies(self) -> list[float]:
        seconds = [0.0] * self.ledger.slots
        for player, index in self._indexOf.items():
            seconds[index] = player.latency
        return seconds

    def movesReceived(self, packet: bytes) -> None:
        moves = self.body.moves
        if len(packet) < 4 or len(packet) != 4 + (packet[3] + 1) * moves.size:
            raise Malformed("ClientCommand has the wrong size")
        if packet[2] != 1:
            self._onlySeriesOne = False
        # The Go client sends series 1 for ever, so a strict check would freeze it at its second spawn.
        if self._onlySeriesOne or packet[2] == self.ledger.series:
            now = self.stage.world.tick
            moves.offer(unwrap(packet[1], now, 256) - packet[3], packet[3] + 1, packet, 4, now)

    def readTeam(self, team: int) -> int | None:
        return None if team == SPECTATOR else team

    def readMessage(self, message: Message) -> Message:
        moments = _markedFields(type(message))[1]
        return replace(
            message, **{name: getattr(message, name) + self.ledger.clockOffset for name in moments}
        )

    def _take(self, player: Player) -> int | None:
        """Give the player a slot: the one of their id if it is free, so that views share their updates."""
        index: int | None = player.id
        if player.id in self._slots or player.id >= self.ledger.slots:
            index = next((free for free in range(self.ledger.slots) if free not in self._slots), None)
        if index is not None:
            self._slots[index] = Slot(player, knownAt=self.stage.now())
            self._indexOf[player] = index
            self._unsettled[index] = None
        return index

    def _teamAndState(self, player: Player) -> tuple[int, bytes]:
        if player.team is None:
            return SPECTATOR, b""
        body, codec = player.connection.body, self.stage.schema.publicState
        seen = player is self.player or self.stage.game.sees(self.player, player)
        return player.team, bytes([body.moves.tick % 256]) + codec.encode(
            body.settled if seen else codec.zero()
        )

    def _tellTeam(self, index: int, team: int, state: bytes = b"") -> None:
        self._slots[index].team = team
        if index == self.ledger.playerId and team != SPECTATOR:
            self.ledger.series = (self.ledger.series + 1) % 256
        self.send(original.PlayerJoinedTeam(index, team, state))

    def _mayMention(self, index: int) -> bool:
        slot, now = self._slots[index], self.stage.world.time
        if self._mapping[index] == NOBODY or index == self.ledger.playerId or not self.player.present:
            return False
        if now - slot.knownAt < MESSAGE_PATIENCE * self.ledger.settleSeconds:
            return False
        slot.lastMessageAt = now
        return True

    def _map(self, index: int, id: int) -> None:
        self._mapping = self._mapping[:index] + bytes([id]) + self._mapping[index + 1 :]

    def _silence(self, index: int) -> None:
        if self._mapping[index] != NOBODY:
            self._map(index, NOBODY)
            self._slots[index].changedAt = self.stage.now()
        self._unsettled[index] = None

    def _advance(self) -> None:
        """Take each step that has waited long enough."""
        now, settle = self.stage.now(), self.ledger.settleSeconds
        for index in list(self._unsettled):
            slot = self._slots[index]
            if now - slot.changedAt < settle:
                continue
            if slot.player is None and now - slot.lastMessageAt >= LINGER_SECONDS + settle:
                del self._slots[index]
                self.send(original.PlayerLeftServer(index))
            elif slot.player is not None and slot.player.team is not None:
                if slot.team != SPECTATOR:
                    self._map(index, slot.player.id)
            else:
                if slot.team != SPECTATOR:
                    self._tellTeam(index, SPECTATOR)
                if slot.player is None:
                    continue
            del self._unsettled[index]
        while self._waiting and len(self._slots) < self.ledger.slots:
            player = next(iter(self._waiting))
            del self._waiting[player]
            self.playerJoined(player)


@cache
def _markedFields(kind: type[Message]) -> tuple[str | None, list[str]]:
    """The field that says whom a message is about, and the fields that are times."""
    about = next((field.name for field in fieldsOf(kind) if Mark.PLAYER_ID in field.marks), None)
    return about, [field.name for field in fieldsOf(kind) if Mark.MOMENT in field.marks]
