"""The client's copy of the world in version 3: visits, levels, news and updates."""

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from netgame.client.replica import Replica
from netgame.client.state import ClientState
from netgame.client.v3.download import LevelDownload
from netgame.client.v3.inbox import END, THINGS, Inbox
from netgame.client.v3.players import PlayerStates
from netgame.client.v3.things import ThingCopies
from netgame.game import events
from netgame.game.bounds import Bounds
from netgame.game.player import Player
from netgame.game.records import Thing
from netgame.game.world import indexOf
from netgame.protocol import v1, v3
from netgame.protocol.packet import MAX_PACKET_BYTES, unwrap
from netgame.protocol.v3 import Stamp
from netgame.util.text import printable
from netgame.wire.codec import codecFor
from netgame.wire.record import Record

#: Of the datagrams that have overtaken their News.
MAX_EARLY_DATAGRAMS = 256

_ITEMS = {
    kind.TYPE: kind
    for kind in (
        v3.PlayerJoined,
        v3.PlayerLeft,
        v3.TeamChanged,
        v3.PlayerRenamed,
        v3.Chat,
        v3.WorldChange,
        v3.TransferRefused,
        v3.LeftRoom,
    )
}


class _OwnState(NamedTuple):
    """What a Snapshot says of the client's own player."""

    tick: int
    state: Record
    mobile: bool


