"""One player's talk with the lobby: their client's requests, the game's say in them, and the answers."""

from collections.abc import Awaitable
from contextlib import suppress
from hashlib import sha256
from ipaddress import IPv6Network
from math import isfinite
from secrets import token_hex
from typing import Protocol

from msgspec.structs import replace

from netgame.frontend.connection import Connection
from netgame.game.player import nameOf
from netgame.game.rooms import Party, PartyMember, RoomRequest
from netgame.lobby import messages as m
from netgame.lobby.codes import cleanCode
from netgame.lobby.refusals import REQUESTS, LobbyRefusal, RefusalCode
from netgame.protocol import rooms
from netgame.protocol.rooms import Ask
from netgame.protocol.v1 import MAX_CHAT_BYTES
from netgame.server.rooms.room import Seat
from netgame.server.rooms.table import RoomTable
from netgame.simulation.player import PlayerSimulation
from netgame.undo.atomic import call
from netgame.undo.transaction import onCommit
from netgame.util.ratelimit import TokenBucket
from netgame.util.text import printable
from netgame.wire.record import Malformed

MAX_REASON_BYTES = 512


class AgentOwner(Protocol):
    """A player's session."""

    connection: Connection
    simulated: PlayerSimulation
    seat: Seat | None

    @property
    def isPlaying(self) -> bool: ...
    @property
    def isHeld(self) -> bool: ...
    def goToRoom(self, code: str, kind: str, quits: bool) -> None: ...


