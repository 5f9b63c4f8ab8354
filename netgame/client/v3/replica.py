"""What version 3 adds to the client: identities, worlds, levels, snapshots and things."""

from netgame.client.replica import Replica
from netgame.client.state import ClientState
from netgame.client.v3.things import ThingCopies
from netgame.game import events
from netgame.game.level import LevelFile
from netgame.game.records import Thing
from netgame.protocol import v1, v3
from netgame.protocol.packet import MAX_PACKET_BYTES
from netgame.util.text import printable
from netgame.wire.record import Malformed


class V3Replica(Replica):
    """Follows the player from one server and world to the next, and downloads the levels that it lacks."""

    SPECTATOR = v3.NO_TEAM

    def start(self) -> None:
        super().start()
        self._things = ThingCopies(self._schema.game.things, self._me, self._emit)
        self._visit = v3.EnterWorld(0, -1, "", "", b"")
        self._lives: dict[int, int] = {}
        self._newestTick = 0
        handle = self._connection.handle
        handle(v3.EnterWorld, self._enterWorld)
        handle(v3.LevelData, self._levelData)
        handle(v1.CurrentPlayersInfo, self._roster)
        handle(v3.Spawn, self._spawn)
        handle(v3.WorldChange, self._worldChange)
        handle(v3.TransferRefused, self._transferRefused)
        handle(v3.Notice, self._notice)
        handle(v3.Bundle, self._bundle)
        handle(v3.Snapshot, self._snapshot)
        handle(v3.ThingsChanged, self._readThings)
        handle(v3.ThingsMoved, self._readThings)

    def shownThings(self) -> list[Thing]:
        return self._things.shown(self.shownTick())

    def _enterWorld(self, visit: v3.EnterWorld) -> None:
        name = printable(visit.world, 255)
        for id in list(self._world.players):
            self._remove(id)
        self._things.clear()
        self._world.players.clear()
        if name != self._world.name:
            self._localPlayer.spectate()
        self._visit, self._world.name, self._me.id = visit, name, visit.playerId
        if level := self._levels.withDigest(visit.level, visit.digest):
            self._useLevel(level)
        else:
            self._connection.hasLevel = False
            self._connection.advance(ClientState.CHANGING_WORLD)
            self._connection.send(v3.LevelRequest(visit.digest))

    def _levelData(self, sent: v3.LevelData) -> None:
        if self._connection.hasLevel is not False:
            return
        try:
            level = LevelFile.parse(self._schema.game, self._visit.level, sent.data)
        except ValueError as error:
            raise Malformed(f"the level cannot be read: {error}") from None
        if level.digest != self._visit.digest:
            raise Malformed("the level does not match its checksum")
        self._levels.keep(level)
        self._useLevel(level)
        self._arrived()

    def _roster(self, roster: v1.CurrentPlayersInfo) -> None:
        self._addRoster(roster, 0)
        self._arrived()

    def _arrived(self) -> None:
        if self._connection.hasLevel:
            self._resume()
            self._emit(events.WorldEntered(self._world.name))

    def _resume(self) -> None:
        if self._connection.state is ClientState.CHANGING_WORLD and self._connection.hasLevel:
            self._connection.advance(ClientState.PLAYING)

    def _spawn(self, spawn: v3.Spawn) -> None:
        state = self._schema.state.decode(spawn.state)
        self._localPlayer.spawn(spawn.series, self._tickOf(spawn.tick, 65536), state)
        self._emit(events.Spawned())

    def _worldChange(self, change: v3.WorldChange) -> None:
        self._connection.advance(ClientState.CHANGING_WORLD)
        self._emit(events.WorldChanging(printable(change.world, 255)))

    def _transferRefused(self, refused: v3.TransferRefused) -> None:
        self._resume()
        self._emit(events.TransferRejected(printable(refused.reason, 255)))

    def _bundle(self, bundle: v3.Bundle) -> None:
        for packet in bundle.packets:
            if packet[:1] in (b"", bytes([bundle.TYPE])):
                raise Malformed("a bundle holds nothing, or a bundle")
            self._connection.reliableReceived(packet)

    def _notice(self, notice: v3.Notice) -> None:
        self._emit(events.ChatLine(None, printable(notice.text, MAX_PACKET_BYTES)))

    def _snapshot(self, snapshot: v3.Snapshot) -> None:
        tick, offset = self._tickOf(snapshot.tick, 65536), 0
        if not self._connection.state.inGame or self._newestTick - 255 < tick < self._newestTick:
            return
        self._newestTick = tick
        if snapshot.firstId == 0:
            self._noteUpdate()
            self._hooks.updated()
        if snapshot.flags & v3.OWN:
            state, offset = self._schema.ownState.read(snapshot.body, v3.OWN_HEAD.size)
            series, ownTick = v3.OWN_HEAD.unpack_from(snapshot.body)
            if series == self._localPlayer.series:
                self._me.mobile = bool(snapshot.flags & v3.MOBILE)
                self._localPlayer.confirm(self._tickOf(ownTick, 65536), state)
        if self._hooks.watchesOthers and snapshot.visit == self._visit.visit:
            self._readOthers(snapshot, tick, offset)

    def _readOthers(self, snapshot: v3.Snapshot, tick: int, offset: int) -> None:
        codec = (not snapshot.flags & v3.EXACT and self._schema.quantizedState) or self._schema.publicState
        body, players, me = snapshot.body, self._world.players, self._me
        unseen = {id for id in self.histories if snapshot.firstId <= id <= snapshot.lastId}
        while offset < len(body):
            state, end = codec.read(body, offset + v3.ENTRY_HEAD.size)
            id, (life, age), offset = body[offset], divmod(body[offset + 1], v3.MAX_AGE + 1), end
            player = players.get(id)
            if player is not None and player is not me and player.team is not None:
                if self._lives.get(id) != life:
                    self._lives[id] = life
                    self._hide(player)
                self._see(player, tick - age, state)
                unseen.discard(id)
        for id in unseen:
            self._hide(players[id])

    def _readThings(self, packet: v3.ThingsChanged | v3.ThingsMoved) -> None:
        if packet.visit == self._visit.visit:
            self._things.forgetBefore(self.shownTick())
            self._things.read(self._tickOf(packet.tick, 65536), packet.entries, packet.RELIABLE)
