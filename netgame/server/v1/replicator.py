"""What one version-1 client is told."""

from heapq import nsmallest
from math import dist, inf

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

#: A player gives up their slot only to one who is this many times nearer, so that the two do not take turns.
MAKE_WAY_RATIO = 1.25


class V1Replicator(Replicator):
    """The client's id and slots are fixed for life, so every id is translated. Its session owns this."""

    MOVES, SPECTATOR = v1.ClientCommand.TYPE, SPECTATOR
    getsUnsentFields = False

    def __init__(self, connection: Connection, simulation: Simulation, own: PlayerSimulation) -> None:
        super().__init__(connection, simulation, own)
        self._sendUpdate, self._now = connection.sendUpdate, simulation.now
        self._locate = simulation.game.locate
        self._updates, self._levelName = simulation.shared(UpdateCache), simulation.levelFile.name
        self._slots, self._ownSlots = Slots(self._resume), self._updates.ownSlots
        self._ownSlots[self._player] = self._resume.playerId
        #: The ids of those for whom no slot is free.
        self._waiting: set[int] = set()
        #: For the next update: those to tell of afresh; and those who came with a slot, but may be unseen.
        self._due: set[int] = set()
        self._carried: set[int] = set()
        self._onlySeriesOne = True

    def handOff(self) -> ReplicatorState:
        return ReplicatorState(self._resume.series, self._slots.carried())

    def canResume(self, previous: ReplicatorState, team: int) -> bool:
        return super().canResume(previous, team) and ownTeam(self._resume) == team

    def begin(self, previous: ReplicatorState | None) -> None:
        resume, slots, now = self._resume, self._slots, self._now()
        slots.take(self._player, now, resume.playerId)
        slots.restore(previous.slots if previous else [], now)
        self._carried = slots.indexOf.keys() - {self._player.id}
        others = [each for each in self._roster.announcer.knownTo(self._own) if each is not self._player]
        for player in others if resume.introduced else self._sendRoster(others):
            self.playerJoined(player)

    def playerJoined(self, player: Player) -> None:
        self.playerSighted(player)
        self._introduce(player)

    def playerSighted(self, player: Player) -> None:
        slots, now = self._slots, self._now()
        self._waiting.discard(player.id)
        if not self._player.present:
            self._due.add(player.id)
        elif player.id in slots.indexOf or slots.retake(player) is not None:
            self.playerChanged(player)
        elif (index := slots.take(player, now, self._ownSlots.get(player))) is not None:
            self._send(v1.PlayerJoinedServer(index, player.name))
            if player.team is not None:
                self.playerChanged(player)
        else:
            self._waiting.add(player.id)

    def playerKept(self, player: Player) -> None:
        index = self._slots.indexOf.get(player.id)
        if index is None or self._slots.teams[index] != (SPECTATOR if player.team is None else player.team):
            self._due.add(player.id)

    def playerLeft(self, player: Player) -> None:
        self._waiting.discard(player.id)
        self._due.discard(player.id)
        self._slots.vacate(player.id, self._now())

    def hearsOf(self, player: Player) -> bool:
        index = self._slots.indexOf.get(player.id)
        if index is None or self._mustWait(player):
            return False
        return player.team is not None or self._slots.teams[index] == SPECTATOR

    def playerChanged(self, player: Player) -> None:
        slots, index = self._slots, self._slots.indexOf.get(player.id)
        if index is None:
            return
        if self._mustWait(player):
            self._due.add(player.id)
        elif player.team is None and slots.teams[index] != SPECTATOR:
            slots.silence(index, self._now())
        else:
            team, state = self._teamAndState(player)
            slots.setTeam(index, team, self._now())
            if player is self._player and team != SPECTATOR:
                self._resume.series = (self._resume.series + 1) % 256
            self._send(v1.PlayerJoinedTeam(index, team, state))

    def update(self, tick: int, isExtra: bool) -> None:
        if (self._due or self._carried) and self._player.present:
            self._catchUp()
        if self._slots.pending and self._player.present:
            self._advanceSlots()
        self._roster.announcer.datagrams.append(
            (self._sendUpdate, self._updates.update(self._own, self._slots))
        )

    def housekeep(self) -> None:
        """When more are in sight than there are slots, the far make way for the near."""
        if not self._waiting:
            return
        slots = self._slots
        slotted = sorted(slots.indexOf.keys() - {self._player.id}, key=self._distanceTo, reverse=True)
        comingFree = len(slots.ids) - len(slots.indexOf)
        for far, near in zip(slotted, sorted(self._waiting, key=self._distanceTo)[comingFree:], strict=False):
            if self._distanceTo(far) <= MAKE_WAY_RATIO * self._distanceTo(near):
                break
            slots.vacate(far, self._now())
            self._waiting.add(far)

    def chat(self, speaker: Player | None, text: str) -> None:
        index = self._slots.indexOf.get(speaker.id) if speaker else None
        if speaker and index is None:
            text = f"{speaker.name}: {text}"
        self._send(v1.BroadcastTextMessage(self._resume.playerId if index is None else index, text))

    def deliver(self, message: PackedMessage) -> None:
        packets, slots = packetsOf(self._schema, message), self._slots
        if packets is None:
            return
        indices: tuple[int | None, ...] = ()
        if about := packets.about:
            if (index := slots.indexOf.get(about[0])) is None:
                return
            # This runs for every viewer of every shot, which names one player.
            indices = (index,) if len(about) == 1 else tuple(map(slots.indexOf.get, about))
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
        shown, codec = self._roster.shown(player.id), self._schema.publicState
        assert shown
        seen = player is self._player or self._roster.seen(self._player, [player])
        state = codec.encode(shown.quantized if seen else codec.zero())
        return player.team, bytes([shown.stateTick % 256]) + state

    def _mustWait(self, player: Player) -> bool:
        """The slots stay as they are during a transfer. And a new life may have begun out of sight."""
        if player is self._player:
            return False
        if not self._player.present:
            return True
        sightings = self._roster.sightings
        if not (sightings and self._roster.surroundings) or player.state is None:
            return False
        isInRange = sightings.interest.covers(self._player.id, self._locate(player.state))
        return not (isInRange and self._roster.seen(self._player, [player]))

    def _catchUp(self) -> None:
        due, carried, self._due, self._carried = self._due, self._carried, set(), set()
        known = {each.id: each for each in self._roster.announcer.knownTo(self._own)}
        for id in carried - known.keys():
            self._slots.vacate(id, self._now())
        for id in sorted(due & known.keys()):
            self.playerJoined(known[id])

    def _introduce(self, player: Player) -> None:
        isDueAnyway = self._own.sight and player.id in self._own.sight.unintroduced
        if player.team is not None and self.hearsOf(player) and not isDueAnyway:
            self._roster.announcer.introduce(self._player, player)

    def _advanceSlots(self) -> None:
        for index, team in self._slots.advance(self._now(), self._updates.playing()):
            self._send(v1.PlayerLeftServer(index) if team == FREE else v1.PlayerJoinedTeam(index, team))
        if self._waiting and (free := self._slots.teams.count(FREE)):
            for id in nsmallest(free, self._waiting, key=self._distanceTo):
                self._waiting.discard(id)
                if shown := self._roster.shown(id):
                    self.playerJoined(shown.player)

    def _distanceTo(self, id: int) -> float:
        """A spectator is farther than any who plays."""
        shown, here = self._roster.shown(id), self._player.location
        if shown is None or shown.player.state is None:
            return inf
        return dist(self._locate(shown.quantized), (here.x, here.y, here.z) if here else (0, 0, 0))
