"""What one player sees, in a game that does not show them everything."""

from collections import deque

from netgame.simulation.things import ThingEvent
from netgame.simulation.trackedthing import TrackedThing


class Sight:
    """Ids of players and things. A PlayerSimulation owns it, and the world's Sightings keeps it."""

    def __init__(self, viewerId: int, historyLength: int) -> None:
        self.viewerId = viewerId
        #: Those within range, and those that have come into it or left it since the last update.
        self.near: set[int] = set()
        self.toggled: set[int] = set()
        #: Those of them that `Game.sees` allows, and of those the players.
        self.ids: set[int] = set()
        self.players: frozenset[int] = frozenset()
        #: The things in range that have changed lately.
        self.moving: set[int] = set()
        #: For this update: ids that have joined or left `ids`; things that have come to rest; and the events
        #: of the things' journal that happened in range, each with its number.
        self.changed: set[int] = set()
        self.resting: list[TrackedThing] = []
        self.journal: list[tuple[int, ThingEvent]] = []
        #: What the last shard had shown this client: each player's id, and their life.
        self.carriedPlayers: dict[int, int] = {}
        #: The players who began a life or changed team while the viewer was frozen.
        self.outdated: set[int] = set()
        #: The players in sight for whom `Game.introduce` has yet to be called.
        self.unintroduced: set[int] = set()
        #: The notices that they had when they were last frozen; and whether they have yet to get the rest.
        self.heard: dict[str, int] = {}
        self.hasMissed = False
        #: Whether the next update has introductions to make, or those notices to give.
        self.hasStrangers = False
        self._past: deque[tuple[int, set[int]]] = deque(maxlen=historyLength)

    def __hash__(self) -> int:
        """Not by address, so that a seeded simulation can be repeated."""
        return self.viewerId

    def flip(self, ids: set[int]) -> None:
        """Those that were out of range have come into it, and the rest have left it."""
        self.near ^= ids
        self.toggled ^= ids

    def toggle(self, tick: int, ids: set[int]) -> None:
        """Show those that were not in sight, and hide the rest."""
        if self.ids:
            self._past.append((tick, ids))
        self.ids ^= ids
        self.changed |= ids

    def at(self, tick: float) -> set[int]:
        ids = set(self.ids)
        for changedAt, toggled in self._past:
            if changedAt > tick:
                ids ^= toggled
        return ids
