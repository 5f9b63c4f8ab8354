"""Telling a server that is frozen from a connection that is dead."""

import os

from twisted.python.failure import Failure

from netgame.protocol import v1
from netgame.transport.channel import PacketProtocol
from netgame.transport.dial import Dialer


class Probe(PacketProtocol):
    """A second connection to a silent server. The Joining that made it closes it.

    A frozen program's system still accepts it, and nothing answers. That is how a Host looks while its window
    is dragged.
    """

    def __init__(self, dialer: Dialer) -> None:
        self.isUnanswered = False
        self._dialling = dialer.connect(self).addErrback(self._failed)

    def connectionMade(self) -> None:
        self.isUnanswered = True
        self.channel.sendReliable(v1.JoinServerRequest(2, v1.PASSPHRASE, os.urandom(8)).pack())

    def reliableReceived(self, packet: bytes) -> None:
        self.close()

    def connectionLost(self, reason: str) -> None:
        self.isUnanswered = False

    def close(self) -> None:
        if self.isUnanswered:
            self.channel.close("the probe is over")
        else:
            self._dialling.cancel()

    def _failed(self, failure: Failure) -> None:
        """The server cannot be reached, so it is not merely frozen."""
