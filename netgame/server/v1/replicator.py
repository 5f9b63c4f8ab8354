"""What one version-1 client is told."""

from functools import cache, lru_cache
from operator import itemgetter
from typing import cast

from msgspec.structs import replace

from netgame.frontend.connection import Connection
from netgame.game.player import Player
from netgame.game.records import Message
from netgame.game.schema import Schema
from netgame.protocol import proxy, v1
from netgame.protocol.packet import MAX_PACKET_BYTES, unwrap
from netgame.protocol.v1 import SPECTATOR
from netgame.server.replicator import Replicator, ReplicatorState
from netgame.server.v1.slots import FREE, NOBODY, Slots, ownTeam
from netgame.server.v1.updates import UpdateCache
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.roster import PackedMessage
from netgame.simulation.world import Simulation
from netgame.wire.record import Malformed, Mark, fieldsOf


class V1Replicator(Replicator):
    """The client's id and slots are fixed for life, so every id is translated. Its session owns this."""

    MOVES, SPECTATOR = v1.ClientCommand.TYPE, SPECTATOR
    getsUnsentFields = False

    def __init__(self, connection: Connection, simulation: Simulation, own: PlayerSimulation) -> None:
        super().__init__(connection, simulation, own)
        self._sendUpdate, self._now = connection.sendUpdate, simulation.now
        self._updates, self._levelName = simulation.shared(UpdateCache), simulation.levelFile.name
        self._slots = Slots(self._resume)
        #: Players for whom no slot is free yet.
        self._waiting: dict[Player, None] = {}
        self._onlySeriesOne = True

    def handOff(self) -> ReplicatorState:
        slots, resume = self._slots, self._resume
        return ReplicatorState(resume.series, slots.changedAt[resume.playerId], slots.mentionedAt.tolist())

    def canResume(self, previous: ReplicatorState, team: int) -> bool:
        return super().canResume(previous, team) and ownTeam(self._resume) == team

    def begin(self, previous: ReplicatorState | None) -> None:
        resume, slots, now = self._resume, self._slots, self._now()
        slots.take(self._player, now, resume.playerId)
        # Unless the last shard says otherwise, any of its players may just have fired.
        mentionedAt = (previous and previous.mentionedAt) or [now] * resume.slots
        for index, team in [(each.playerId, each.team) for each in resume.known]:
            slots.teams[index], slots.changedAt[index] = team, now
            slots.mentionedAt[index] = mentionedAt[index]
            slots.pending.add(index)
        if previous and previous.changedAt is not None:
            slots.changedAt[resume.playerId] = previous.changedAt
        others = [each.player for each in self._roster.values() if each is not self._own]
        for player in others if resume.introduced else self._sendRoster(others):
            self.playerJoined(player)

    def playerJoined(self, player: Player) -> None:
        index = self._slots.take(player, self._now())
        if index is None:
            self._waiting[player] = None
            return
        self._send(v1.PlayerJoinedServer(index, player.name))
        if player.team is not None:
            self.playerChanged(player)
            self._roster.introduce(self._player, player)

    def playerLeft(self, player: Player) -> None:
        self._waiting.pop(player, None)
        self._slots.vacate(player, self._now())

    def hearsOf(self, player: Player) -> bool:
        index = self._slots.indexOf[player.id]
        return index != NOBODY and (player.team is not None or self._slots.teams[index] == SPECTATOR)

    def playerChanged(self, player: Player) -> None:
        slots, index = self._slots, self._slots.indexOf[player.id]
        if index == NOBODY:
            return
        if player.team is None and slots.teams[index] != SPECTATOR:
            slots.silence(index, self._now())
            return
        team, state = self._teamAndState(player)
        slots.setTeam(index, team, self._now())
        if player is self._player and team != SPECTATOR:
            self._resume.series = (self._resume.series + 1) % 256
        self._send(v1.PlayerJoinedTeam(index, team, state))

    def updatePlayers(self) -> None:
        if self._slots.pending:
            self._advanceSlots()
        self._sendUpdate(self._updates.update(self._player, self._slots.active))

    def chat(self, speaker: Player | None, text: str) -> None:
        index = self._slots.indexOf[(speaker or self._player).id]
        if speaker and index == NOBODY:
            index, text = self._resume.playerId, f"{speaker.name}: {text}"
        self._send(v1.BroadcastTextMessage(index, text))

    def deliver(self, message: PackedMessage) -> None:
        packets, slots, index = _translate(self._schema, message), self._slots, NOBODY
        if packets is None:
            return
        if packets.about is not None:
            index = slots.indexOf[packets.about]
            if index == NOBODY:
                return
            if not message.reliable:
                # Once frozen, nothing more: the next shard is told when each slot was last named.
                isSafe = slots.active[index] != NOBODY and message.time >= slots.mentionableAt[index]
                if not (isSafe and self._player.present):
                    return
                slots.mentionedAt[index] = message.time
        send = self._channel.sendReliable if message.reliable else self._channel.sendLossy
        send(packets[index, self._resume.clockOffset])

    def latencies(self) -> bytes:
        return b"".join(itemgetter(*self._slots.ids, NOBODY)(self._roster.pingTable())[:-1])

    def movesReceived(self, packet: bytes) -> None:
        moves = self._own.moves
        if len(packet) < 4 or len(packet) != 4 + (packet[3] + 1) * moves.size:
            raise Malformed("ClientCommand has the wrong size")
        self._onlySeriesOne &= packet[2] == 1
        # The Go client sends series 1 for ever, so a strict check would freeze it at its second spawn.
        inSeries = self._onlySeriesOne or packet[2] == self._resume.series
        if inSeries and self._player.present and self._player.state is not None:
            now = self._world.tick
            moves.offer(unwrap(packet[1], now, 256) - packet[3], packet[3] + 1, packet, 4, now)

    def packetReceived(self, packet: bytes) -> bool:
        if packet[0] != proxy.Parked.TYPE:
            return False
        # The proxy has made the client a spectator. A spawn of ours may have crossed that, so repeat it.
        index, now = self._resume.playerId, self._now()
        self._slots.silence(index, now)
        self._slots.setTeam(index, SPECTATOR, now)
        self._send(v1.PlayerJoinedTeam(index, SPECTATOR))
        self._send(proxy.Parked())
        self._player.guard(self._own.restart)
        return True

    def readMessage(self, message: Message) -> Message:
        return _shiftTimes(message, self._resume.clockOffset)

    def _sendRoster(self, others: list[Player]) -> list[Player]:
        """Returns those who did not fit."""
        resume, now = self._resume, self._now()
        entries: list[v1.RosterEntry | None] = [None] * resume.slots
        entries[resume.playerId] = v1.RosterEntry(self._player.name, SPECTATOR, b"")
        room, unlisted = MAX_PACKET_BYTES - 2 - len(v1.CurrentPlayersInfo.of(entries).pack()), []
        for player in others:
            entry = v1.RosterEntry(player.name, *self._teamAndState(player))
            room -= len(entry.pack()) - 1
            index = self._slots.take(player, now) if room >= 0 else None
            if index is None:
                unlisted.append(player)
            else:
                entries[index] = entry
                self._slots.setTeam(index, entry.team, now)
        resume.introduced, resume.level = True, self._levelName
        self._send(v1.LoadLevel(resume.level))
        self._send(v1.CurrentPlayersInfo.of(entries))
        self._send(v1.EnterGamePermission())
        return unlisted

    def _teamAndState(self, player: Player) -> tuple[int, bytes]:
        if player.team is None:
            return SPECTATOR, b""
        simulated, codec = self._roster[player.id], self._schema.publicState
        seen = player is self._player or self._roster.seen(self._player, [player])
        state = codec.encode(simulated.quantized if seen else codec.zero())
        return player.team, bytes([simulated.moves.tick % 256]) + state

    def _advanceSlots(self) -> None:
        for index, team in self._slots.advance(self._now(), self._updates.playing()):
            self._send(v1.PlayerLeftServer(index) if team == FREE else v1.PlayerJoinedTeam(index, team))
        while self._waiting and FREE in self._slots.teams:
            player = next(iter(self._waiting))
            del self._waiting[player]
            self.playerJoined(player)


