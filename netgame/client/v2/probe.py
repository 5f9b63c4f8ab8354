"""Telling a server that is frozen from a connection that is dead."""

import os

from twisted.python.failure import Failure

from netgame.client.timeouts import Timeouts
from netgame.protocol import v1
from netgame.transport.channel import PacketProtocol
from netgame.transport.dial import Dialer

#: How long the client waits for a server that is only frozen.
FROZEN_SECONDS = 60.0


class Probe(PacketProtocol):
    """A second connection to a silent server. V2Timeouts owns it.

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


class V2Timeouts(Timeouts):
    """Probes halfway through a silence, and stops counting while the probe shows a frozen server."""

    SILENCE_SECONDS = 10.0
    _probe: Probe | None = None
    _frozen = 0.0

    def stop(self) -> None:
        super().stop()
        self._endProbe()

    def _countSilence(self, waited: float) -> None:
        if not self._silence:
            self._endProbe()
        if self._probe and self._probe.isUnanswered and self._frozen < FROZEN_SECONDS - self.SILENCE_SECONDS:
            self._frozen += waited
        else:
            self._silence += waited
        if self._silence > self.SILENCE_SECONDS / 2 and not self._probe:
            self._probe = Probe(self._context.dialer)

    def _endProbe(self) -> None:
        if self._probe:
            self._probe.close()
        self._probe, self._frozen = None, 0.0
