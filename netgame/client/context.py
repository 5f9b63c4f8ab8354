"""What a session needs of the factory that owns it, and of the game's protocol."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from twisted.python.failure import Failure

from netgame.client.levels import LevelCache
from netgame.game.events import Disconnected
from netgame.game.schema import Schema
from netgame.protocol.identity import Secrets
from netgame.transport.dial import Dialer
from netgame.util.reactor import Reactor
from netgame.wire.record import Record


class ClientContext(NamedTuple):
    """What lasts from one connection to the next. The factory lends it to each session."""

    reactor: Reactor
    schema: Schema
    name: str
    key: Ed25519PrivateKey
    secrets: Secrets
    dialer: Dialer
    levels: LevelCache
    listeners: Sequence[Callable[[object], object]]
    skipInput: Callable[[], object]
    #: Keeps a packet until the client is in the game, when `entered` gives them all back.
    hold: Callable[[bytes], None]
    entered: Callable[[], list[bytes]]
    #: Takes the reason, the server's refusal and whether the client gave up. Gives the event to emit, if any.
    ended: Callable[[str, int | None, bool], Disconnected | None]
    crashed: Callable[[Failure], None]


class ClientHooks(Protocol):
    """The hooks of a GameClientProtocol."""

    watchesOthers: bool

    def connectionMade(self) -> None: ...
    def connectionLost(self, reason: str) -> None: ...
    def eventReceived(self, event: object) -> object: ...
    def command(self) -> Record: ...
    def tick(self) -> None: ...
    def updated(self) -> None: ...