class V3Replica(Replica):
    """Follows the player from one server and world to the next, and downloads the levels that it lacks."""

    SPECTATOR = v3.NO_TEAM

    def start(self) -> None:
        super().start()
        self._things = ThingCopies(self._schema.game.things, self._me, self._emit)
        self._others = PlayerStates(self._schema, self._me, self.histories)
        self._inbox = Inbox(self._connection, self.shownTick, self._localPlayer.reconcile)
        self._download = LevelDownload(self._connection, self._levels)
        self._visit = v3.EnterWorld(-1, 0, 0, "", "", b"", [])
        self._newsCount, self._newest, self._updatedTick = 0, Stamp(0, 0), 0
        self._unannouncedSpawns = 0
        #: By series, since a snapshot may overtake its Spawn.
        self._own: dict[int, _OwnState] = {}
        self._early: deque[tuple[Stamp, Callable[[], None]]] = deque(maxlen=MAX_EARLY_DATAGRAMS)
        self.lobby.start(self._connection)
        handle = self._connection.handle
        handle(v3.EnterWorld, self._enterWorld)
        handle(v3.LevelPiece, self._levelPiece)
        handle(v3.Portals, self._portals)
        handle(v3.News, self._news)
        handle(v3.Snapshot, self._snapshot)
        handle(v3.ThingsMoved, self._thingsMoved)
        handle(v3.LossyNews, self._lossyNews)

    def shownPlayers(self) -> dict[int, Record]:
        return self._interpolated((*self._others.fading, *self.histories.items()))

    def shownThings(self) -> list[Thing]:
        return self._things.shown(self.shownTick())

    def finish(self) -> None:
        self._inbox.endVisit(endsPicture=True)

    def clear(self) -> list[object]:
        self._others.clear()
        return super().clear() + self._things.clear()

    def release(self) -> None:
        self._early.clear()
        self._inbox.close()

    def _latencies(self, ping: v1.Ping) -> Iterable[tuple[int, float]]:
        whole = ping.latencies[: len(ping.latencies) // v3.LATENCY.size * v3.LATENCY.size]
        return [(id, tenths / 10_000) for id, tenths in v3.LATENCY.iter_unpack(whole)]

    def _enterWorld(self, visit: v3.EnterWorld) -> None:
        name, world = printable(visit.world, 255), self._world
        isMenu, code = bool(visit.flags & v3.IN_MENU), visit.room and visit.room.code
        isAnother = (name, isMenu, code) != (world.name, world.isMenu, world.room and world.room.code)
        self._inbox.endVisit(endsPicture=isAnother)
        wasChanging = self._connection.state is ClientState.CHANGING_WORLD
        self._noteUpdate()  # The menu has no updates.
        keepsView = visit.flags & v3.KEEPS_VIEW and not isAnother and visit.playerId == self._me.id
        for event in () if keepsView else self.clear():
            self._emit(event)
        if isAnother:
            self._localPlayer.spectate()
        staysInMenu = isMenu and self.lobby.inMenu  # Only its server has changed.
        world.room, world.isMenu = self.lobby.enter(name, visit.room, isMenu), isMenu
        self._visit, self._world.name, self._me.id = visit, name, visit.playerId
        self._newsCount, self._newest, self._localPlayer.border.bounds = 0, Stamp(0, 0), None
        self._early.clear()
        world.portals = world.portals if keepsView else []
        if level := self._levels.withDigest(visit.level, visit.digest):
            self._useLevel(level)
        else:
            self._connection.hasLevel = False
            self._connection.advance(ClientState.CHANGING_WORLD)
            self._download.start(visit)
        for entry in visit.players:
            self._add(entry.id, entry.name, entry.team)
        if not wasChanging and (staysInMenu or (keepsView and not world.room)):
            self.quietTransfers += not staysInMenu
            self._resume()
        else:
            self._arrived()

    def _levelPiece(self, piece: v3.LevelPiece) -> None:
        if level := self._download.pieceReceived(piece):
            self._useLevel(level)
            self._arrived()
            self._inbox.release()

    def _portals(self, portals: v3.Portals) -> None:
        self._world.portals = list(filter(None, map(_boundsOf, portals.boxes)))

    def _arrived(self) -> None:
        if self._connection.hasLevel:
            self._resume()
            self._emit(events.MenuEntered() if self._world.isMenu else events.WorldEntered(self._world.name))
            self.lobby.arrived()

    def _resume(self) -> None:
        if self._connection.state is ClientState.CHANGING_WORLD and self._connection.hasLevel:
            self._connection.advance(ClientState.PLAYING)

    def _news(self, news: v3.News) -> None:
        self._newsCount += 1
        stamp, inbox = Stamp(self._tickOf(news.tick, 65536), self._newsCount), self._inbox
        if news.flags & v3.WANTS_RECEIPT:
            self._connection.send(v3.Receipt(self._visit.visit % 256, self._newsCount % 65536))
        self._things.forgetBefore(self.shownTick())
        for item in filter(None, news.items):
            if not self._connection.state.status:
                return
            if item[0] == v3.Snapshot.TYPE:
                self._snapshot(v3.Snapshot.unpack(item), isReliable=True)
            elif item[0] in (v3.ThingsMoved.TYPE, v3.LossyNews.TYPE):
                self._connection.lossyReceived(item)
            elif item[0] == v3.ThingsChanged.TYPE:
                for step in self._things.readChanged(stamp.tick, item[1:], bool(news.flags & v3.FIRST)):
                    inbox.add(step)
            elif item[0] == v3.InSight.TYPE:
                inSight = v3.InSight.unpack(item)
                inbox.add(partial(self._keepPlayers, inSight.players))
                for step in self._things.keepOnly(stamp.tick, inSight.things):
                    inbox.add(step)
            elif item[0] == v3.ClosedBorder.TYPE:
                self._localPlayer.border.bounds = _boundsOf(codecFor(v3.ClosedBorder).decode(item, 1).bounds)
            elif item[0] == v3.Spawn.TYPE:
                self._spawn(v3.Spawn.unpack(item))
            elif item[0] in _ITEMS:
                inbox.add(partial(self._itemReceived, _ITEMS[item[0]].unpack(item)))
            elif (message := self._schema.messages.read(item, True)) is not None:
                inbox.addMessage(message, stamp)
        for _ in range(len(self._early)):
            self._whenDue(*self._early.popleft())
        inbox.release()

    def _keepPlayers(self, entries: list[v3.PlayerEntry]) -> None:
        for id in self._world.players.keys() - {entry.id for entry in entries}:
            self._remove(id)
        for entry in entries:
            if (player := self._world.players.get(entry.id)) is None:
                self._joined(entry.id, entry.name, entry.team)
            elif entry.team != (self.SPECTATOR if player.team is None else player.team):
                self._joinedTeam(entry.id, entry.team)
            self._itemReceived(v3.PlayerRenamed(entry.id, entry.name))

    def _spawn(self, spawn: v3.Spawn) -> None:
        """At once, since the snapshots that a waiting message needs are of the new life."""
        state = self._schema.state.decode(spawn.state)
        self._localPlayer.spawn(spawn.series, self._tickOf(spawn.tick, 65536), state)
        self._confirmOwn()
        self._unannouncedSpawns += 1
        self._inbox.add(self._announceSpawn)

    def _announceSpawn(self) -> None:
        self._unannouncedSpawns -= 1
        self._emit(events.Spawned())

    def _spectate(self) -> None:
        if not self._unannouncedSpawns:
            super()._spectate()

    def _itemReceived(self, item: object) -> None:
        match item:
            case v3.PlayerJoined(entry):
                self._joined(entry.id, entry.name, entry.team)
            case v3.PlayerLeft(id):
                self._remove(id)
            case v3.TeamChanged(id, team):
                self._joinedTeam(id, team)
            case v3.PlayerRenamed(id, name) if player := self._world.players.get(id):
                before, player.name = player.name, printable(name, v1.MAX_NAME_BYTES)
                if player.name != before:
                    self._emit(events.PlayerRenamed(player))
            case v3.Chat(speaker, text):
                self._chat(speaker, text)
            case v3.WorldChange(world):
                self._connection.advance(ClientState.CHANGING_WORLD)
                self._emit(events.WorldChanging(printable(world, 255)))
            case v3.LeftRoom(reason):
                self._connection.advance(ClientState.CHANGING_WORLD)
                self.lobby.left(printable(reason, MAX_PACKET_BYTES))
            case v3.TransferRefused(reason):
                self._resume()
                self._emit(events.TransferRejected(printable(reason, MAX_PACKET_BYTES)))

    def _takeState(self, player: Player) -> None:
        player.state = self._others.newest(player)

    def _snapshot(self, snapshot: v3.Snapshot, isReliable: bool = False) -> None:
        stamp, offset = self._stampOf(snapshot), 0
        isThisVisit = snapshot.visit == self._visit.visit
        newest = self._newest if isThisVisit else Stamp(self._newest.tick, 0)
        # One that is far behind is one after a jump of the clock.
        isOld = newest.tick - 255 < stamp.tick and stamp < newest
        if (isOld and not isReliable) or not self._connection.state.inGame:
            return
        indexOf(self._world).takeChanged()
        if snapshot.flags & v3.OWN:
            state, offset = self._schema.ownState.read(snapshot.body, v3.OWN_HEAD.size)
            series, tick = v3.OWN_HEAD.unpack_from(snapshot.body)
            if not isOld and unwrap(series, self._localPlayer.series, 256) >= self._localPlayer.series:
                self._own[series] = _OwnState(
                    self._tickOf(tick, 65536), state, bool(snapshot.flags & v3.MOBILE)
                )
            self._confirmOwn()
        if snapshot.flags & v3.THINGS:
            start = offset + 2
            offset = start + int.from_bytes(snapshot.body[offset:start])
            head = snapshot.tick, snapshot.visit, snapshot.news
            self._thingsMoved(v3.ThingsMoved(*head, 0, v3.LAST_ID, snapshot.body[start:offset]))
        if isThisVisit:
            self._newest = self._newest if isOld else stamp
            if self._hooks.watchesOthers or self._schema.predictsWorld:
                self._others.read(snapshot, stamp.tick, offset, isOld)
            self._whenDue(stamp, partial(self._coverPlayers, snapshot, stamp))
            self._inbox.release()
        isNewTick = not isOld and stamp.tick != self._updatedTick
        if isNewTick and snapshot.firstId == 0 and self._connection.state.inGame:
            self._updatedTick = stamp.tick
            self._noteUpdate()
            if self._newsCount or not snapshot.news:  # Or it has overtaken the news of who is there.
                self._hooks.updated()

    def _confirmOwn(self) -> None:
        if (own := self._own.pop(self._localPlayer.series, None)) is not None:
            self._me.mobile = own.mobile
            self._localPlayer.confirm(own.tick, own.state)

    def _coverPlayers(self, snapshot: v3.Snapshot, stamp: Stamp) -> None:
        self._others.settledTick = max(self._others.settledTick, stamp.tick)
        isLast = snapshot.flags & v3.STILL and snapshot.lastId == v3.LAST_ID
        self._inbox.cover(snapshot.firstId, END if isLast else snapshot.lastId, stamp)

    def _thingsMoved(self, moved: v3.ThingsMoved) -> None:
        def apply() -> None:
            self._things.readMoved(stamp.tick, moved.entries)
            self._inbox.cover(THINGS + moved.firstId, THINGS + moved.lastId, stamp)

        if moved.visit == self._visit.visit:
            stamp = self._stampOf(moved)
            if stamp.news > self._newsCount:  # What is known already need not wait.
                self._things.readMoved(stamp.tick, moved.entries)
            self._whenDue(stamp, apply)
            self._inbox.release()

    def _lossyNews(self, news: v3.LossyNews) -> None:
        if news.visit == self._visit.visit:
            stamp = self._stampOf(news)
            for envelope in filter(None, news.envelopes):
                if (message := self._schema.messages.read(envelope, False)) is not None:
                    self._inbox.addMessage(message, stamp)
            self._inbox.release()

    def _stampOf(self, packet: v3.Stamped) -> Stamp:
        return Stamp(self._tickOf(packet.tick, 65536), unwrap(packet.news, self._newsCount, 65536))

    def _whenDue(self, stamp: Stamp, action: Callable[[], None]) -> None:
        """A datagram tells the whole truth only to a client that has had the News before it."""
        if stamp.news <= self._newsCount:
            action()
        else:
            self._early.append((stamp, action))


def _boundsOf(numbers: list[float]) -> Bounds | None:
    match numbers:
        case left, bottom, floor, right, top, ceiling:
            return Bounds((left, bottom, floor), (right, top, ceiling))
    return None
