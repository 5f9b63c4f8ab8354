"""Zeus's answers to the operator."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import msgspec
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.config import Config
from netgame.cluster.reasons import Reason
from netgame.cluster.reports import DAMAGED_DATA, PlayerReport
from netgame.lobby.messages import CloseRooms
from netgame.services.mailbox import lettersOf
from netgame.services.records import UUID_PATTERN, StoredRecord
from netgame.util.text import printable
from netgame.zeus.links import LinkTable, PeerLink
from netgame.zeus.logins import Logins
from netgame.zeus.ownership import Ownership
from netgame.zeus.recordcache import RecordCache

PlayerRequest = m.ShowPlayer | m.MovePlayer | m.KickPlayer | m.BanPlayer

log = Logger()


@dataclass
class OperatorRequests:
    """Carries out what an operator asks. The Leader owns it."""

    _cache: RecordCache
    _links: LinkTable
    _logins: Logins
    _ownership: Ownership
    _config: Callable[[], Config]
    _storeSettings: Callable[[], None]
    _drainsChanged: Callable[[], None]

    def drain(self, link: PeerLink, request: m.DrainShard) -> None:
        shard, shards = request.shard, self._config().shards
        if shard not in shards:
            link.send(m.Error(f"no shard named {shard!r} (there are: {', '.join(shards)})", request.id))
            return
        log.info("Draining of {shard} is set to {draining}", shard=shard, draining=request.draining)
        others = [name for name in self._links.draining if name != shard]
        self._links.draining = [*others, shard] if request.draining else others
        self._links.sendSettings()
        self._links.send(shard, m.Ping(m.newId()))  # The answer says what it has left.
        self._drainsChanged()
        if request.closeRooms:
            self._links.send(shard, m.LobbyLine(CloseRooms()))
        self._storeSettings()
        self._cache.whenDurable(link.send, m.Reply(request.id, None))

    def aboutPlayer(self, link: PeerLink, request: PlayerRequest) -> None:
        cache, wanted = self._cache, printable(request.player, m.MAX_NAME_BYTES)
        done = link.hold()

        def finish(problem: str | None) -> None:
            if problem is not None:
                link.send(m.Error(problem, request.id))
            done()

        def found(keys: list[str]) -> None:
            if len(keys) == 1:
                cache.fetch(keys, lambda: finish(self._handle(link, request, cache.records[keys[0]])))
            elif keys:
                finish(f"several players are named {wanted!r}; give one of: {', '.join(keys)}")
            else:
                finish(f"no player is named {wanted!r}; check the spelling, or give a UUID")

        if re.match(UUID_PATTERN, wanted.lower()):
            found([wanted.lower()])
        else:
            cache.whenDurable(cache.find, wanted, found)

    def _handle(self, link: PeerLink, request: PlayerRequest, record: StoredRecord) -> str | None:
        """Returns the problem, if there is one."""
        if record.isBlank:
            return f"no player has the UUID {record.key}"
        name, result = record.name, None
        match request:
            case m.ShowPlayer():
                if self._cache.isDamaged(record):
                    return DAMAGED_DATA.format(key=record.key)
                fields = name, record.owner, record.proxy, record.loc, record.guest, record.banned
                data, mail = msgspec.Raw(record.data), lettersOf(record) or []
                result = PlayerReport(record.key, *fields, data, mail)  # type: ignore[arg-type]
            case m.MovePlayer() if not self._config().shardsAt(request.to):
                return "no shard's region holds that place; check the world's name and the numbers"
            case m.MovePlayer() if not self._links.isOnline(record):
                record.loc = request.to
                self._ownership.release(record)  # Or a shard that is away could save the old place.
            case m.MovePlayer():
                if record.owner not in self._links.servers or record.login is None:
                    return f"{name} is not on a shard that is online"
                # The shard replies, when it knows the outcome.
                self._links.sendWhenDurable(record.owner, m.MovePlayer(request.id, record.key, request.to))
                return None
            case m.KickPlayer():
                if not record.isActive:
                    return f"{name} is not online"
                log.info("Kicking {name}", name=name)
                self._logins.end(record, Reason.KICKED, printable(request.message, m.MAX_TEXT_BYTES) or None)
            case m.BanPlayer():
                if record.guest:
                    return f"{name} is a guest, who has a new identity at each visit; kick them instead"
                log.info("The ban of {name} is set to {banned}", name=name, banned=request.banned)
                record.banned = printable(request.message, m.MAX_TEXT_BYTES) if request.banned else None
                self._cache.touch(record)
                if request.banned:
                    self._logins.end(record, Reason.BANNED, record.banned or None)
        self._cache.whenDurable(link.send, m.Reply(request.id, result))
        return None
