"""Keeping an original client alive while no shard acknowledges its moves.

After 12 s of that its buffer overruns. So a proxy makes it a spectator, and the shard puts it back later.
"""

from enum import Enum, auto

from netgame.frontend.table import HOUSEKEEPING_SECONDS

STALL_SECONDS = 2.0


class ParkingState(Enum):
    """In order, and then from the top again."""

    PLAYING = auto()
    MUTED = auto()  # Datagrams that show the player active must land before they become a spectator.
    PARKED = auto()  # The shard's datagrams are wrong until it knows.
    ACKNOWLEDGED = auto()  # Those it sent before it knew may still be on their way.
    DRAINED = auto()


class Parking:
    """Watches one connection to a shard, for the V1Dialect that owns it."""

    def __init__(self) -> None:
        self.muted = self.hasUpdated = False
        self._state = ParkingState.PLAYING
        self._stall = 0.0

    def housekeep(self, isServing: bool, playing: bool) -> bool:
        """Returns True when the client is to be made a spectator."""
        self._stall = 0.0 if isServing and self.hasUpdated else self._stall + HOUSEKEEPING_SECONDS
        due = playing and self._stall >= STALL_SECONDS
        before = self._state
        self._state = {
            ParkingState.PLAYING: ParkingState.MUTED if due else ParkingState.PLAYING,
            ParkingState.MUTED: ParkingState.PARKED if due else ParkingState.PLAYING,
            ParkingState.PARKED: ParkingState.PARKED,
            ParkingState.ACKNOWLEDGED: ParkingState.DRAINED,
            ParkingState.DRAINED: ParkingState.PLAYING,
        }[before]
        self.muted, self.hasUpdated = self._state is not ParkingState.PLAYING, False
        return before is ParkingState.MUTED and self._state is ParkingState.PARKED

    def acknowledged(self) -> None:
        if self._state is ParkingState.PARKED:
            self._state = ParkingState.ACKNOWLEDGED
