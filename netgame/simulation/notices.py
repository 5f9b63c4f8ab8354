"""Messages and chat for whoever sees a player or a thing, here and on other shards.

Each shard numbers its own. A player who changes shard takes along the last number that they heard from each,
and the next shard gives them the rest, so that they get each once.
"""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Protocol

import msgspec

from netgame.game.player import Player
from netgame.simulation.sight import Sight
from netgame.simulation.viewer import PackedMessage, Viewer

#: A transfer between neighbours takes far less, unless it fails.
RECALL_SECONDS, MAX_RECALLED = 15.0, 8192
#: By the name of a shard, the number of its last notice. Under ANY is one before which all are stale.
Heard = dict[str, int]
ANY, NUMBERS_PER_SECOND = "*", 1_000_000
#: A notice reaches a neighbour within this long, or the link counts as lost.
TRANSIT_SECONDS = 1.5
#: A lossy message that has waited this long for a transfer is lost.
LOSSY_SECONDS = 0.5


class ViewingPlayer(Protocol):
    """A PlayerSimulation."""

    player: Player
    viewer: Viewer
    sight: Sight | None


class Notice(msgspec.Struct, array_like=True):
    """For those who see `about`; with a `text`, for all who are in range of that speaker."""

    about: int
    messages: list[PackedMessage] = []
    text: str = ""
    speaker: str = ""
    team: int | None = None
    exclude: int = 0
    isCumulative: bool = False
    #: The one viewer that it is for, if it answers their request for an introduction.
    asker: int = 0
    number: int = 0
    #: For a cumulative one about a player: the life that it belongs to.
    life: int = 0


class Notices:
    """A world's Roster owns it. `audienceOf` gives the players whom a notice may concern."""

    def __init__(
        self,
        now: Callable[[], float],
        audienceOf: Callable[[Notice], Iterable[ViewingPlayer]],
        chat: Callable[[Viewer, Sight, Notice], None],
        lifeOf: Callable[[int], int],
    ) -> None:
        self._now, self._audienceOf, self._chat, self._lifeOf = now, audienceOf, chat, lifeOf
        #: A shard sets them: its name, and what takes a notice to its neighbours.
        self.origin = ""
        self.relay: Callable[[Notice], None] | None = None
        self.heard: Heard = {}
        self._recalled: deque[tuple[float, str, Notice]] = deque(maxlen=MAX_RECALLED)

    def publish(self, notice: Notice) -> None:
        if self.relay:
            # From the clock, so that the numbers still rise after a restart.
            notice.number = max(self.heard.get(self.origin, 0) + 1, int(self._now() * NUMBERS_PER_SECOND))
            self.relay(notice)
        self.received(self.origin, notice)

    def received(self, origin: str, notice: Notice) -> None:
        self._deliver(origin, notice, self._audienceOf(notice))
        if self.relay and not notice.asker:
            self.heard[origin], now = notice.number, self._now()
            self._recalled.append((now, origin, notice))
            while self._recalled[0][0] < now - RECALL_SECONDS:
                self._recalled.popleft()

    def heardByNow(self, before: Heard) -> Heard:
        heard = self.heard | {ANY: int((self._now() - TRANSIT_SECONDS) * NUMBERS_PER_SECOND)}
        return heard | {origin: number for origin, number in before.items() if number > heard.get(origin, 0)}

    def catchUp(self, listener: ViewingPlayer) -> None:
        """For a player who was frozen, here or on another shard."""
        assert listener.sight
        near, stale = listener.sight.ids | listener.sight.hidden, listener.sight.heard.get(ANY, 0)
        listener.sight.hasMissed, lostBefore = False, self._now() - LOSSY_SECONDS
        for time, origin, notice in self._recalled:
            isLost = time < lostBefore and notice.messages and not notice.messages[0].reliable
            if notice.number > stale and notice.about in near and not isLost:
                self._deliver(origin, notice, [listener])

    def _deliver(self, origin: str, notice: Notice, listeners: Iterable[ViewingPlayer]) -> None:
        """One loop, since it runs for every viewer of every shot."""
        about, isAnswer, exclude, team = notice.about, bool(notice.asker), notice.exclude, notice.team
        number, isCumulative, messages = notice.number, notice.isCumulative, notice.messages
        if isCumulative and origin != self.origin and notice.life < self._lifeOf(about):
            return  # The frame that brought it has begun another life, of which they will be told afresh.
        for listener in listeners:
            player, sight = listener.player, listener.sight
            if sight is None or sight.hasMissed or not player.present or player.id == exclude:
                continue
            if team is not None and team != player.team:
                continue
            if sight.heard and number <= sight.heard.get(origin, -1):
                continue
            if notice.text:
                self._chat(listener.viewer, sight, notice)
            elif about in sight.ids and not (isCumulative and isAnswer != (about in sight.unintroduced)):
                if isAnswer:
                    sight.unintroduced.discard(about)
                for message in messages:
                    listener.viewer.deliver(message)