class LobbyAgent:
    """Its session owns it, and hands it to one that takes over. `told` is from the player's last server."""

    def __init__(self, table: RoomTable, session: AgentOwner, uuid: str, told: m.Standing | None) -> None:
        self.session = session
        #: What the lobby last said, with any request of the player's that it has yet to acknowledge.
        self.told = told
        self._table, self._uuid, self._kinds, self._now = table, uuid, table.schema.rooms, table.world.now
        self._send, self._requests = table.link.toLobby, TokenBucket(1 / REQUESTS[1], REQUESTS[0])
        #: For the last search that ended here.
        self._cancel: m.CancelSearch | None = None
        self._unchecked: m.CheckPlayer | None = None
        self._shown: rooms.LobbyState | None = None
        table.agents[uuid] = self

    def close(self) -> None:
        if self._table.agents.get(self._uuid) is self:
            del self._table.agents[self._uuid]

    def announce(self) -> None:
        self._send(m.PlayerHere(self._uuid, nameOf(self.session.simulated.player), self.told))
        if self._cancel:
            self._send(self._cancel)

    def party(self) -> Party | None:
        if not (party := self.told and self.told.party):
            return None
        members = enumerate(party.members)
        return Party(
            party.code,
            tuple(PartyMember(e.name, not i, e.online, e.player == self._uuid, e.player) for i, e in members),
        )

    def clientChanged(self) -> None:
        self._shown = None
        self.announce()

    def catchUp(self) -> None:
        """Do what the lobby has asked, if the player is free to. Call it often."""
        session, told = self.session, self.told
        if (check := self._unchecked) and (session.isPlaying or session.isHeld):
            self._unchecked = None
            session.simulated.guard(self._check, check)
        if session.isPlaying and told and told.search:
            if told.room:
                session.goToRoom(told.room, told.kind, told.search.how != "open")
            elif self._isGone(told.search.how, hasAsked=told.search.player == self._uuid):
                self.cancelSearch(RefusalCode.LINE_SILENT)

    def endSearch(self, why: RefusalCode = RefusalCode.CANCELLED) -> None:
        """It is over, whatever the lobby may say of it before it hears so."""
        if self.told and self.told.search:
            self._cancel = m.CancelSearch(self._uuid, self.told.search.id, why)
            self.told = replace(self.told, search=None, room="", kind="")

    # From the lobby

    def received(self, message: m.AboutPlayer) -> None:
        match message:
            case m.Standing():
                self._standingReceived(message)
            case m.CheckPlayer():
                self._unchecked = message
            case m.RoomListing():
                entries = [
                    rooms.ListEntry(e.code, bytes.fromhex(e.options), e.size, e.taken, e.watchers, e.locked)
                    for e in message.rooms
                ]
                self._tellClient(rooms.RoomsListed(message.kind, entries))
            case m.PartyLine():
                self._tellClient(rooms.PartySaid(message.speaker, message.text))
        self.catchUp()

    # From the client and the game

    def asked(self, request: rooms.AskLobby) -> None:
        try:
            if request.ask is Ask.CANCEL:
                self.cancelSearch(RefusalCode.CANCELLED)
            else:
                self._checkLimit()
                self._ask(request.ask, request.subject, request.options)
        except LobbyRefusal as error:
            self.show(m.Refusal.of(error))

    def openRoom(self, spec: m.RoomSpec, players: list[str], isLast: bool) -> bool:
        """A game may ask on every tick that a player is at the door, so past the limit nobody is told."""
        search = self.told and self.told.search
        if search and not isLast:
            return False
        if not (search and (search.how, search.spec) == ("open", spec)) and self._requests.take(self._now()):
            if search or not self._table.link.online:
                self.show(m.Refusal(RefusalCode.BUSY if search else RefusalCode.UNAVAILABLE))
            else:
                self._find("open", spec=spec, private=True, others=players)
        return True

    def cancelSearch(self, why: RefusalCode) -> None:
        if self._isSearching:
            self.endSearch(why)
            assert self._cancel
            self._send(self._cancel)
            self.show(m.Refusal(why))

    def say(self, text: str) -> None:
        if (text := printable(text, MAX_CHAT_BYTES)) and self._table.link.online:
            self._send(m.PartyLine(self._uuid, nameOf(self.session.simulated.player), text))
        elif text:
            self.show(m.Refusal(RefusalCode.UNAVAILABLE))

    def show(self, refusal: m.Refusal | None = None) -> None:
        """Tell the client what has changed."""
        party = self.party()
        members = [
            rooms.MemberEntry(each.name, each.isOnline, each.isMe)
            for each in (party.members if party else ())
        ]
        state = rooms.LobbyState(party.code if party else "", members, self._isSearching)
        if refusal or state != self._shown:
            self._shown = state
            why = (
                {"refusal": refusal.code.value, "reason": refusal.detail or refusal.code.text}
                if refusal
                else {}
            )
            self._tellClient(replace(state, **why))

    @property
    def _isSearching(self) -> bool:
        return bool(self.told and self.told.search)

    def _tellClient(self, packet: rooms.LobbyState | rooms.RoomsListed | rooms.PartySaid) -> None:
        if self.session.connection.status:
            self.session.connection.channel.sendReliable(packet.pack())

    def _standingReceived(self, standing: m.Standing) -> None:
        own, refusal = self.told and self.told.search, standing.refusal
        if refusal and refusal.code is RefusalCode.CANCELLED and not own:
            refusal = None  # They had cancelled too, and have been told.
        standing = replace(standing, refusal=None)
        if standing.search and self._cancel and standing.search.id == self._cancel.id:
            standing = replace(standing, search=None, room="", kind="")
        # The lobby gives each search that it tells of a kind, so one with none has yet to be acknowledged.
        if own and self.told and not self.told.kind and own.id != standing.asked and not standing.search:
            standing = replace(standing, search=own)
        self.told = standing
        if (party := self.party()) != self.session.simulated.player.party:
            self.session.simulated.player.party = party
        self.show(refusal)

    def _checkLimit(self) -> None:
        if not self._requests.take(self._now()):
            raise LobbyRefusal(RefusalCode.TOO_MANY_REQUESTS)
        if not self._table.link.online:
            raise LobbyRefusal(RefusalCode.UNAVAILABLE)

    def _ask(self, ask: Ask, subject: str, options: bytes) -> None:
        match ask:
            case Ask.QUICK_MATCH:
                self._find("quick", spec=self._specOf(subject, options))
            case Ask.CREATE_ROOM | Ask.CREATE_PRIVATE_ROOM:
                self._find(
                    "create", spec=self._specOf(subject, options), private=ask is Ask.CREATE_PRIVATE_ROOM
                )
            case Ask.JOIN_ROOM | Ask.WATCH_ROOM:
                self._find("join", code=cleanCode(subject), watch=ask is Ask.WATCH_ROOM)
            case Ask.LIST_ROOMS:
                self._checkKind(subject)
                self.session.simulated.guard(self._list, subject)
            case Ask.CREATE_PARTY:
                self._send(m.CreateParty(self._uuid))
            case Ask.JOIN_PARTY:
                self._send(m.JoinParty(self._uuid, cleanCode(subject), self._origin()))
            case Ask.LEAVE_PARTY:
                self._send(m.LeaveParty(self._uuid))

    def _checkKind(self, kind: str) -> None:
        if kind not in self._kinds:
            raise LobbyRefusal(RefusalCode.UNKNOWN_KIND)
        if self._kinds[kind].gameOnly:
            raise LobbyRefusal(RefusalCode.GAME_ONLY)

    def _specOf(self, kind: str, encoded: bytes) -> m.RoomSpec:
        self._checkKind(kind)
        try:
            return self._kinds.specOf(kind, self._kinds.decode(kind, encoded))
        except ValueError:
            raise LobbyRefusal(RefusalCode.BAD_OPTIONS) from None

    def _find(self, how: m.How, **details: object) -> None:
        request = replace(
            m.FindRoom(self._uuid, token_hex(8), how, self._now(), origin=self._origin()), **details
        )
        told = self.told or m.Standing(self._uuid)
        if told.search is None:
            self.told = replace(told, search=request)
            self._send(request)
            self.show()
        elif not told.search.isLike(request):
            raise LobbyRefusal(RefusalCode.BUSY)

    def _isGone(self, how: m.How, hasAsked: bool) -> bool:
        """The game may send a silent player, and a party takes along one who has a seat."""
        return self.session.connection.isQuiet and how != "open" and (hasAsked or not self.session.seat)

    def _objectionTo(self, check: m.CheckPlayer) -> m.Refusal | None:
        if (rooms := self._kinds.get(check.spec.kind)) and rooms.gameOnly and check.how != "open":
            return m.Refusal(RefusalCode.GAME_ONLY)
        return m.Refusal(RefusalCode.LINE_SILENT) if self._isGone(check.how, hasAsked=False) else None

    def _origin(self) -> str:
        """The same for all of one IPv6 network, which one household has to itself."""
        host = self.session.connection.host
        with suppress(ValueError):
            host = str(IPv6Network((host, 64), strict=False))
        return sha256(host.encode()).hexdigest()[:16]

    # These run as the game's hooks.

    async def _veto(self, request: RoomRequest) -> m.Refusal | None:
        player = self.session.simulated.player
        text = await _result(call(player.world.game.vetoRoom, player, request))
        return None if text is None else m.Refusal(RefusalCode.VETOED, printable(str(text), MAX_REASON_BYTES))

    async def _list(self, kind: str) -> None:
        if refusal := await self._veto(RoomRequest("list", kind)):
            onCommit(self.show, refusal)
        else:
            onCommit(self._send, m.ListRooms(self._uuid, kind))

    async def _check(self, check: m.CheckPlayer) -> None:
        player, spec, build = self.session.simulated.player, check.spec, self.session.connection.resume.build
        answer = m.PlayerChecked(self._uuid, check.id, client=build.toText() if build else "")
        try:
            options = self._kinds.optionsOf(spec)
        except Malformed:
            answer.refusal = m.Refusal(RefusalCode.OUTDATED)
        else:
            answer.refusal = self._objectionTo(check) or await self._veto(
                RoomRequest(check.how, spec.kind, options, check.code or None, check.watch)
            )
        if not (answer.refusal or check.watch):
            rating = await _result(call(type(player.world.game).rating, player.world.game, player))
            if not (isinstance(rating, int | float) and isfinite(rating) and abs(rating) < 1e15):
                raise TypeError(f"rating must return a finite number, not {rating!r:.60}")
            answer.rating = float(rating)
        onCommit(self._send, answer)


async def _result(result: object) -> object:
    return await result if isinstance(result, Awaitable) else result
