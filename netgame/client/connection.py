"""A client's connection to its server: its state, and who is told of each packet and event."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar
from weakref import proxy

from twisted.python.failure import Failure

from netgame.client.state import TRANSITIONS, ClientState
from netgame.game.events import Disconnected, Entered
from netgame.game.player import Player
from netgame.game.schema import Schema
from netgame.protocol import v1
from netgame.protocol.packet import Packet
from netgame.transport.channel import PacketProtocol
from netgame.util.hooks import callHook
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer
from netgame.wire.codec import codecFor
from netgame.wire.record import Record

P = TypeVar("P", bound=Packet)


class ClientHooks(Protocol):
    """The hooks of a GameClientProtocol."""

    watchesOthers: bool

    def connectionMade(self) -> None: ...
    def connectionLost(self, reason: str) -> None: ...
    def eventReceived(self, event: object) -> object: ...
    def command(self) -> Record: ...
    def tick(self) -> None: ...
    def updated(self) -> None: ...


class PacketReplica(Protocol):
    """What a connection asks of the Replica for its version."""

    def toWire(self, packet: bytes, reliable: bool) -> bytes: ...
    def unhandled(self, packet: bytes, reliable: bool) -> None: ...
    def finish(self) -> None: ...
    def clear(self) -> list[object]: ...
    def release(self) -> None: ...


@dataclass(eq=False, repr=False)
class OutgoingConnection(PacketProtocol):
    """What the parts of a session share. The factory owns it. Once closed it forgets the parts."""

    reactor: Reactor
    schema: Schema
    me: Player
    _hooks: ClientHooks
    _listeners: Sequence[Callable[[object], object]]
    _held: deque[bytes]
    #: Takes the reason, the server's refusal and whether the client gave up. Gives the event to emit, if any.
    _ended: Callable[[str, int | None, bool], Disconnected | None]
    _reportError: Callable[[Failure], None]

    def __post_init__(self) -> None:
        self.state = ClientState.DIALLING
        self.packetsReceived = 0
        self.refusal: int | None = None
        self.hasClock = False
        self._reasonToGiveUp: str | None = None
        #: Set while the connection is open.
        self.replica: PacketReplica | None = None
        #: None until the server has named a level.
        self.hasLevel: bool | None = None
        #: Weak, since the protocol keeps the parts after the end, and all must be freed without a collection.
        self.hooks: ClientHooks = proxy(self._hooks)
        self._handlers: dict[tuple[bool, int], Callable[[bytes], None]] = {}
        self._actions: dict[ClientState, list[Callable[[], object]]] = defaultdict(list)

    def handle(self, kind: type[P], handler: Callable[[P], None]) -> None:
        decode = codecFor(kind).decode
        self._handlers[kind.RELIABLE, kind.TYPE] = lambda packet: handler(decode(packet, 1))

    def when(self, state: ClientState, action: Callable[[], object]) -> None:
        """Call `action` the first time that the connection reaches `state`."""
        self._actions[state].append(action)

    def newTimer(self) -> Timer:
        """One that is cancelled when the connection closes."""
        timer = Timer(self.reactor)
        self.when(ClientState.CLOSED, timer.cancel)
        return timer

    def advance(self, state: ClientState) -> bool:
        """Go to `state` if the table allows it, and say whether it did."""
        if state not in TRANSITIONS[self.state]:
            return False
        self.state = state
        for action in self._actions.pop(state, ()):
            action()
        return True

    def enterIfReady(self) -> None:
        if self.state is ClientState.SYNCING and self.hasLevel and self.hasClock:
            self.send(v1.EnteredGameNotification())
            self.advance(ClientState.PLAYING)
            while self._held and self.state.inGame:
                self.sendInGame(self._held.popleft())
            self.emit(Entered())

    def send(self, packet: Packet) -> None:
        (self.channel.sendReliable if packet.RELIABLE else self.channel.sendLossy)(packet.pack())

    def sendInGame(self, packet: bytes, reliable: bool = True) -> None:
        """A reliable packet waits until the client is in the game, on this connection or a later one."""
        if self.state.inGame and self.replica:
            send = self.channel.sendReliable if reliable else self.channel.sendLossy
            send(self.replica.toWire(packet, reliable))
        elif reliable:
            self._held.append(packet)

    def emit(self, event: object) -> None:
        # A handler may end the connection halfway through a packet, and Disconnected must be the last event.
        if self.state.status:
            self._deliver(event)

    def close(self, reason: str) -> None:
        self.channel.close(reason)

    def giveUp(self, reason: str) -> None:
        isOpen, self._reasonToGiveUp = bool(self.state.status), reason
        self.advance(ClientState.GIVING_UP)
        if isOpen:
            self.close(reason)
        else:
            self.connectionLost(reason, wasOpen=False)

    def dialFailed(self, failure: Failure, server: object) -> None:
        self.connectionLost(f"cannot reach {server}: {failure.getErrorMessage()}", wasOpen=False)

    def connectionMade(self) -> None:
        if self.advance(ClientState.REQUESTING):
            self._hooks.connectionMade()
        else:
            self.close("the client gave up while it was dialling")

    def connectionLost(self, reason: str, wasOpen: bool = True) -> None:
        replica, self.replica = self.replica, None
        if replica:
            replica.finish()
            replica.release()
        gaveUp = self.state is ClientState.GIVING_UP
        if not self.advance(ClientState.CLOSED):
            return
        self._handlers.clear()
        self._actions.clear()
        try:
            if event := self._ended(reason, self.refusal, gaveUp):
                # The next connection has a new world, so what a game has made from this one's events must go.
                for each in [*(replica.clear() if replica and event.retrying else ()), event]:
                    self._deliver(each)
                # One of those handlers may have raised, or given up.
                late = self._reasonToGiveUp if event.retrying else None
                if late is not None and (event := self._ended(late, None, True)):
                    self._deliver(event)
            if wasOpen:
                self._hooks.connectionLost(reason)
        finally:
            del self._hooks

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
        elif self.state.status and self.replica:
            self.replica.unhandled(packet, reliable)

    def _deliver(self, event: object) -> None:
        handler = self._hooks.eventReceived
        for listener in self._listeners:
            listener(event)
        callHook(handler, event, report=self.crashed)
