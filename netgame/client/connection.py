"""A client's connection to its server: its state, and which part handles each packet."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from twisted.python.failure import Failure

from netgame.client.state import TRANSITIONS, ClientState, Trigger
from netgame.protocol.packet import Packet
from netgame.transport.channel import PacketProtocol
from netgame.wire.codec import codecFor

P = TypeVar("P", bound=Packet)


class ConnectionOwner(Protocol):
    """What a connection tells its session."""

    def stateChanged(self, trigger: Trigger) -> None: ...
    def messageReceived(self, packet: bytes, reliable: bool) -> None: ...
    def ended(self, reason: str, wasOpen: bool) -> None: ...


class OutgoingConnection(PacketProtocol):
    """The session owns it, and its parts share it.

    At the end it forgets the session and the handlers, since the channel that refers to it may outlive them.
    """

    def __init__(self, owner: ConnectionOwner, reportError: Callable[[Failure], None]) -> None:
        self.state = ClientState.DIALLING
        self.packetsReceived = 0
        self._owner: ConnectionOwner | None = owner
        self._reportError = reportError
        self._handlers: dict[tuple[bool, int], Callable[[bytes], None]] = {}

    def handle(self, kind: type[P], handler: Callable[[P], None]) -> None:
        decode = codecFor(kind).decode
        self._handlers[kind.RELIABLE, kind.TYPE] = lambda packet: handler(decode(packet, 1))

    def allows(self, trigger: Trigger) -> bool:
        return (self.state, trigger) in TRANSITIONS

    def advance(self, trigger: Trigger) -> bool:
        """Follow the table of transitions. Returns whether it had one."""
        if self._owner is None or not self.allows(trigger):
            return False
        self.state = TRANSITIONS[self.state, trigger]
        self._owner.stateChanged(trigger)
        return True

    def send(self, packet: Packet) -> None:
        self.sendPacked(packet.pack(), packet.RELIABLE)

    def sendPacked(self, packet: bytes, reliable: bool) -> None:
        (self.channel.sendReliable if reliable else self.channel.sendLossy)(packet)

    def close(self, reason: str) -> None:
        self.channel.close(reason)

    def giveUp(self, reason: str) -> None:
        isOpen = bool(self.state.status)
        self.advance(Trigger.GIVEN_UP)
        if isOpen:
            self.close(reason)
        else:
            self._end(reason, wasOpen=False)

    def dialFailed(self, failure: Failure, server: object) -> None:
        self._end(f"cannot reach {server}: {failure.getErrorMessage()}", wasOpen=False)

    def connectionMade(self) -> None:
        if not self.advance(Trigger.OPENED):
            self.close("the client gave up while it was dialling")

    def connectionLost(self, reason: str) -> None:
        self._end(reason, wasOpen=True)

    def reliableReceived(self, packet: bytes) -> None:
        self._dispatch(packet, True)

    def lossyReceived(self, packet: bytes) -> None:
        self._dispatch(packet, False)

    def crashed(self, failure: Failure | None = None) -> None:
        failure = failure or Failure()
        self._reportError(failure)
        self.giveUp(f"error in the game: {failure.getErrorMessage()}")

    def _dispatch(self, packet: bytes, reliable: bool) -> None:
        self.packetsReceived += 1
        if handler := self._handlers.get((reliable, packet[0])):
            handler(packet)
        elif self._owner is not None:
            self._owner.messageReceived(packet, reliable)

    def _end(self, reason: str, wasOpen: bool) -> None:
        self.advance(Trigger.LOST)
        self._handlers.clear()
        owner, self._owner = self._owner, None
        if owner is not None:
            owner.ended(reason, wasOpen)
