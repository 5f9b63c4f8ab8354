"""Lending the ids that name players and things.

Zeus lends from one half of the range at a time, in order. On turning to a half it surveys the other: each
server says which ids it still holds there. A day after the last answer the rest may be lent again. Until then
Zeus rations the half that it is in, so that it lasts.
"""

from bisect import bisect_right
from collections.abc import Callable
from math import inf

import msgspec
from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.config import Config
from netgame.cluster.spans import ALL_IDS, SHARD_IDS, Span, merged
from netgame.services.records import IDS, StoredRecord, joinKey
from netgame.zeus.links import LinkTable, PeerLink
from netgame.zeus.recordcache import RecordCache

HALVES: tuple[Span, Span] = (ALL_IDS[0], 2**30), (2**30, ALL_IDS[1])
REST_SECONDS = 24 * 3600.0
#: The last of a half's ids, which are spread over the other's day of rest.
RATIONED = 2**29
#: Between two warnings, and two surveys of a server that has not answered.
REMIND_SECONDS = 3600.0
#: What the surveys found is too large for the settings, which are written every heartbeat.
HELD_KEY = joinKey(IDS, "held")

log = Logger()


class LendingState(msgspec.Struct):
    """How far the lending has got. The IdLender owns it, and it is stored among the settings."""

    #: How many times Zeus has turned to the other half.
    turn: int = 0
    next: int = ALL_IDS[0]
    #: The servers that may hold ids, and those of them that have not answered this turn's survey.
    borrowers: list[str] = []
    awaited: list[str] = []
    #: The cluster's time at which the other half may be lent, once nobody is awaited.
    restedAt: float = 0.0


class _Held(msgspec.Struct):
    """The data of the record HELD_KEY, which the IdLender owns."""

    spans: list[Span]


class IdLender:
    """Answers the servers' requests for ids. The Leader owns it."""

    def __init__(
        self,
        state: LendingState,
        cache: RecordCache,
        links: LinkTable,
        config: Callable[[], Config],
        time: Callable[[], float],
        storeSettings: Callable[[], None],
    ) -> None:
        self._state, self._cache, self._links = state, cache, links
        self._config, self._time, self._storeSettings = config, time, storeSettings
        #: What the latest survey of each half found. None until it is loaded.
        self._held: list[Span] | None = None if state.turn else []
        #: By server: the request that waits, and when the last was granted.
        self._wanted: dict[str, tuple[PeerLink, int]] = {}
        self._lentAt: dict[str, float] = {}
        self._remindAt = time() + REMIND_SECONDS
        self._warnAt = -inf
        if state.turn:
            cache.fetch([HELD_KEY], self._loaded)

    def borrow(self, link: PeerLink, request: m.BorrowIds) -> None:
        if link.name not in self._state.borrowers:
            self._state.borrowers.append(link.name)
            self._storeSettings()
        if request.count:
            self._wanted[link.name] = link, request.count
        self._serve()

    def linkMade(self, link: PeerLink) -> None:
        if link.name in self._state.awaited:
            self._survey(link.name)

    def answered(self, link: PeerLink, answer: m.HeldIds) -> None:
        state = self._state
        if answer.turn == state.turn and link.name in state.awaited and self._held is not None:
            self._setHeld(merged([*self._held, *answer.spans]))
            self._stopAwaiting(link.name)

    def release(self, name: str) -> None:
        """A server is stopping, or has left the configuration."""
        self._wanted.pop(name, None)
        if name in self._state.borrowers:
            self._state.borrowers.remove(name)
            self._stopAwaiting(name)

    def heartbeat(self) -> None:
        state, config, now = self._state, self._config(), self._time()
        for name in sorted({*state.borrowers} - {*config.shards, *config.proxies}):
            self.release(name)
        if state.awaited and now >= self._remindAt:
            log.warn(
                "No ids can be used again until {names} has said which it holds. If it is not running, start"
                " it or take it out of the configuration, before the cluster runs out",
                names=" and ".join(state.awaited),
            )
            self._surveyAll()
        self._serve()

    # Lending

    def _serve(self) -> None:
        # One that keeps crashing and coming back for more goes last.
        for name in sorted(self._wanted, key=lambda each: self._lentAt.get(each, -inf)):
            link, count = self._wanted[name]
            if not link.isOpen or self._lend(link, count):
                del self._wanted[name]

    def _lend(self, link: PeerLink, count: int) -> bool:
        if self._held is None:
            return False
        state, now = self._state, self._time()
        rest = REST_SECONDS if state.awaited else min(max(0.0, state.restedAt - now), REST_SECONDS)
        limit = HALVES[state.turn % 2][1] - int(RATIONED * rest / REST_SECONDS)
        spans = _free(state.next, limit, count, self._held)
        if not spans and not rest:
            self._turn(self._held)
            return self._lend(link, count)
        if rest and sum(stop - start for start, stop in spans) < min(count, SHARD_IDS):
            if now >= self._warnAt:
                self._warnAt = now + REMIND_SECONDS
                cause = "a server that keeps restarting, or a game that makes over 12,000 things a second"
                log.warn("Ids are rationed, and {name} must wait; look for {why}", name=link.name, why=cause)
            return False
        state.next, self._lentAt[link.name] = spans[-1][1], now
        self._grant(link, m.LendIds(spans))
        return True

    def _grant(self, link: PeerLink, lease: m.LendIds) -> None:
        """Safety: the next Zeus starts from the state in the store."""
        self._storeSettings()
        self._cache.whenDurable(link.send, lease)

    # Surveys

    def _turn(self, held: list[Span]) -> None:
        state = self._state
        state.turn += 1
        half = HALVES[state.turn % 2]
        state.next, state.awaited = half[0], [*state.borrowers]
        state.restedAt = self._time() + REST_SECONDS
        # No server need have a saved thing in memory, so no survey can be trusted to find its id.
        self._setHeld(merged([*merged(held, within=half), *((id, id + 1) for id in self._cache.things)]))
        self._storeSettings()
        self._surveyAll()

    def _surveyAll(self) -> None:
        self._remindAt = self._time() + REMIND_SECONDS
        for name in self._state.awaited:
            self._survey(name)

    def _survey(self, name: str) -> None:
        # It follows every earlier lease on that link, so the answer covers those.
        if self._held is not None:
            self._links.sendWhenDurable(name, m.SurveyIds(self._state.turn, HALVES[1 - self._state.turn % 2]))

    def _stopAwaiting(self, name: str) -> None:
        if name in self._state.awaited:
            self._state.awaited.remove(name)
            self._state.restedAt = self._time() + REST_SECONDS
        self._storeSettings()

    def _setHeld(self, spans: list[Span]) -> None:
        self._held = spans
        self._cache.touch(StoredRecord(HELD_KEY, data=msgspec.json.encode(_Held(spans))))

    def _loaded(self) -> None:
        try:
            self._held = msgspec.json.decode(self._cache.records[HELD_KEY].data, type=_Held).spans
        except msgspec.MsgspecError:
            log.error("No ids can be lent: {key} is missing or damaged; restore a backup", key=HELD_KEY)
        else:
            self._surveyAll()
            self._serve()


def _free(start: int, limit: int, count: int, held: list[Span]) -> list[Span]:
    """Up to `count` ids from `start` on, that are under `limit` and not held."""
    spans = []
    index = bisect_right(held, start, key=lambda span: span[1])
    while count and start < limit:
        gapEnd, resume = held[index] if index < len(held) else (limit, limit)
        if start < (stop := min(gapEnd, limit, start + count)):
            spans.append((start, stop))
            count -= stop - start
        start, index = resume, index + 1
    return spans
