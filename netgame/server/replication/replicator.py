"""What one client is told. `originalview` does the same for version 1."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from netgame.game.player import Player
from netgame.game.records import Message
from netgame.netcode.wrapping import unwrap
from netgame.protocol import v1, v2
from netgame.protocol.packet import Reliable
from netgame.server.replication.snapshots import SnapshotCache
from netgame.server.v1.messages import Outgoing
from netgame.wire.record import Malformed

if TYPE_CHECKING:
    from netgame.server.session import PlayerSession

#: On a busy server, a client hears of arrivals and departures this often, not one by one.
NEWS_SECONDS = 0.2

_packHead, _packOwn = v2.SNAPSHOT_HEAD.pack, v2.OWN_HEAD.pack
_SNAPSHOT, _OWN_MOBILE = v2.Snapshot.TYPE, v2.OWN | v2.MOBILE
_readMovesHead, _MOVES_AT = v2.MOVES_HEAD.unpack_from, v2.MOVES_HEAD.size


class Replicator(ABC):
    """Speaks in one client's terms, carrying on from its ledger."""

    #: The packet type of this version's moves.
    MOVES: int

    def __init__(self, seat: PlayerSession) -> None:
        self.door = seat.door
        self.channel = seat.door.channel
        self.ledger = seat.door.ledger
        self.player = seat.player
        self.body = seat.body
        self.simulation = seat.simulation

    def send(self, packet: Reliable) -> None:
        self.channel.sendReliable(packet.pack())

    def hearsOf(self, player: Player) -> bool:
        """Whether `playerChanged` would tell the client now."""
        return True

    def carry(self) -> dict[str, Any]:
        """What the next shard's view needs, to tell whether the client is still in this life."""
        return {"series": self.ledger.series}

    def canCarryOn(self, carried: dict[str, Any], team: int) -> bool:
        return bool(carried["series"] == self.ledger.series)

    @abstractmethod
    def begin(self, carried: dict[str, Any] | None) -> None:
        """Tell the level and the roster. With `carried`, the client's own life goes on."""

    @abstractmethod
    def playerJoined(self, player: Player) -> None: ...

    @abstractmethod
    def playerLeft(self, player: Player) -> None: ...

    @abstractmethod
    def playerChanged(self, player: Player) -> None:
        """The player has a new life, or has become a spectator."""

    @abstractmethod
    def update(self, frame: SnapshotCache) -> None: ...

    @abstractmethod
    def chat(self, speaker: Player | None, text: str) -> None: ...

    @abstractmethod
    def deliver(self, outgoing: Outgoing) -> None: ...

    @abstractmethod
    def latencies(self) -> bytes: ...

    @abstractmethod
    def movesReceived(self, packet: bytes) -> None: ...

    @abstractmethod
    def readTeam(self, team: int) -> int | None: ...

    def housekeep(self) -> None:  # noqa: B027
        """Called twice a second, also while the client gets no updates."""

    def updateThings(self) -> None:  # noqa: B027
        """Only version 2 has things."""

    def readMessage(self, message: Message) -> Message:
        return message


