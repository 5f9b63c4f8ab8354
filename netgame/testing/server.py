"""A server, and players who join it, on a fake clock and network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TypeVar, Unpack, cast

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from twisted.internet.defer import Deferred, ensureDeferred
from twisted.python.failure import Failure

from netgame.client.factory import ClientOptions, GameClientFactory
from netgame.client.knownservers import KnownServers
from netgame.client.protocol import GameClientProtocol
from netgame.game import events
from netgame.game.player import Player
from netgame.game.protocol import GameServerProtocol
from netgame.game.rules import Game, Saved
from netgame.game.types import Unchecked
from netgame.game.world import World
from netgame.lobby.directory import DEFAULT_MAX_ROOMS
from netgame.protocol.v1 import Status
from netgame.server.factory import GameServerFactory
from netgame.server.memorystore import MemoryStore
from netgame.shard.factory import ShardServerFactory
from netgame.simulation.saves import readPlayer, readWorld
from netgame.simulation.thingsaves import readThing
from netgame.testing.network import Conditions, Network, Process
from netgame.transport.listen import Listener
from netgame.transport.serverkey import keyOfSeed
from netgame.util.address import Address
from netgame.util.payload import EMPTY, SaveData

E = TypeVar("E")

RETURN_SECONDS = 15.0


class JoinOptions(ClientOptions, total=False):
    """A simulated client's. `jitter` and `loss` are for each direction."""

    roundTrip: float
    jitter: float
    loss: float
    udp: bool
    ip: str
    address: Address | str | None
    game: type[Game] | None
    protocol: type[GameClientProtocol] | None


def playersOn(server: GameServerFactory | ShardServerFactory) -> list[Player]:
    return [each.player for world in server.rooms.simulations() for each in world.roster.values()]


class SimulatedPlayer:
    """A real client in a simulated process, owned by a test. It also has all that its protocol has."""

    def __init__(self, simulation: "SimulatedService", process: Process, factory: GameClientFactory) -> None:
        self.process, process.isClient = process, True
        self.factory = factory
        #: Every event and message so far.
        self.events: list[object] = []
        #: Their `player.uuid`. That of an account is known once they have entered.
        self.uuid = factory.uuid
        self._simulation = simulation
        factory.listeners.append(self._heard)

    def __getattr__(self, name: str) -> Unchecked:
        return getattr(self.factory.connection, name)

    @property
    def inGame(self) -> bool:
        return self.factory.connection.status is Status.IN_GAME

    @property
    def state(self) -> Unchecked:
        """The client's predicted state."""
        return self.factory.connection.me.state

    @property
    def onServer(self) -> Player:
        """The server's Player. A guest is found by name. Raises LookupError if no server has them."""
        for player in self._simulation.players():
            if (
                player.name == self.factory.name and not player.isBot
                if player.isGuest
                else player.uuid == self.uuid
            ):
                return player
        raise LookupError(f"{self.factory.name} is on no server")

    def received(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]

    def _heard(self, event: object) -> None:
        self.events.append(event)
        if isinstance(event, events.Entered) and self._simulation.game.accounts:
            id = self.factory.connection.me.id
            self.uuid = next((each.uuid for each in self._simulation.players() if each.id == id), self.uuid)

    def leave(self) -> None:
        self.factory.stop()


