"""The ids that a shard or a proxy borrows from Zeus, to name players and things with."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from math import exp
from operator import length_hint

from netgame.cluster import messages as m
from netgame.cluster.link.base import LinkProtocol
from netgame.cluster.spans import Span, merged
from netgame.util.hooks import callHook

#: A reserve lasts this long at the rate of use, which is averaged over about RATE_SECONDS.
RESERVE_SECONDS, RATE_SECONDS = 3600.0, 900.0
#: A reserve is filled again when it falls under this share.
LOW = 0.8
#: `take` does its bookkeeping once for this many.
BATCH = 64


class OutOfIds(Exception):
    """A server has no id left. The text says why."""


def _unlinked(message: m.ZeusMessage) -> None:
    """What was asked with no link is asked again on the next."""


class IdReserve:
    """Ids that no other server has, borrowed ahead of need. A ServerLink owns it, and its role drives it."""

    def __init__(self, link: LinkProtocol, least: int, inUse: Callable[[], Iterable[int]]) -> None:
        """`least` is the size of a reserve that is not being used. At 0 it borrows none."""
        self._name, self._seconds, self._least, self._inUse = link.name, link.reactor.seconds, least, inUse
        self._send: m.Send = _unlinked
        self._spans: deque[Span] = deque()
        #: How many are in `_spans`.
        self._count = 0
        self._batch: Iterator[int] = iter(())
        self._rate, self._ratedAt = 0.0, self._seconds()
        self._isAsking = False
        self._whenStocked: Callable[[], object] | None = None

    @property
    def isReady(self) -> bool:
        """Whether `take` has an id to give."""
        return bool(self._count or length_hint(self._batch))

    def take(self) -> int:
        """An id that names nothing else in the cluster. Raises OutOfIds."""
        return next(self._batch, 0) or self._takeFromNextBatch()

    # For the role

    @property
    def isAwaited(self) -> bool:
        return self._whenStocked is not None

    def whenStocked(self, function: Callable[[], object]) -> None:
        """Call `function` once the reserve is not low, in place of any other that waits for that."""
        self._whenStocked = function
        if self._count >= LOW * self._least:
            self._whenStocked = None
            function()

    def attached(self, send: m.Send) -> None:
        self._send = send
        if self._least:
            # Even for none, so that Zeus knows that this server may hold some.
            self._ask(self._shortfall())

    def detached(self) -> None:
        self._send, self._whenStocked = _unlinked, None

    def finish(self) -> None:
        if self._least:
            self._send(m.ReleaseIds())
        self.detached()

    def messageReceived(self, message: m.LendIds | m.SurveyIds) -> None:
        if isinstance(message, m.SurveyIds):
            callHook(self._answer, message)
            return
        self._spans += message.spans
        self._count += sum(stop - start for start, stop in message.spans)
        self._isAsking = False
        self._refill()
        if self._whenStocked:
            self.whenStocked(self._whenStocked)

    def _takeFromNextBatch(self) -> int:
        if not self._spans:
            raise OutOfIds(f"{self._name} has no id for a new player or thing: {self._whyEmpty()}")
        start, end = self._spans.popleft()
        stop = min(start + BATCH, end)
        if stop < end:
            self._spans.appendleft((stop, end))
        self._batch = iter(range(start + 1, stop))
        self._count -= stop - start
        self._refill(used=stop - start)
        return start

    def _whyEmpty(self) -> str:
        if not self._least:
            return "its link to Zeus borrows none"
        if self._send is _unlinked:
            return "it has no link to Zeus, which lends them; see that Zeus is running and can be reached"
        return "Zeus has yet to lend it more; if this lasts, the log of Zeus says why"

    def _shortfall(self, used: int = 0) -> int:
        now = self._seconds()
        self._rate = self._rate * exp(min(0, self._ratedAt - now) / RATE_SECONDS) + used / RATE_SECONDS
        self._ratedAt = now
        full = self._least + int(self._rate * RESERVE_SECONDS)
        return full - self._count if self._count < LOW * full else 0

    def _refill(self, used: int = 0) -> None:
        if (count := self._shortfall(used)) and not self._isAsking:
            self._ask(count)

    def _ask(self, count: int) -> None:
        self._isAsking = count > 0
        self._send(m.BorrowIds(count))

    def _answer(self, survey: m.SurveyIds) -> None:
        held = [*((id, id + 1) for id in (*self._inUse(), *copy(self._batch))), *self._spans]
        self._send(m.HeldIds(survey.turn, merged(held, within=survey.span)))


class ServerLink(LinkProtocol):
    """The base of a shard's and a proxy's protocol, which may borrow ids. Its factory owns it."""

    ids: IdReserve
    _usesIds = False

    def _idsInUse(self) -> Iterable[int]:
        """Called about once for each 2**30 ids that the cluster uses: all that still name something here."""
        return ()

    def _setUpIds(self, least: int) -> None:
        self.ids = IdReserve(self, least if self._usesIds else 0, self._idsInUse)
