"""Getting parcels to one shard once each and in order, through broken links."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from netgame.cluster.messages import newId
from netgame.shard.neighbours.frames import Frame, Parcel

MAX_UNACKNOWLEDGED_BYTES, FRAME_BYTES, ENVELOPE_BYTES = 16 * 1024 * 1024, 256 * 1024, 128


class Courier:
    """A reliable, ordered channel to one shard, whose Neighbour owns it.

    What the other end had yet to acknowledge when it started over is never sent again.
    """

    def __init__(self) -> None:
        self.unacknowledged: deque[Parcel] = deque()
        #: Names this numbering. A process starts another if the shard leaves the configuration and returns.
        self.instance = newId()
        self._peerInstance = ""
        self._bytes = self._number = self._sent = self._received = 0

    def add(self, parcel: Parcel) -> bool:
        """Returns False if too much is waiting."""
        if self._bytes > MAX_UNACKNOWLEDGED_BYTES:
            return False
        parcel.number = self._number = self._number + 1
        self.unacknowledged.append(parcel)
        self._bytes += _size(parcel)
        return True

    def linked(self, instance: str) -> None:
        if self._peerInstance not in ("", instance):
            # It may have passed a thing on before it died, so taking that back could double it.
            self.unacknowledged.clear()
            self._bytes = self._received = 0
        self._peerInstance, self._sent = instance, 0

    def fill(self, frame: Frame) -> None:
        frame.acknowledged, size = self._received, 0
        for parcel in islice(self.unacknowledged, self._sent, None):
            if size > FRAME_BYTES:
                break
            frame.parcels.append(parcel)
            size += _size(parcel)
        self._sent += len(frame.parcels)

    def open(self, frame: Frame) -> Iterator[Parcel]:
        """Those of its parcels that have not come before."""
        while self.unacknowledged and self.unacknowledged[0].number <= frame.acknowledged:
            self._bytes -= _size(self.unacknowledged.popleft())
            self._sent = max(0, self._sent - 1)
        for parcel in frame.parcels:
            if parcel.number > self._received:
                self._received = parcel.number
                yield parcel


def _size(parcel: Parcel) -> int:
    if parcel.letter:
        return ENVELOPE_BYTES + len(parcel.letter.body)
    return ENVELOPE_BYTES + (len(parcel.thing.value) if parcel.thing else 0)