class SimulatedService(ABC):
    """What a simulated server and a simulated cluster share. A test owns it."""

    address: Address

    def __init__(self, network: Network, game: type[Game]) -> None:
        self.network = network
        self.game = game
        self.advance, self.runUntil = network.advance, network.runUntil
        self._keys: dict[str, Ed25519PrivateKey] = {}
        self._knownServers: dict[str, KnownServers] = {}
        self._newest: dict[str, SimulatedPlayer] = {}

    @abstractmethod
    def servers(self) -> Sequence[GameServerFactory | ShardServerFactory]:
        """The game servers that are running."""

    @abstractmethod
    def update(self, game: type[Game]) -> None:
        """Stop the servers and start them with another version of the game, which later clients run too.

        It runs the clock until the clients who were playing have come back, or have been refused.
        """

    def resultOf(
        self, request: Coroutine[Deferred[Unchecked], Unchecked, E] | Deferred[E], timeout: float = 300.0
    ) -> E:
        """Run the clock until a coroutine or a Deferred is done. Returns its result, or raises its error."""
        outcomes: list[E | Failure] = []

        def note(outcome: E | Failure) -> E | Failure:
            outcomes.append(outcome)
            return outcome  # For whoever asks next, as after a timeout.

        done = ensureDeferred(request).addBoth(note)
        self.runUntil(lambda: outcomes, timeout)
        if isinstance(outcomes[0], Failure):
            done.addErrback(lambda raisedHere: None)
            outcomes[0].raiseException()
        return outcomes[0]

    @property
    def rooms(self) -> dict[str, World]:
        """The world of every room that is open, by its code."""
        hosted = (item for server in self.servers() for item in server.rooms.byCode.items())
        return {code: room.simulation.world for code, room in hosted}

    def players(self) -> list[Player]:
        """Those whom the running servers hold, in any world or room."""
        return [player for server in self.servers() for player in playersOn(server)]

    def _seed(self, server: GameServerFactory | ShardServerFactory) -> None:
        seed = self.network.random.random()
        server.world.random.seed(seed)
        server.rooms.random.seed(seed)

    @contextmanager
    def _clientsReturning(self) -> Iterator[None]:
        playing = [(each, len(each.events)) for each in self._newest.values() if each.inGame]
        yield

        def isDecided(event: object) -> bool:
            return isinstance(event, events.Entered) or getattr(event, "retrying", True) is False

        deadline = self.network.now + RETURN_SECONDS
        for player, seen in playing:
            while self.network.now < deadline and not any(map(isDecided, player.events[seen:])):
                self.advance(0.1)
        self.advance(1)

    def stored(self, player: SimulatedPlayer | str) -> Saved | None:
        """The last stored save of a player, or of the player with that name; None if they have none."""
        if isinstance(player, str):
            if player not in self._newest:
                raise LookupError(f"no player is named {player!r}")
            player = self._newest[player]
        loc, data, _ = self._storedPlayer(player.uuid)
        return None if data == EMPTY else readPlayer(self.game.teams, msgspec.json.decode(data), loc)

    def storedThings(self) -> dict[int, Saved]:
        """The last stored save of every saved thing, by id."""
        return {id: readThing(msgspec.json.decode(data)) for id, data in sorted(self._storedThings().items())}

    @abstractmethod
    def _storedThings(self) -> dict[int, bytes]: ...

    @abstractmethod
    def _storedPlayer(self, uuid: str) -> SaveData: ...

    def connect(self, name: str | None = None, **options: Unpack[JoinOptions]) -> SimulatedPlayer:
        """Start a client. The same name is the same player."""
        name = name or next(it for n in count(len(self._keys) + 1) if (it := f"player{n}") not in self._keys)
        if name not in self._keys:
            self._keys[name] = Ed25519PrivateKey.from_private_bytes(self.network.random.randbytes(32))
        delay = options.pop("roundTrip", 0.0) / 2
        line = Conditions(delay, options.pop("jitter", 0.0), options.pop("loss", 0.0))
        line.udp, options["key"] = options.pop("udp", True), self._keys[name]
        options.setdefault("knownServers", self._knownServers.setdefault(name, KnownServers()))
        process = self.network.process(name, options.pop("ip", "127.0.0.1"), line)
        address, game = options.pop("address", None), options.pop("game", None) or self.game
        protocol = options.pop("protocol", None)
        factory = GameClientFactory(process, game, name, **cast(ClientOptions, options))
        factory.protocol = protocol
        player = self._newest[name] = SimulatedPlayer(self, process, factory)
        factory.connect(address or self.address)
        return player

    def join(
        self, name: str | None = None, *, team: int | None = 0, **options: Unpack[JoinOptions]
    ) -> SimulatedPlayer:
        """`connect`, then run until the player plays; or watches, with None for a team; or is in the menu."""
        player = self.connect(name, **options)

        def runUntil(condition: Callable[[], object]) -> None:
            def refusals() -> list[str]:
                return [each.reason for each in player.received(events.Disconnected) if not each.retrying]

            self.runUntil(lambda: refusals() or condition())
            if refusals():
                raise ConnectionError(refusals()[-1])

        runUntil(lambda: player.inGame)
        if player.inMenu or player.room:
            runUntil(lambda: self._hasEntered(player))
            return player
        if self.game.teams:
            runUntil(lambda: self._hasEntered(player))
            if team is None:
                return player
            if player.onServer.team is None:
                player.joinTeam(team)
        runUntil(lambda: player.state is not None and player.received(events.Spawned))
        return player

    def _hasEntered(self, player: SimulatedPlayer) -> bool:
        with suppress(LookupError):
            return player.onServer.connection.status is Status.IN_GAME
        return False


class SimulatedServer(SimulatedService):
    """A lone server. A test owns it."""

    def __init__(
        self,
        network: Network,
        game: type[Game],
        protocol: type[GameServerProtocol] | None = None,
        level: str | Path | None = None,
        maxPlayers: int | None = None,
        password: str | None = None,
        maxRooms: int = DEFAULT_MAX_ROOMS,
    ) -> None:
        super().__init__(network, game)
        self.address = Address("127.0.0.1", 0)
        self._protocol = protocol
        self._options = level, maxPlayers, password
        self._saves, self._maxRooms = MemoryStore(), maxRooms
        #: What it proves itself with. Replace it to play an impostor.
        self.key = keyOfSeed("00" * 32)
        self.process = network.process("server")
        self._gameTime: Callable[[], float] = lambda: 0.0
        self.start()

    def servers(self) -> Sequence[GameServerFactory | ShardServerFactory]:
        return [self.factory] if self.process.alive else []

    def start(self) -> None:
        """Start again after `kill` or `stop`, at the same address, with what was saved and its clock."""
        self.process = self.network.process("server", after=self.process)
        self.factory = GameServerFactory(
            self.process, self.game, *self._options, "world", self._saves, self._maxRooms, self._gameTime()
        )
        self._gameTime = self.factory.now
        self.factory.protocol = self._protocol
        self.factory.connections.handshakes.key = lambda: self.key
        self.world = self.factory.world
        self._seed(self.factory)
        self.listener = Listener(self.factory)
        self.address = self.listener.listen(self.address)
        try:
            self.factory.start()
        except Exception:
            self.kill()
            raise

    def kill(self) -> None:
        """As by SIGKILL."""
        self.process.kill()

    def stop(self) -> None:
        """As by SIGTERM."""
        if self.process.alive:
            self.factory.stop()
            self.kill()

    def restart(self) -> None:
        with self._clientsReturning():
            self.stop()
            self.start()

    def update(self, game: type[Game]) -> None:
        self.game = game
        self.restart()

    def storedWorld(self) -> Saved:
        return readWorld(msgspec.json.decode(self._saves.get(None).data))

    def _storedThings(self) -> dict[int, bytes]:
        return {id: save.data for id, save in self._saves.things.items()}

    def _storedPlayer(self, uuid: str) -> SaveData:
        return self._saves.get(uuid)
