"""The client's copy of the world, in version 2."""

from __future__ import annotations

from typing import TYPE_CHECKING

from netgame.client.replica import Replica
from netgame.game import events
from netgame.game.level import LevelFile
from netgame.protocol import v1, v2
from netgame.protocol.packet import MAX_PACKET_BYTES
from netgame.util.text import printable
from netgame.wire.record import Malformed

if TYPE_CHECKING:
    from netgame.client.session import ClientSession


class V2Replica(Replica):
    SPECTATOR = v2.NO_TEAM

    def __init__(self, session: ClientSession) -> None:
        super().__init__(session)
        self._visit: v2.EnterWorld | None = None
        self._lives: dict[int, int] = {}
        self._newestTick = 0

    def _enterWorld(self, visit: v2.EnterWorld) -> None:
        session, name = self.session, printable(visit.world, 255)
        for id in list(self.world.players):
            self.remove(id)
        self.things.clear()
        self.world.players.clear()
        if name != self.world.name:
            session.localPlayer.spectate()
        self._visit, self.world.name, session.me.id = visit, name, visit.playerId
        self.hasLevel = False
        if level := session.factory.levelWith(visit.level, visit.digest):
            self.useLevel(level)
        else:
            session.loading = True
            session.sendPacket(v2.LevelRequest(visit.digest))

    def _levelData(self, sent: v2.LevelData) -> None:
        if self._visit is None or self.hasLevel:
            return
        try:
            level = LevelFile.parse(self.schema.game, self._visit.level, sent.data)
        except ValueError as error:
            raise Malformed(f"the level cannot be read: {error}") from None
        if level.digest != self._visit.digest:
            raise Malformed("the level does not match its checksum")
        self.session.factory.keepLevel(level)
        self.useLevel(level)
        self._arrived()

    def _roster(self, roster: v1.CurrentPlayersInfo) -> None:
        for id, entry in enumerate(roster.entries(0)):
            if entry:
                self.add(id, entry.name, entry.team)
        if self.hasLevel:
            self._arrived()

    def _arrived(self) -> None:
        self.session.loading = False
        self.session.emit(events.WorldEntered(self.world.name))

    def _spawn(self, spawn: v2.Spawn) -> None:
        self.session.localPlayer.spawn(
            spawn.series, self.tickOf(spawn.tick, 65536), self.schema.state.decode(spawn.state)
        )
        self.session.emit(events.Spawned())

    def _worldChange(self, change: v2.WorldChange) -> None:
        self.session.loading = True
        self.session.emit(events.WorldChanging(printable(change.world, 255)))

    def _transferRefused(self, refused: v2.TransferRefused) -> None:
        self.session.loading = not self.hasLevel
        self.session.emit(events.TransferRejected(printable(refused.reason, 255)))

    def _bundle(self, bundle: v2.Bundle) -> None:
        for packet in bundle.packets:
            if packet[:1] in (b"", bytes([bundle.TYPE])):
                raise Malformed("a bundle holds nothing, or a bundle")
            self.session.reliableReceived(packet)

    def _notice(self, notice: v2.Notice) -> None:
        self.session.emit(events.ChatLine(None, printable(notice.text, MAX_PACKET_BYTES)))

    def _snapshot(self, snapshot: v2.Snapshot) -> None:
        session, tick, offset = self.session, self.tickOf(snapshot.tick, 65536), 0
        if session.status is not v1.Status.IN_GAME or self._newestTick - 255 < tick < self._newestTick:
            return
        self._newestTick = tick
        if snapshot.firstId == 0:
            session.updated()
        if snapshot.flags & v2.OWN:
            state, offset = self.schema.ownState.read(snapshot.body, v2.OWN_HEAD.size)
            series, ownTick = v2.OWN_HEAD.unpack_from(snapshot.body)
            if series == session.localPlayer.series:
                session.me.mobile = bool(snapshot.flags & v2.MOBILE)
                session.localPlayer.confirm(self.tickOf(ownTick, 65536), state)
        if session.protocol.watchesOthers and self._isThisVisit(snapshot.visit):
            self._readOthers(snapshot, tick, offset)

    def _readOthers(self, snapshot: v2.Snapshot, tick: int, offset: int) -> None:
        codec = (not snapshot.flags & v2.EXACT and self.schema.quantizedState) or self.schema.publicState
        body, players, me = snapshot.body, self.world.players, self.session.me
        unseen = {id for id in self.histories if snapshot.firstId <= id <= snapshot.lastId}
        while offset < len(body):
            state, end = codec.read(body, offset + v2.ENTRY_HEAD.size)
            id, (life, age), offset = body[offset], divmod(body[offset + 1], v2.MAX_AGE + 1), end
            player = players.get(id)
            if player is not None and player is not me and player.team is not None:
                if self._lives.get(id) != life:
                    self._lives[id] = life
                    self.hide(player)
                self.see(player, tick - age, state)
                unseen.discard(id)
        for id in unseen:
            self.hide(players[id])

    def _things(self, packet: v2.ThingsChanged | v2.ThingsMoved) -> None:
        if self._isThisVisit(packet.visit):
            self.things.read(self.tickOf(packet.tick, 65536), packet.entries, packet.RELIABLE)

    def _isThisVisit(self, number: int) -> bool:
        return self._visit is not None and self._visit.visit == number

    HANDLERS = Replica.HANDLERS | {
        v2.EnterWorld: _enterWorld,
        v2.LevelData: _levelData,
        v1.CurrentPlayersInfo: _roster,
        v2.Spawn: _spawn,
        v2.WorldChange: _worldChange,
        v2.TransferRefused: _transferRefused,
        v2.Notice: _notice,
        v2.Bundle: _bundle,
        v2.Snapshot: _snapshot,
        v2.ThingsChanged: _things,
        v2.ThingsMoved: _things,
    }
