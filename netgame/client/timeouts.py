"""Closing a connection whose server is silent, or whose join takes too long."""

import os

from netgame.client.connection import OutgoingConnection
from netgame.client.state import ClientState
from netgame.protocol import v1
from netgame.transport.channel import PacketProtocol
from netgame.transport.dial import Dialer

JOIN_SECONDS = 35.0
JOINING_CHECK_SECONDS, CHECK_SECONDS = 0.05, 1.0
#: How long the client waits for a server that is only frozen.
FROZEN_SECONDS = 60.0


class Probe(PacketProtocol):
    """A second connection to a silent server. Timeouts owns it.

    A frozen program's system still accepts it, and nothing answers. That is how a Host looks while its window
    is dragged.
    """

    def __init__(self, dialer: Dialer) -> None:
        self.isUnanswered = False
        # A server that cannot be reached is not merely frozen.
        self._dialling = dialer.connect(self).addErrback(lambda failure: None)

    def connectionMade(self) -> None:
        self.isUnanswered = True
        self.channel.sendReliable(v1.JoinServerRequest(3, v1.PASSPHRASE, os.urandom(8)).pack())

    def reliableReceived(self, packet: bytes) -> None:
        self.close()

    def connectionLost(self, reason: str) -> None:
        self.isUnanswered = False

    def close(self) -> None:
        if self.isUnanswered:
            self.channel.close("the probe is over")
        else:
            self._dialling.cancel()


class Timeouts:
    """Counts time by timer, so that a long frame is not taken for a silent server. The session owns it.

    With a `dialer` it probes halfway through a silence, and stops counting while that shows a frozen server.
    """

    def __init__(self, connection: OutgoingConnection, silenceSeconds: float, dialer: Dialer | None) -> None:
        self._connection = connection
        self._limit = silenceSeconds
        self._dialer = dialer
        self._timer = connection.newTimer()
        self._probe: Probe | None = None
        self._age = self._silence = self._frozen = 0.0
        self._packetsSeen = 0
        connection.when(ClientState.REQUESTING, self._wait)
        connection.when(ClientState.CLOSED, self._endSilence)

    def _wait(self) -> None:
        wait = CHECK_SECONDS if self._connection.state.inGame else JOINING_CHECK_SECONDS
        self._timer.start(wait, self._check, wait)

    def _check(self, waited: float) -> None:
        if self._packetsSeen != self._connection.packetsReceived:
            self._packetsSeen = self._connection.packetsReceived
            self._endSilence()
        if self._connection.hasLevel is not False:  # A download has its own deadline.
            self._age += waited
        if self._probe and self._probe.isUnanswered and self._frozen < FROZEN_SECONDS - self._limit:
            self._frozen += waited
        else:
            self._silence += waited
        if self._dialer and self._silence > self._limit / 2 and not self._probe:
            self._probe = Probe(self._dialer)
        if self._age > JOIN_SECONDS and not self._connection.state.inGame:
            self._connection.close("the join took too long")
        elif self._silence > self._limit:
            self._connection.close("the server has gone silent")
        else:
            self._wait()

    def _endSilence(self) -> None:
        if self._probe:
            self._probe.close()
        self._probe, self._silence, self._frozen = None, 0.0, 0.0
