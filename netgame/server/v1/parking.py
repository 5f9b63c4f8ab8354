"""Keeping an original client alive while no shard acknowledges its moves.

After 12 s of that its buffer overruns. So it is made a spectator, and the shard puts it back afterwards.
"""

from enum import Enum, auto

from netgame.frontend.table import HOUSEKEEPING_SECONDS

STALL_SECONDS = 2.0


class ParkingState(Enum):
    PLAYING = auto()
    MUTED = auto()  # Datagrams that show the player active must land before they become a spectator.
    PARKED = auto()  # The shard's datagrams are wrong until it knows.
    ACKNOWLEDGED = auto()  # Those it sent before it knew may still be on their way.
    DRAINED = auto()


class Parking:
    def __init__(self) -> None:
        self.muted = False
        self._step = ParkingState.PLAYING
        self._stall = 0.0

    def housekeep(self, stalled: bool, playing: bool) -> bool:
        """Returns True when the client is to be made a spectator."""
        self._stall = self._stall + HOUSEKEEPING_SECONDS if stalled else 0.0
        due = playing and self._stall >= STALL_SECONDS
        before = self._step
        self._step = {
            ParkingState.PLAYING: ParkingState.MUTED if due else ParkingState.PLAYING,
            ParkingState.MUTED: ParkingState.PARKED if due else ParkingState.PLAYING,
            ParkingState.PARKED: ParkingState.PARKED,
            ParkingState.ACKNOWLEDGED: ParkingState.DRAINED,
            ParkingState.DRAINED: ParkingState.PLAYING,
        }[before]
        self.muted = self._step is not ParkingState.PLAYING
        return before is ParkingState.MUTED and self._step is ParkingState.PARKED

    def acknowledged(self) -> None:
        if self._step is ParkingState.PARKED:
            self._step = ParkingState.ACKNOWLEDGED

    def attached(self) -> None:
        """A new shard has been given the ledger, and so knows."""
        self.muted, self._step, self._stall = False, ParkingState.PLAYING, 0.0
