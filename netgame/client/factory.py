"""One player's client: who they are, and a connection that is made again when it breaks."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from twisted.internet.defer import Deferred
from twisted.logger import Logger
from twisted.python.failure import Failure

from netgame.client.profile import Profile
from netgame.client.protocol import GameClientProtocol
from netgame.client.session import ClientSession
from netgame.game import events
from netgame.game.level import LevelFile
from netgame.game.rules import Game
from netgame.game.schema import schemaOf
from netgame.netcode.latch import InputLatch
from netgame.protocol.identity import Secrets, uuidOfKey
from netgame.protocol.v1 import MAX_NAME_BYTES, Refusal
from netgame.transport.dial import Dialer
from netgame.transport.listen import PacketFactory
from netgame.util.address import Address
from netgame.util.errors import SetupError
from netgame.util.reactor import Reactor, useSteadyClock
from netgame.util.text import printable
from netgame.util.timer import Timer
from netgame.util.traffic import Traffic

log = Logger()

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS, RETRY_FOR_SECONDS = 0.25, 4.0, 90.0
MAX_KEPT_LEVELS = 16
MAX_HELD_PACKETS = 256
#: What the Go server gives for every refusal.
GO_REFUSAL = 123


class GameClientFactory:
    """`profile` names the player's key on disk; `key` gives one instead, as a bot would.

    Against an original server it falls back to version 1, whose levels it looks for in `levelFolder`.
    With `patient` it also retries a first connection that fails.
    """

    #: Set it to a subclass, in place of the game's own.
    protocol: type[GameClientProtocol] | None = None

    def __init__(
        self,
        reactor: Reactor,
        game: type[Game],
        name: str = "Player",
        *,
        profile: str | None = None,
        key: Ed25519PrivateKey | None = None,
        username: str = "",
        password: str = "",
        version: int = 2,
        levelFolder: Path = Path(),
        patient: bool = False,
    ) -> None:
        useSteadyClock(reactor)
        self.reactor = reactor
        self.game = game
        self.schema = schemaOf(game)
        self.name = printable(name, MAX_NAME_BYTES) or "Player"
        self._profile = None if key else Profile(profile)
        self.key: Ed25519PrivateKey = self._profile.key if self._profile else key  # type: ignore[assignment]
        self.uuid = uuidOfKey(self.key.public_key().public_bytes_raw())
        self.secrets = Secrets(username, password)
        self.version = version
        self.input = InputLatch(self.schema.command.zero())
        self.traffic = Traffic()
        #: Each is called with every event and message, across connections.
        self.listeners: list[Callable[[Any], None]] = []
        self._levelFolder = levelFolder
        self._levels = {b"": LevelFile()}
        self._held: deque[bytes] = deque(maxlen=MAX_HELD_PACKETS)
        self._patient = patient
        self._retried = 0.0
        self._stopped = False
        self._attempt: Deferred[Any] | None = None
        self._retry = Timer(reactor)

    def connect(self, server: str | Address | PacketFactory) -> None:
        """Start connecting, to an address as `Dialer.to` reads it or to a server in this process."""
        self.dialer, self._server = Dialer.to(self.reactor, server), server
        self._dial()

    def stop(self) -> None:
        self._stopped = True
        self._retry.cancel()
        if self._attempt is not None:
            self._attempt.cancel()
            self.connection.giveUp("closed by this client")
        if self._profile is not None:
            self._profile.release()

    def setInput(self, command: Any) -> None:
        self.input.set(self.schema.command.quantize(command))

    def levelNamed(self, name: str) -> LevelFile:
        """A bundled level, or a file in `levelFolder`, found by comparing names, not by building a path."""
        if name in self.game.levels:
            return LevelFile.load(self.game, name)
        suffixes = {path.suffix for path in self.game.levels.values()}
        for path in self._levelFolder.glob("*"):
            if path.stem == name and path.suffix in suffixes:
                return LevelFile.load(self.game, path)
        raise SetupError(
            f"the server plays the level {name!r}, which is not in {self._levelFolder.resolve()}"
        )

    def levelWith(self, name: str, digest: bytes) -> LevelFile | None:
        if digest not in self._levels:
            with suppress(SetupError):
                self.keepLevel(LevelFile.load(self.game, name if name in self.game.levels else None))
        return self._levels.get(digest)

    def keepLevel(self, level: LevelFile) -> None:
        """Levels from servers are kept in memory and never written."""
        self._levels[level.digest] = level
        if len(self._levels) > MAX_KEPT_LEVELS:
            del self._levels[next(digest for digest in self._levels if digest)]

    def hold(self, packet: bytes) -> None:
        """Keep what is sent before the client is in the game. Past MAX_HELD_PACKETS the oldest goes."""
        self._held.append(packet)

    def entered(self) -> list[bytes]:
        held = list(self._held)
        self._held.clear()
        self._patient, self._retried = True, 0.0
        return held

    def crashed(self, failure: Failure) -> None:
        log.failure("Error in the game's client", failure)

    def ended(self, session: ClientSession, reason: str, refusal: int | None = None) -> None:
        if self._stopped:
            return
        unknownVersion = refusal in (Refusal.VERSION, GO_REFUSAL) and self.version == 2
        if unknownVersion and self.game.originalClients and not self.secrets.password:
            self.version = 1
            self._retry.start(0, self._dial)
            return
        mayRetry = not session.final and (
            self._patient if refusal is None else refusal == Refusal.UNAVAILABLE
        )
        retrying = mayRetry and self._retried < RETRY_FOR_SECONDS
        if retrying:
            wait = min(max(FIRST_RETRY_SECONDS, self._retried), LONGEST_RETRY_SECONDS)
            self._retried += wait
            self._retry.start(wait, self._dial)
        session.emit(events.Disconnected(reason, retrying))

    def _dial(self) -> None:
        self.connection = (self.protocol or self.game.clientProtocol or GameClientProtocol)(self)
        self._attempt = self.dialer.connect(self.connection._session, self.traffic)
        self._attempt.addErrback(self._failed, self.connection._session)

    def _failed(self, failure: Failure, session: ClientSession) -> None:
        self.ended(session, f"cannot reach {self._server}: {failure.getErrorMessage()}")
