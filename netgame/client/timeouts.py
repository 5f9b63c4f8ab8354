"""Closing a connection whose server is silent, or whose join takes too long."""

from netgame.client.connection import OutgoingConnection
from netgame.client.context import ClientContext
from netgame.util.timer import Timer

JOIN_SECONDS = 35.0
JOINING_CHECK_SECONDS, CHECK_SECONDS = 0.05, 1.0


class Timeouts:
    """Counts time by timer, so that a long frame is not taken for a silent server. The session owns it."""

    SILENCE_SECONDS: float

    def __init__(self, context: ClientContext, connection: OutgoingConnection) -> None:
        self._context = context
        self._connection = connection
        self._timer = Timer(context.reactor)
        self._age = self._silence = 0.0
        self._packetsSeen = 0

    def start(self) -> None:
        wait = CHECK_SECONDS if self._connection.state.inGame else JOINING_CHECK_SECONDS
        self._timer.start(wait, self._check, wait)

    def stop(self) -> None:
        self._timer.cancel()

    def _check(self, waited: float) -> None:
        if self._packetsSeen != self._connection.packetsReceived:
            self._packetsSeen, self._silence = self._connection.packetsReceived, 0.0
        self._countSilence(waited)
        self._age += waited
        if self._age > JOIN_SECONDS and not self._connection.state.inGame:
            self._connection.close("the join took too long")
        elif self._silence > self.SILENCE_SECONDS:
            self._connection.close("the server has gone silent")
        else:
            self.start()

    def _countSilence(self, waited: float) -> None:
        self._silence += waited