class V1Message(dict[tuple[int, float], bytes]):
    """A game's message as packets, by the client's slot for the player that it names and its clock offset."""

    def __init__(self, schema: Schema, packed: PackedMessage) -> None:
        self._schema = schema
        self._message = cast(Message, schema.messages.read(packed.packet, packed.reliable))
        self._aboutField = next(iter(_marked(type(self._message), Mark.PLAYER_ID)), None)
        #: The id of the player that it names.
        self.about: int | None = getattr(self._message, self._aboutField) if self._aboutField else None

    def __missing__(self, key: tuple[int, float]) -> bytes:
        message = _shiftTimes(self._message, -key[1])
        if self._aboutField:
            setattr(message, self._aboutField, key[0])
        self[key] = self._schema.messages.pack(message, original=True)
        return self[key]


@lru_cache(1)
def _translate(schema: Schema, packed: PackedMessage) -> V1Message | None:
    """None for a message that has no packet type of its own, or is too long. One goes to many in a row."""
    message = schema.messages.read(packed.packet, packed.reliable)
    fits = message and message.TYPE is not None and len(packed.packet) <= MAX_PACKET_BYTES - 2
    return V1Message(schema, packed) if fits else None


def _shiftTimes(message: Message, seconds: float) -> Message:
    shifted = {name: getattr(message, name) + seconds for name in _marked(type(message), Mark.MOMENT)}
    return replace(message, **shifted)


@cache
def _marked(kind: type[Message], mark: Mark) -> list[str]:
    return [field.name for field in fieldsOf(kind) if mark in field.marks]