class V2Replicator(Replicator):
    """Version 2: the client takes this server's ids at every visit, so nothing is translated."""

    MOVES = v2.Moves.TYPE

    def __init__(self, seat: PlayerSession) -> None:
        super().__init__(seat)
        self._encodeOwn = self.simulation.schema.ownState.encode
        self._things: frozenset[int] = frozenset()
        #: Roster packets that wait for company, until the next tick or any other reliable packet.
        self._news: list[bytes] = []
        self._newsDue = 0.0

    def send(self, packet: Reliable) -> None:
        self._sendNews()
        super().send(packet)

    def begin(self, carried: dict[str, Any] | None) -> None:
        simulation, ledger = self.simulation, self.ledger
        ledger.visit = (ledger.visit + 1) % 256
        level = simulation.levelFile
        self.send(
            v2.EnterWorld(self.player.id, ledger.visit, simulation.world.name, level.name, level.digest)
        )
        roster: list[v1.RosterEntry | None] = [None] * (max(simulation.roster) + 1)
        for id, seat in simulation.roster.items():
            roster[id] = v1.RosterEntry(seat.player.name, _team(seat.player), b"")
        self.send(v1.CurrentPlayersInfo.of(roster))
        if not ledger.introduced:
            ledger.introduced = True
            self.send(v1.EnterGamePermission())

    def playerJoined(self, player: Player) -> None:
        self._news.append(_joined(player.id, player.name))
        if player.team is not None:
            self.playerChanged(player)

    def playerLeft(self, player: Player) -> None:
        self._news.append(_left(player.id))

    def playerChanged(self, player: Player) -> None:
        self._news.append(_joinedTeam(player.id, _team(player)))
        if player is self.player and player.team is not None:
            self.ledger.series = (self.ledger.series + 1) % 256
            state = self.simulation.schema.state.encode(self.body.settled)
            self.send(v2.Spawn(self.ledger.series, self.body.moves.tick % 65536, state))

    def update(self, frame: SnapshotCache) -> None:
        player, body, ledger = self.player, self.body, self.ledger
        if self._news and self.simulation.world.time >= self._newsDue:
            self._sendNews()
        flags, own = 0, b""
        if player.state is not None:
            flags = _OWN_MOBILE if player.mobile else v2.OWN
            own = _packOwn(ledger.series, body.moves.tick % 65536) + self._encodeOwn(body.settled)
        for encoding, firstId, lastId, entries in frame.parts(player):
            head = _packHead(_SNAPSHOT, frame.tick % 65536, ledger.visit, flags | encoding, firstId, lastId)
            self.channel.sendLossy(head + own + entries)
            flags, own = 0, b""

    def updateThings(self) -> None:
        if self._things or self.simulation.world.things:
            player, ledger, sendLossy = self.player, self.ledger, self.channel.sendLossy
            tick = self.simulation.world.tick % 65536
            reliable, lossy, self._things = self.simulation.things.changesFor(player, self._things)
            for entries in reliable:
                self.send(v2.ThingsChanged(tick, ledger.visit, entries))
            for entries in lossy:
                sendLossy(v2.THINGS_HEAD.pack(v2.ThingsMoved.TYPE, tick, ledger.visit) + entries)

    def chat(self, speaker: Player | None, text: str) -> None:
        self.send(v1.BroadcastTextMessage(speaker.id, text) if speaker else v2.Notice(text))

    def deliver(self, outgoing: Outgoing) -> None:
        if outgoing.reliable:
            self._sendNews()
            self.channel.sendReliable(outgoing.packet)
        else:
            self.channel.sendLossy(outgoing.packet)

    def latencies(self) -> bytes:
        return b"".join(self.simulation.latencies()[: max(self.simulation.roster) + 1])

    def movesReceived(self, packet: bytes) -> None:
        body, size = self.body, len(packet) - _MOVES_AT
        if size <= 0 or size % body.moves.size:
            raise Malformed("Moves has the wrong size")
        _, first, series, viewLag = _readMovesHead(packet)
        if series == self.ledger.series and self.player.present and self.player.state is not None:
            now = self.simulation.world.tick
            body.viewLag = viewLag * v2.VIEW_LAG_UNIT_SECONDS
            body.moves.offer(unwrap(first, now, 65536), size // body.moves.size, packet, _MOVES_AT, now)

    def readTeam(self, team: int) -> int | None:
        return None if team == v2.NO_TEAM else team

    def housekeep(self) -> None:
        if not self.ledger.entered:
            self._sendNews()

    def _sendNews(self) -> None:
        if self._news:
            news, self._news, self._newsDue = self._news, [], self.simulation.world.time + NEWS_SECONDS
            self.channel.sendReliable(news[0] if len(news) == 1 else _bundle(tuple(news)))


# Every view says the same, so each of these is packed once.
_joined = lru_cache(4)(lambda id, name: v1.PlayerJoinedServer(id, name).pack())
_left = lru_cache(4)(lambda id: v1.PlayerLeftServer(id).pack())
_joinedTeam = lru_cache(4)(lambda id, team: v1.PlayerJoinedTeam(id, team).pack())
_bundle = lru_cache(16)(lambda packets: v2.Bundle(packets).pack())


def _team(player: Player) -> int:
    return v2.NO_TEAM if player.team is None else player.team
