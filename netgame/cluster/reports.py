"""What a cluster shows of itself."""

from bisect import bisect_left
from collections import deque
from math import ceil

from netgame.services.messages import Letter
from netgame.util.jsonstruct import MessagePart
from netgame.util.location import Location

BUCKET_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, float("inf"))
RECENT_DURATIONS = 1024
COMMITTED = "COMMITTED"
CHANGED = "the data has changed since it was read, so nothing was stored; read it again"
DAMAGED_DATA = "the stored data of {key} is missing or damaged; restore it from a backup"
NOT_NOW = "it is being loaded or transferred; try again"


class Durations:
    """A histogram of how long something took, and the latest times exactly. Whoever times it owns it."""

    def __init__(self) -> None:
        self.count = 0
        self.totalSeconds = 0.0
        #: How many fell in each of BUCKET_SECONDS; not cumulative.
        self.buckets = [0] * len(BUCKET_SECONDS)
        self.recent: deque[float] = deque(maxlen=RECENT_DURATIONS)

    def add(self, seconds: float) -> None:
        self.count += 1
        self.totalSeconds += seconds
        self.buckets[bisect_left(BUCKET_SECONDS, seconds)] += 1
        self.recent.append(seconds)

    def report(self) -> dict[str, float | None]:
        """The count of all, and percentiles of the latest."""
        ordered = sorted(self.recent)
        shares = {"p50": 0.5, "p99": 0.99, "max": 1.0}
        return {"count": self.count} | {
            name: ordered[ceil(share * len(ordered)) - 1] if ordered else None
            for name, share in shares.items()
        }


class Report(MessagePart, omit_defaults=False):
    """Plain facts for people. None holds a secret, a ticket or a player's address."""


class ServerReport(Report):
    """One shard or proxy, as Zeus sees it."""

    name: str
    role: str
    address: str
    online: bool
    draining: bool
    players: int
    load: float | None
    #: What the server says is wrong with it, such as data that it cannot save.
    problem: str | None = None
    rooms: int = 0
    #: How many saved things it owns; and how many others it has that cross.
    things: int = 0
    crossing: int = 0
    #: How many online shards it has no link to, and how many saved things it cannot load.
    unlinked: int = 0
    unloaded: int = 0
    #: A shard's `max_players`.
    capacity: int | None = None
    #: Since Zeus last heard from it. None if this Zeus never has.
    silentSeconds: float | None = None
    #: How many shards it has a link to, if it keeps such links; and why it has none to each of these.
    linked: int | None = None
    missingLinks: dict[str, str] = {}
    #: The first that holds of "offline", "silent", "unwell", "draining", "full" and "online".
    state: str = ""
    #: A sentence for each of those that holds, but the last.
    notes: list[str] = []


class RoomReport(Report):
    """One room that is open."""

    #: Most of a private room's is hidden.
    code: str
    kind: str
    shard: str
    size: int
    taken: int
    watchers: int
    private: bool
    locked: bool


class TransferReport(Report):
    """One login or transfer that has ended."""

    id: str
    player: str
    name: str
    #: None for a login.
    source: str | None
    target: str | None
    #: On the game clock.
    time: float
    seconds: float
    #: None if it committed.
    reason: str | None
    #: For one that did not: the reason in an operator's words, and the shard that it was meant for, if any.
    why: str | None = None
    wanted: str | None = None

    def __str__(self) -> str:
        target, why = self.target or self.wanted or "nowhere", f": {self.why}" if self.why else ""
        return (
            f"Transfer {self.id}: {self.name} from {self.source or 'login'} to {target}:"
            f" {self.reason or COMMITTED} in {1000 * self.seconds:.0f} ms{why}"
        )


class RefusalReport(Report):
    """How many transfers and logins have failed for one cause."""

    why: str
    reason: str
    transfers: int = 0
    logins: int = 0
    #: Of the latest, on the game clock.
    time: float = 0.0


class FoundPlayer(Report):
    """A player who is online, or was lately, or has tried to log in."""

    player: str
    name: str
    online: bool = False
    shard: str | None = None
    proxy: str | None = None
    #: The code of the room that they are in, as a RoomReport has it; and the kind that they wait for.
    room: str | None = None
    waiting: str | None = None
    #: Oldest first. Only for a player who was asked for by their whole UUID.
    transfers: list[TransferReport] = []


class PlayerReport(Report):
    """One player's stored record."""

    player: str
    name: str
    shard: str | None
    proxy: str | None
    #: As last saved.
    loc: Location | None
    guest: bool
    #: The ban's text, if there is a ban.
    banned: str | None
    data: dict[str, object]
    mail: list[Letter] = []


class RecordReport(Report):
    """A stored record of any kind."""

    key: str
    owner: str | None
    data: dict[str, object]
    mail: list[Letter]


class StatusReport(Report):
    """The whole cluster, as Zeus sees it."""

    active: bool
    time: float
    servers: list[ServerReport]
    #: Oldest first.
    transfers: list[TransferReport]
    #: Counts by rejection reason, and under "COMMITTED".
    transferOutcomes: dict[str, int]
    loginOutcomes: dict[str, int]
    #: The oldest thousand.
    rooms: list[RoomReport] = []
    #: The players in the queue, by kind of room.
    waiting: dict[str, int] = {}
    parties: int = 0
    #: In seconds, by kind of room.
    longestWaits: dict[str, float] = {}
    refusals: list[RefusalReport] = []
    #: By kind of room, the seats that a quick match could take.
    freeSeats: dict[str, int] = {}
