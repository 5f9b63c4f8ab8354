"""One player's client: who they are, and a connection that is made again when it breaks."""

import random
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Generic, TypedDict, cast

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from twisted.application.internet import backoffPolicy
from twisted.logger import Logger
from twisted.python.failure import Failure

from netgame.client.connection import ClientHooks, OutgoingConnection
from netgame.client.knownservers import KnownServers
from netgame.client.levels import LevelCache
from netgame.client.lobby import LobbyView
from netgame.client.profile import Profile, profilesFolder
from netgame.client.protocol import GameClientProtocol
from netgame.client.session import ClientContext, ClientSession
from netgame.client.state import ClientState
from netgame.client.v1 import GO_REFUSAL, Inquiry, V1Session, shouldFallBack
from netgame.client.v3.session import V3Session
from netgame.game import events
from netgame.game.events import DisconnectCode
from netgame.game.player import Player
from netgame.game.rules import Game
from netgame.game.schema import schemaOf
from netgame.game.types import CommandT, LevelT, StateT
from netgame.game.world import World
from netgame.netcode.latch import InputLatch
from netgame.protocol.identity import Secrets, uuidOfKey
from netgame.protocol.v1 import MAX_NAME_BYTES, Refusal
from netgame.transport.channel import Channel
from netgame.transport.dial import Dialer
from netgame.transport.listen import PacketFactory
from netgame.util.address import Address
from netgame.util.errors import SetupError
from netgame.util.reactor import Reactor, useSteadyClock
from netgame.util.text import checkText, printable
from netgame.util.timer import Timer
from netgame.util.traffic import Traffic
from netgame.wire.record import Record

log = Logger()

VERSIONS = {1: V1Session, 3: V3Session}
#: Each wait is up to a second longer, at random, so that a restarted proxy's clients do not return together.
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS, RETRY_FOR_SECONDS = 0.25, 3.0, 90.0
#: Beyond this many packets that wait for the client to be in the game, the oldest is dropped.
MAX_HELD_PACKETS = 256
#: How long a client that may fall back waits for TLS to be answered. The C++ server would take 5 s to close.
HELLO_SECONDS = 2.0

_CODES: dict[int, DisconnectCode] = {
    Refusal.VERSION: DisconnectCode.INCOMPATIBLE,
    Refusal.ENCRYPT: DisconnectCode.INCOMPATIBLE,
    GO_REFUSAL: DisconnectCode.INCOMPATIBLE,
    Refusal.FULL: DisconnectCode.FULL,
    Refusal.UPDATE: DisconnectCode.OUTDATED,
    Refusal.PASSWORD: DisconnectCode.PASSWORD,
    Refusal.UNAVAILABLE: DisconnectCode.UNAVAILABLE,
}


class ClientOptions(TypedDict, total=False):
    """The keywords of GameClientFactory, for whatever passes them on."""

    profile: str | None
    key: Ed25519PrivateKey | None
    username: str
    password: str
    version: int
    levelFolder: Path
    patient: bool
    knownServers: KnownServers | None


