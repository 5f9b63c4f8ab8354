"""A player as a shard knows them."""

from enum import Enum, auto
from typing import Any

from netgame.cluster.link.shard.outbox import WriteLease
from netgame.cluster.messages import ReceivePlayerRequest
from netgame.util.location import Location
from netgame.util.payload import SaveData
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer


class Stay(Enum):
    """The steps of a stay on one shard, in order. Only the three frozen ones can lead back, to PLAYING."""

    OFFERED = auto()  # Zeus has asked, and acceptPlayer has not answered.
    RESERVED = auto()  # Accepted; the state and the data are on their way.
    READY = auto()  # Waiting for the commit.
    EXPECTED = auto()  # Ours; waiting for the ticket.
    PLAYING = auto()
    SAVING = auto()  # Frozen; the last save is not acknowledged yet.
    ASKING = auto()  # Frozen; Zeus is looking for a target.
    LEAVING = auto()  # Frozen; the state has been sent.
    GONE = auto()


class Resident:
    """One player's stay on one shard. Coming back makes a new Resident."""

    def __init__(self, reactor: Reactor, request: ReceivePlayerRequest) -> None:
        #: The player's UUID.
        self.player = request.player
        self.name = request.name
        self.guest = request.guest
        #: The shard they came from, or None after a login.
        self.source = request.source
        #: Where they arrived, or were last saved.
        self.location = request.loc
        #: Their saved data, loaded by the time `admit` returns.
        self.data: dict[str, Any] = {}
        #: What the source's `playerState` returned; empty after a login.
        self.state: dict[str, Any] = {}
        #: Where they are going, while frozen.
        self.destination: Location | None = None
        #: Yours: the connection or game object that stands for this player.
        self.avatar: Any = None
        #: The id of the transfer that brought them, then of the latest that tried to take them.
        self.transferId = request.id
        self.step = Stay.OFFERED
        self._lease = WriteLease(request.player)
        self._timer = Timer(reactor)
        self._frozenAt = self._retryAt = self._backoffSeconds = 0.0
        self._moveId: str | None = None

    @property
    def byLogin(self) -> bool:
        return self.source is None

    @property
    def frozen(self) -> bool:
        return self.destination is not None

    @property
    def epoch(self) -> int:
        return self._lease.epoch

    @property
    def lastSave(self) -> SaveData:
        """What was last loaded or queued."""
        return self._lease.latest

    def __repr__(self) -> str:
        return f"<Resident {self.name} {self.player}>"
