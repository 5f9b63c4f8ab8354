"""Keeping an original client alive while no shard acknowledges its moves.

After 12 s of that its buffer overruns. So it is made a spectator, and the shard puts it back afterwards.
"""

from enum import Enum, auto

from netgame.frontend.table import SWEEP_SECONDS

STALL_SECONDS = 2.0


class Step(Enum):
    PLAYING = auto()
    MUTED = auto()  # Datagrams that show the player active must land before they become a spectator.
    PARKED = auto()  # The shard's datagrams are wrong until it knows.
    ACKNOWLEDGED = auto()  # Those it sent before it knew may still be on their way.
    DRAINED = auto()


class Parking:
    def __init__(self) -> None:
        self.muted = False
        self._step = Step.PLAYING
        self._stall = 0.0

    def sweep(self, stalled: bool, playing: bool) -> bool:
        """Returns True when the client is to be made a spectator."""
        self._stall = self._stall + SWEEP_SECONDS if stalled else 0.0
        due = playing and self._stall >= STALL_SECONDS
        before = self._step
        self._step = {
            Step.PLAYING: Step.MUTED if due else Step.PLAYING,
            Step.MUTED: Step.PARKED if due else Step.PLAYING,
            Step.PARKED: Step.PARKED,
            Step.ACKNOWLEDGED: Step.DRAINED,
            Step.DRAINED: Step.PLAYING,
        }[before]
        self.muted = self._step is not Step.PLAYING
        return before is Step.MUTED and self._step is Step.PARKED

    def acknowledged(self) -> None:
        if self._step is Step.PARKED:
            self._step = Step.ACKNOWLEDGED

    def attached(self) -> None:
        """A new shard has been given the ledger, and so knows."""
        self.muted, self._step, self._stall = False, Step.PLAYING, 0.0
