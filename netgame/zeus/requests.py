"""Zeus's answers to the operator."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import msgspec
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.reasons import Reason
from netgame.cluster.reports import PlayerReport
from netgame.util.text import printable
from netgame.zeus.stores.base import StoredRecord

if TYPE_CHECKING:
    from netgame.zeus.leader import Leader
    from netgame.zeus.protocol import ZeusProtocol

PlayerRequest = m.ShowPlayer | m.MovePlayer | m.KickPlayer | m.BanPlayer

log = Logger()


class Requests:
    """Handles one operator's link. Each handler for a player returns the problem, if there is one."""

    def __init__(self, leader: Leader, link: ZeusProtocol) -> None:
        self._leader = leader
        self._link = link

    def status(self, request: m.GetStatus) -> None:
        self._link.send(m.Reply(request.id, self._leader.factory.status()))

    def drain(self, request: m.DrainShard) -> None:
        leader, shards = self._leader, self._leader.factory.config.shards
        if request.shard not in shards:
            self._link.send(
                m.Error(f"no shard named {request.shard!r} (there are: {', '.join(shards)})", request.id)
            )
            return
        log.info("Draining of {shard} is set to {draining}", shard=request.shard, draining=request.draining)
        leader.draining = [name for name in leader.draining if name != request.shard]
        if request.draining:
            leader.draining.append(request.shard)
        leader.storeSettings()
        leader.factory._sendSettings()
        self._reply(request)

    def aboutPlayer(self, request: PlayerRequest) -> None:
        cache, wanted = self._leader.cache, printable(request.player, m.MAX_NAME_BYTES)
        done = self._link.hold()

        def finish(problem: str | None) -> None:
            if problem is not None:
                self._link.send(m.Error(problem, request.id))
            done()

        def found(keys: list[str]) -> None:
            if len(keys) == 1:
                cache.fetch(keys, lambda: finish(self._handle(request, cache.records[keys[0]])))
            elif keys:
                finish(f"several players are named {wanted!r}; give one of: {', '.join(keys)}")
            else:
                finish(f"no player is named {wanted!r}; check the spelling, or give a UUID")

        if re.match(m.UUID_PATTERN, wanted.lower()):
            found([wanted.lower()])
        else:
            cache.whenDurable(cache.find, wanted, found)

    def _handle(self, request: PlayerRequest, record: StoredRecord) -> str | None:
        if not (record.name or record.isActive or record.loc):
            return f"no player has the UUID {record.key}"
        match request:
            case m.ShowPlayer() if self._leader.cache.isDamaged(record):
                return f"the stored data of {record.key} is missing or damaged; restore it from a backup"
            case m.ShowPlayer():
                data = msgspec.Raw(record.data)
                fields = record.name, record.owner, record.proxy, record.loc, record.guest, record.banned
                self._reply(request, PlayerReport(record.key, *fields, data))  # type: ignore[arg-type]
                return None
            case m.MovePlayer():
                return self._move(request, record)
            case m.KickPlayer():
                return self._kick(request, record)
            case m.BanPlayer():
                return self._ban(request, record)

    def _move(self, request: m.MovePlayer, record: StoredRecord) -> str | None:
        if record.owner not in self._leader.links:
            return f"{record.name} is not on a shard that is online"
        if not self._leader.factory.config.shardsAt(request.to):
            return "no shard's region holds that place; check the world's name and the numbers"
        # The shard replies, when it knows the outcome.
        self._leader.tell(record.owner, m.MovePlayer(request.id, record.key, request.to))
        return None

    def _kick(self, request: m.KickPlayer, record: StoredRecord) -> str | None:
        if not record.isActive:
            return f"{record.name} is not online"
        log.info("Kicking {name}", name=record.name)
        self._leader.logins.end(record, Reason.KICKED, printable(request.message, m.MAX_TEXT_BYTES) or None)
        self._reply(request)
        return None

    def _ban(self, request: m.BanPlayer, record: StoredRecord) -> str | None:
        if record.guest:
            return f"{record.name} is a guest, who has a new identity at each visit; kick them instead"
        log.info("The ban of {name} is set to {banned}", name=record.name, banned=request.banned)
        record.banned = printable(request.message, m.MAX_TEXT_BYTES) if request.banned else None
        self._leader.cache.touch(record)
        if request.banned:
            self._leader.logins.end(record, Reason.BANNED, record.banned or None)
        self._reply(request)
        return None

    def _reply(self, request: PlayerRequest | m.DrainShard, result: object = None) -> None:
        self._leader.cache.whenDurable(self._link.send, m.Reply(request.id, result))
