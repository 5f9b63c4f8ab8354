"""One player's place on a server: from their saved data into the game, and their packets to its hooks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from netgame.frontend.connection import SessionHandler
from netgame.frontend.table import HOUSEKEEPING_SECONDS
from netgame.game.player import Player
from netgame.game.protocol import GameServerProtocol
from netgame.game.rules import Game
from netgame.protocol import v1, v2
from netgame.protocol.identity import Identity
from netgame.protocol.v1 import MAX_CHAT_BYTES, Refusal
from netgame.server.replication.replicator import Replicator, V2Replicator
from netgame.server.v1.replicator import V1Replicator
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.playerhooks import PlayerHooks
from netgame.simulation.saves import loadPlayer, storePlayer
from netgame.undo.containers import tracked
from netgame.undo.transaction import onCommit
from netgame.util.location import Location
from netgame.util.text import printable
from netgame.util.tokenbucket import TokenBucket
from netgame.wire.record import Malformed
from netgame.wire.values import Budget

if TYPE_CHECKING:
    from netgame.server.factory import GameServerFactory

#: List items in a client's messages.
ITEMS_PER_SECOND, ITEMS_BURST = 4_000, 10_000
UNLOADABLE = "this version of the game cannot load your saved data, which has been kept"


class PlayerSession(SessionHandler):
    protocol: GameServerProtocol
    #: These four are set by `take`.
    player: Player
    body: PlayerSimulation
    view: Replicator
    wasMigrated: bool

    def __init__(self, factory: GameServerFactory, protocol: GameServerProtocol) -> None:
        self.factory = factory
        self.protocol = protocol
        self.simulation = factory.simulation
        self.seated = self.entered = self._dismissed = False
        self._items = Budget(ITEMS_BURST)
        self._chats = TokenBucket(1, 5)
        self._teamRequests = TokenBucket(1, 5)
        self._levelRequests = TokenBucket(0.1, 2)
        self._wantedTeam: list[int | None] = []
        self.hooks = PlayerHooks(self)

    def admit(self, identity: Identity) -> None:
        self.factory.admit(self, identity)

    def take(
        self,
        id: int,
        identity: Identity,
        data: dict[str, Any],
        location: Location | None,
        fallback: Location | None = None,
    ) -> bool:
        """Make the player, from their stored data; or refuse them, and return False. Nobody is told yet."""
        simulation = self.simulation
        self.player = self.protocol.player = player = Player(simulation.world, id, identity.name)
        player._seat, player.uuid, player.isGuest = self, identity.uuid, identity.isGuest
        player.latency = self.door.ledger.roundTrip
        self.body = PlayerSimulation(simulation, player)
        try:
            saved, format1 = loadPlayer(simulation.game, data, location)
            simulation.noteUnknownFields(self.body.restore(saved, format1, fallback))
        except Exception as error:
            simulation.log.failure(
                "Refused {player!r} ({player.uuid}), whose save is kept: {error}", player=player, error=error
            )
            self.door.refuse(Refusal.DISMISSED, UNLOADABLE)
            return False
        player.data.update(tracked(saved.data))
        self.hooks.needsSaving = bool(saved.data) and type(simulation.game).saving is not Game.saving
        self.wasMigrated = saved.version != simulation.game.saveVersion
        self.view = (V1Replicator if self.door.ledger.version == 1 else V2Replicator)(self)
        return True

    def begin(self, carried: dict[str, Any] | None = None) -> None:
        """Tell the client and the others. With `carried`, the player's life goes on from another shard."""
        self.simulation.seat(self)
        self.seated = True
        self.view.begin(carried)
        if self.door.ledger.entered:
            self._enter()

    def saved(self) -> dict[str, Any] | None:
        """The player's data, to be stored now; or None if the last save is to stand."""
        self.hooks.saving()
        if not self.hooks.isSaved:
            return None
        return storePlayer(self.simulation.game, self.player._data, self.body.save())

    def leave(self, reason: str) -> None:
        if not self.seated:
            return
        self.seated = False
        self.factory.departed(self, reason)
        entered, self.entered, self.player.present = self.entered, False, False
        self.simulation.unseat(self.player)
        if entered:
            self.hooks.left(reason)

    def hear(self, speaker: Player | None, text: str) -> None:
        onCommit(self._hear, speaker, printable(text, MAX_CHAT_BYTES))

    def _hear(self, speaker: Player | None, text: str) -> None:
        if self.entered and text:
            if speaker and not speaker._seat.seated:  # Their id may be another's by now.
                text, speaker = f"{speaker.name}: {text}", None
            self.view.chat(speaker, text)

    def dismissSoon(self, reason: str) -> None:
        if not self._dismissed:
            self._dismissed = True
            self.factory.reactor.callLater(0, self.door.refuse, Refusal.DISMISSED, reason)

    def reliableReceived(self, packet: bytes) -> None:
        kind, now = packet[0], self.factory.reactor.seconds()
        self.simulation.dropFailed()
        if self._dismissed:
            return
        if kind == v2.LevelRequest.TYPE and self.door.ledger.version == 2:
            level = self.simulation.levelFile
            if v2.LevelRequest.unpack(packet).digest == level.digest and self._levelRequests.take(now):
                self.view.send(v2.LevelData(level.data))
        elif kind == v1.EnteredGameNotification.TYPE:
            self._enter()
        elif not self.entered:
            raise Malformed(f"packet type {kind} before entering the game")
        elif kind == v1.SendTextMessage.TYPE:
            text = printable(v1.SendTextMessage.unpack(packet).text, MAX_CHAT_BYTES)
            if not self._chats.take(now):
                self.factory.traffic.dropped["flood"] += 1
            elif text:
                self.hooks.guard(self.protocol.chatReceived, text)
        elif kind == v1.JoinTeamRequest.TYPE:
            team = self.view.readTeam(v1.JoinTeamRequest.unpack(packet).team)
            if team is not None and team >= max(1, len(self.simulation.game.teams)):
                raise Malformed(f"there is no team {team}")
            self._wantedTeam = [team]
            self._answerTeamRequest()
        else:
            self._message(packet, reliable=True)

    def lossyReceived(self, packet: bytes) -> None:
        self.simulation.dropFailed()
        if self.entered and self.player.present and not self._dismissed:
            self._message(packet, reliable=False)

    def _answerTeamRequest(self) -> None:
        """The C++ client locks its menu until it is answered, so past the limit a request waits its turn."""
        if (
            self._wantedTeam
            and self.player.present
            and self._teamRequests.take(self.factory.reactor.seconds())
        ):
            self.hooks.guard(self.protocol.teamRequested, self._wantedTeam.pop())

    def housekeep(self) -> None:
        self._items.left = min(ITEMS_BURST, self._items.left + ITEMS_PER_SECOND * HOUSEKEEPING_SECONDS)
        if self.seated:
            self.view.housekeep()
        if self.entered:
            self._answerTeamRequest()

    def latencies(self) -> bytes:
        return self.view.latencies()

    def roundTripMeasured(self, seconds: float) -> None:
        self.player.latency = seconds

    def _enter(self) -> None:
        if self.entered:
            return
        simulation, player = self.simulation, self.player
        self.entered = self.door.ledger.entered = True
        self.door.enter()
        self.door.movesType, self.door.movesReceived = self.view.MOVES, self.view.movesReceived
        simulation.audience[player.id] = self
        simulation.world.players[player.id] = player
        self.hooks.logIn(self._enterWorld)

    def _enterWorld(self) -> None:
        simulation, player, teams = self.simulation, self.player, self.simulation.game.teams
        for other in list(simulation.audience.values()):
            if other is not self:
                simulation.introduce(player, other.player)
        savedTeam = self.body.savedTeam
        if player.team is None and (savedTeam is not None or not teams):
            self.body.joinTeam(teams.index(savedTeam) if teams else 0)
        else:
            for other in list(simulation.roster.values()):
                if other is not self or player.team is None:
                    simulation.introduce(other.player, player)

    def _message(self, packet: bytes, reliable: bool) -> None:
        message = self.simulation.schema.readMessage(packet, reliable, self._items)
        self.hooks.guard(self.protocol.messageReceived, self.view.readMessage(message))
