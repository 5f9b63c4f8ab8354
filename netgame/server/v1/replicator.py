"""What one version-1 client is told."""

from netgame.frontend.connection import Connection
from netgame.game.player import Player
from netgame.game.records import Message
from netgame.protocol import proxy, v1
from netgame.protocol.packet import MAX_PACKET_BYTES, unwrap
from netgame.protocol.v1 import SPECTATOR
from netgame.server.replicator import Replicator, ReplicatorState
from netgame.server.v1.messages import packetsOf, playerIds, translated
from netgame.server.v1.slots import FREE, NOBODY, Slots, ownTeam
from netgame.server.v1.updates import UpdateCache
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.viewer import PackedMessage
from netgame.simulation.world import Simulation
from netgame.wire.record import Malformed
from netgame.wire.values import Budget


class V1Replicator(Replicator):
    """The client's id and slots are fixed for life, so every id is translated. Its session owns this."""

    MOVES, SPECTATOR = v1.ClientCommand.TYPE, SPECTATOR
    getsUnsentFields = False

    def __init__(self, connection: Connection, simulation: Simulation, own: PlayerSimulation) -> None:
        super().__init__(connection, simulation, own)
        self._sendUpdate, self._now = connection.sendUpdate, simulation.now
        self._updates, self._levelName = simulation.shared(UpdateCache), simulation.levelFile.name
        self._slots, self._ownSlots = Slots(self._resume), self._updates.ownSlots
        self._ownSlots[self._player] = self._resume.playerId
        #: The ids of those for whom no slot is free yet.
        self._waiting: dict[int, None] = {}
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
        others = [each for each in self._roster.knownTo(self._own) if each is not self._player]
        for player in others if resume.introduced else self._sendRoster(others):
            self.playerJoined(player)

    def playerJoined(self, player: Player) -> None:
        self.playerSighted(player)
        if player.team is not None and player.id in self._slots.indexOf:
            self._roster.introduce(self._player, player)

    def playerSighted(self, player: Player) -> None:
        index = self._slots.take(player, self._now(), self._ownSlots.get(player))
        if index is None:
            self._waiting[player.id] = None
            return
        self._send(v1.PlayerJoinedServer(index, player.name))
        if player.team is not None:
            self.playerChanged(player)

    playerKept = playerJoined

    def playerLeft(self, player: Player) -> None:
        self._waiting.pop(player.id, None)
        self._slots.vacate(player, self._now())

    def hearsOf(self, player: Player) -> bool:
        index = self._slots.indexOf.get(player.id)
        return index is not None and (player.team is not None or self._slots.teams[index] == SPECTATOR)

    def playerChanged(self, player: Player) -> None:
        slots, index = self._slots, self._slots.indexOf.get(player.id)
        if index is None:
            return
        if player.team is None and slots.teams[index] != SPECTATOR:
            slots.silence(index, self._now())
            return
        team, state = self._teamAndState(player)
        slots.setTeam(index, team, self._now())
        if player is self._player and team != SPECTATOR:
            self._resume.series = (self._resume.series + 1) % 256
        self._send(v1.PlayerJoinedTeam(index, team, state))

    def update(self, tick: int, isExtra: bool) -> None:
        if self._slots.pending:
            self._advanceSlots()
        self._sendUpdate(self._updates.update(self._own, self._slots))

    def chat(self, speaker: Player | None, text: str) -> None:
        index = self._slots.indexOf.get(speaker.id) if speaker else None
        if speaker and index is None:
            text = f"{speaker.name}: {text}"
        self._send(v1.BroadcastTextMessage(self._resume.playerId if index is None else index, text))

    def deliver(self, message: PackedMessage) -> None:
        packets, slots = packetsOf(self._schema, message), self._slots
        if packets is None:
            return
        indices = tuple(map(slots.indexOf.get, packets.about))
        for index in indices[:1]:
            if index is None:
                return
            if not message.reliable:
                # Once frozen, nothing more: the next shard is told when each slot was last named.
                isSafe = slots.active[index] != NOBODY and message.time >= slots.mentionableAt[index]
                if not (isSafe and self._player.present):
                    return
                slots.mentionedAt[index] = message.time
        if packet := packets[indices, self._resume.clockOffset]:
            (self._channel.sendReliable if message.reliable else self._channel.sendLossy)(packet)

    def latencies(self) -> bytes:
        return self._updates.latencies(self._slots)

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

    def readMessage(self, packet: bytes, reliable: bool, items: Budget) -> Message | None:
        if (message := self._schema.messages.read(packet, reliable, items, original=True)) is None:
            return None
        slots, ids = playerIds(message), self._slots.ids
        named = [ids[slot] if slot < len(ids) else NOBODY for slot in slots]
        return translated(message, named, self._resume.clockOffset)

    def _sendRoster(self, others: list[Player]) -> list[Player]:
        """Returns those who did not fit."""
        resume, now = self._resume, self._now()
        entries: list[v1.RosterEntry | None] = [None] * resume.slots
        entries[resume.playerId] = v1.RosterEntry(self._player.name, SPECTATOR, b"")
        room, unlisted = MAX_PACKET_BYTES - 2 - len(v1.CurrentPlayersInfo.of(entries).pack()), []
        for player in others:
            entry = v1.RosterEntry(player.name, *self._teamAndState(player))
            room -= len(entry.pack()) - 1
            index = self._slots.take(player, now, self._ownSlots.get(player)) if room >= 0 else None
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
        simulated, codec = self._roster.shown(player.id), self._schema.publicState
        assert simulated
        seen = player is self._player or self._roster.seen(self._player, [player])
        state = codec.encode(simulated.quantized if seen else codec.zero())
        return player.team, bytes([simulated.stateTick % 256]) + state

    def _advanceSlots(self) -> None:
        for index, team in self._slots.advance(self._now(), self._updates.playing()):
            self._send(v1.PlayerLeftServer(index) if team == FREE else v1.PlayerJoinedTeam(index, team))
        while self._waiting and FREE in self._slots.teams:
            del self._waiting[id := next(iter(self._waiting))]
            if shown := self._roster.shown(id):
                self.playerJoined(shown.player)