class GameClientFactory(Generic[CommandT, StateT, LevelT]):
    """One player, and their current connection. A Client, a service or the game's own program owns it.

    `profile` names the player's key on disk; `key` gives one instead, as a bot would.
    Against an original server it falls back to version 1, whose levels it looks for in `levelFolder`.
    With `patient` it also retries a first connection that fails. `knownServers` replaces the user's own.
    """

    #: Set it to a subclass, in place of the game's own.
    protocol: type[GameClientProtocol] | None = None
    connection: GameClientProtocol[CommandT, StateT, LevelT]

    def __init__(
        self,
        reactor: Reactor,
        game: type[Game[CommandT, StateT, LevelT]],
        name: str = "Player",
        *,
        profile: str | None = None,
        key: Ed25519PrivateKey | None = None,
        username: str = "",
        password: str = "",
        version: int = 3,
        levelFolder: Path = Path(),
        patient: bool = False,
        knownServers: KnownServers | None = None,
    ) -> None:
        if version not in VERSIONS:
            raise SetupError(f"version: there is no version {version!r} (there are: 1, 3)")
        checkText(name, "a client", "name")
        useSteadyClock(reactor)
        self.reactor = reactor
        self.game = game
        self.schema = schemaOf(game)
        self.name = printable(name, MAX_NAME_BYTES) or "Player"
        self._profile: Profile | None = None
        if key is None:
            self._profile = Profile(profile)
            key = self._profile.key
        self.key = key
        publicKey = key.public_key().public_bytes_raw()
        self.uuid = uuidOfKey(publicKey)
        self.secrets = Secrets(username, password)
        self.version = version
        self.input: InputLatch[CommandT] = InputLatch(self.schema.command.zero())
        self.traffic = Traffic()
        #: Each is called with every event and message, across connections.
        self.listeners: list[Callable[[object], object]] = []
        self._levels = LevelCache(game, levelFolder)
        self._held: deque[bytes] = deque(maxlen=MAX_HELD_PACKETS)
        self.lobby = LobbyView(self.schema, self._held)
        self._patient = patient
        self._knownServers = knownServers or KnownServers(profilesFolder() / "servers")
        # Seeded by the key, so that players differ from each other and a simulation repeats itself.
        jitter = random.Random(publicKey).random
        self._backoff = backoffPolicy(FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS, 2, jitter)
        self._waits: list[float] = []
        self._retry = Timer(reactor)
        self._cancelDial: Callable[[], None] | None = None
        self._stopped = self._isInquiry = False

    def connect(self, server: str | Address | PacketFactory) -> None:
        """Start connecting, to an address as `Dialer.to` reads it or to a server in this process."""
        self._dialer, self._server = Dialer.to(self.reactor, server), server
        if self._dialer.fingerprint and self.version == 1:
            raise SetupError(f"cannot dial {server} with version 1, which checks no fingerprint")
        #: Whether version 3 goes under our TLS, and whether the server has shown that it is no original.
        self._usesTls = not self._dialer.publicName or self._dialer.fingerprint is not None
        self._isOurs = self._dialer.isLocal or self._dialer.fingerprint is not None
        self._dial()

    def stop(self) -> None:
        self._stopped = True
        self._retry.cancel()
        if self._cancelDial is not None:
            self._cancelDial()
            self.connection.giveUp("closed by this client")
        if self._profile is not None:
            self._profile.release()

    def setInput(self, command: CommandT) -> None:
        self.input.set(self.schema.command.quantize(command))

    def crashed(self, failure: Failure) -> None:
        """Called with an error in the game's code, before the client gives up."""
        log.failure("Error in the game's client", failure)

    def buildClientSession(self, hooks: ClientHooks) -> ClientSession:
        """For GameClientProtocol's constructor, after which a subclass may use `world` and `me`."""
        me: Player = Player(World(self.game, "world", None), 0, self.name)
        self._receiver = OutgoingConnection(
            self.reactor, self.schema, me, hooks, self.listeners, self._held, self._ended, self.crashed
        )
        self._receiver.when(ClientState.PLAYING, self._entered)
        latch = cast(InputLatch[Record], self.input)
        context = ClientContext(
            self.key, self.secrets, self._dialer, self._knownServers, self._levels, latch, self.lobby
        )
        return (Inquiry if self._isInquiry else VERSIONS[self.version])(context, self._receiver)

    def _dial(self, isInquiry: bool = False) -> None:
        self._isInquiry = isInquiry
        secure = self.version != 1 and self._usesTls and not isInquiry
        self.connection = (self.protocol or self.game.clientProtocol or GameClientProtocol)(self)
        if secure and not self._isOurs and self.game.originalClients and not self.secrets.password:
            wait = partial(self._receiver.newTimer().start, HELLO_SECONDS, self._closeIfUnanswered)
            self._receiver.when(ClientState.REQUESTING, wait)
        dialling = self._dialer.connect(self._receiver, self.traffic, secure=secure)
        self._cancelDial = dialling.cancel
        dialling.addErrback(self._receiver.dialFailed, self._server)

    def _closeIfUnanswered(self) -> None:
        if not self._receiver.channel.hasHeard:
            self._receiver.close("the server does not answer")

    def _entered(self) -> None:
        self._patient, self._waits = True, []
        self._isOurs |= self.version != 1

    def _ended(self, reason: str, refusal: int | None, gaveUp: bool) -> events.Disconnected | None:
        if self._stopped:
            return None
        channel: Channel | None = getattr(self._receiver, "channel", None)
        if gaveUp:
            code = DisconnectCode.GAVE_UP
            self._retry.cancel()
        elif channel is None:
            code = DisconnectCode.UNREACHABLE
        elif channel.isUntrusted:
            code = DisconnectCode.UNTRUSTED
        elif self._triesAnotherWay(channel, refusal):
            return None
        else:
            code = DisconnectCode.LOST if refusal is None else _CODES.get(refusal, DisconnectCode.DISMISSED)
        isBroken = code in (DisconnectCode.LOST, DisconnectCode.UNREACHABLE)
        mayRetry = self._patient if isBroken else code is DisconnectCode.UNAVAILABLE
        retrying = mayRetry and sum(self._waits) < RETRY_FOR_SECONDS
        if retrying:
            self._waits.append(self._backoff(len(self._waits)))
            self._retry.start(self._waits[-1], self._dial)
        else:
            self.lobby.stopSearching()
        return events.Disconnected(reason, retrying, code)

    def _triesAnotherWay(self, channel: Channel, refusal: int | None) -> bool:
        """Dial again at once, if the connection has shown that the server wants something else."""
        isInquiry = False
        self._isOurs |= channel.binding is not None
        if refusal == Refusal.ENCRYPT and channel.tls is None and self.version != 1:
            self._usesTls = self._isOurs = True
        elif self._isOurs:
            return False
        elif shouldFallBack(self.version, refusal, self.game, self.secrets):
            self.version = 1
        elif channel.tls and not channel.hasHeard:
            isInquiry = True
        else:
            return False
        self._retry.start(0, self._dial, isInquiry)
        return True
