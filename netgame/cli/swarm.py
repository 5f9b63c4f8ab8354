"""Many bots on one reactor, and what they measure."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Unpack

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from netgame.cli.histogram import Histogram
from netgame.client.factory import ClientOptions, GameClientFactory
from netgame.client.protocol import GameClientProtocol
from netgame.ex0 import Ex0, Ex0Bot
from netgame.game import events
from netgame.game.rules import Game
from netgame.game.schema import schemaOf
from netgame.lobby.refusals import MAX_WAIT_SECONDS, REQUESTS
from netgame.protocol.v1 import Status
from netgame.transport.dial import Dialer
from netgame.transport.listen import PacketFactory
from netgame.util.address import Address
from netgame.util.errors import SetupError
from netgame.util.gamejson import JsonObject
from netgame.util.reactor import Reactor
from netgame.util.text import printable
from netgame.util.timer import Timer

JOINS_PER_SECOND = 50.0
MAX_REASONS = 20
MAX_GAP_MS = 10_000
#: Updates that have queued up are read within this share of a tick of each other, and a player sees only one.
BURST_TICKS = 0.1
NAMES = ("Ajax", "Circe", "Hector", "Iris", "Leda", "Nestor", "Orion", "Pallas", "Rhea", "Talos", "Thetis")


class _Matcher:
    """Times one bot's searches for a room, and with a `kind` starts them too. Its Swarm owns it."""

    def __init__(self, bot: GameClientFactory, kind: str | None, entered: Callable[[float], None]) -> None:
        self._bot, self._kind, self._entered = bot, kind, entered
        self._seconds, self._timer = bot.reactor.seconds, Timer(bot.reactor)
        self._since: float | None = None
        self._mayAskAt = 0.0
        self.stop = self._timer.cancel
        bot.listeners.append(self._heard)

    def _heard(self, event: object) -> None:
        match event:
            case events.Searching() if self._since is None:
                self._since = self._seconds()
            case events.RoomEntered() if self._since is not None:
                self._entered(self._seconds() - self._since)
                self._since = None
            case events.RoomRefused() | events.Entered():
                self._since = None
                self._askSoon()
            case events.MenuEntered() | events.WorldEntered():
                self._askSoon()

    def _askSoon(self) -> None:
        if self._kind is not None:
            self._timer.start(max(0.0, self._mayAskAt - self._seconds()), self._ask, self._kind)

    def _ask(self, kind: str) -> None:
        client = self._bot.connection
        if client.status is Status.IN_GAME and not client.room and self._since is None:
            self._since, self._mayAskAt = self._seconds(), self._seconds() + REQUESTS[1]
            client.quickMatch(kind)


class Swarm:
    """`count` players with throwaway keys, whose maker stops them. `options` are GameClientFactory's.

    `light` bots neither decode the others nor shoot. With no `protocol`, eX0 gets Ex0Bot, and any other game
    gets bots that join a team and stand still. With `match`, each asks for a quick match in that kind of room
    whenever it is in none. Raises SetupError.
    """

    def __init__(
        self,
        reactor: Reactor,
        game: type[Game],
        server: str | Address | PacketFactory,
        count: int,
        *,
        protocol: type[GameClientProtocol] | None = None,
        light: bool = False,
        match: str | None = None,
        joinsPerSecond: float = JOINS_PER_SECOND,
        **options: Unpack[ClientOptions],
    ) -> None:
        Dialer.to(reactor, server)
        if match is not None:
            try:
                schemaOf(game).rooms.named(match)
            except ValueError as error:
                raise SetupError(f"--match: {error}") from None
        self.count = count
        self.joins = self.transfers = self.corrections = self.roomsEntered = 0
        #: Connections that were refused, broken or never made.
        self.failures: Counter[str] = Counter()
        self.rejections: Counter[str] = Counter()
        self.roomRefusals: Counter[str] = Counter()
        self.gaps, self.roomWaits = Histogram(MAX_GAP_MS), Histogram(1000 * MAX_WAIT_SECONDS)
        self.burstSeconds = BURST_TICKS / game.tickRate
        self.bots: list[GameClientFactory] = []
        #: The bots that have joined or failed at least once, and those that have stopped trying.
        self.tried: set[GameClientFactory] = set()
        self.gone: set[GameClientFactory] = set()
        self._reactor, self._game, self._server, self._options = reactor, game, server, options
        #: Each bot's latest connection to have entered a world: for it, entering another is a transfer.
        self._inWorld: dict[GameClientFactory, GameClientProtocol] = {}
        self._match = match
        self._matchers: dict[GameClientFactory, _Matcher] = {}
        self._interval = 1 / joinsPerSecond
        self._timer = Timer(reactor)
        chosen = protocol or (Ex0Bot if issubclass(game, Ex0) else None)
        self._picksTeams = chosen is None and bool(game.teams)
        base = chosen or game.clientProtocol or GameClientProtocol
        lightness = {"watchesOthers": False, "shoots": False} if light else {}
        bases = (_Measured,) if base is GameClientProtocol else (_Measured, base)
        self._protocol = type(base.__name__, bases, {"_swarm": self, **lightness})

    @property
    def playing(self) -> int:
        return sum(bot.connection.status is Status.IN_GAME for bot in self.bots)

    def start(self) -> None:
        """Add a bot now, and the others at the rate of joining."""
        if len(self.bots) >= self.count:
            return
        self._timer.start(self._interval, self.start)
        lap, index = divmod(len(self.bots), len(NAMES))
        name = f"{NAMES[index]} {lap + 1}" if lap else NAMES[index]
        self._options["key"] = Ed25519PrivateKey.generate()
        bot = GameClientFactory(self._reactor, self._game, name, **self._options)
        bot.protocol = self._protocol
        bot.listeners.append(partial(self._count, bot, len(self.bots)))
        self._matchers[bot] = _Matcher(bot, self._match, self._roomEntered)
        self.bots.append(bot)
        bot.connect(self._server)

    def stop(self) -> None:
        self._timer.cancel()
        for bot, matcher in self._matchers.items():
            bot.stop()
            matcher.stop()

    def report(self) -> JsonObject:
        """Plain facts, for JSON."""
        rooms = {
            "rooms_entered": self.roomsEntered,
            "room_wait_ms": self.roomWaits.summary(),
            "room_refusals": dict(self.roomRefusals),
            "still_waiting": sum(bot.lobby.isSearching for bot in self.bots),
        }
        return {
            "bots": self.count,
            "joins": self.joins,
            "failures": dict(self.failures),
            "transfers": self.transfers,
            "rejected_transfers": dict(self.rejections),
            "update_gap_ms": self.gaps.summary(),
            "corrections": self.corrections,
            **(rooms if self._game.rooms else {}),
        }

    def _roomEntered(self, waited: float) -> None:
        self.roomsEntered += 1
        self.roomWaits.add(waited)

    def _pickTeam(self, bot: GameClientFactory, turn: int) -> None:
        if self._picksTeams and not bot.lobby.inMenu:
            bot.connection.joinTeam(turn % len(self._game.teams))

    def _count(self, bot: GameClientFactory, turn: int, event: object) -> None:
        match event:
            case events.Entered():
                self.joins += 1
                self.tried.add(bot)
                self._pickTeam(bot, turn)
            case events.RoomEntered():
                self._pickTeam(bot, self.roomsEntered)
            case events.RoomRefused(_, reason):
                _note(self.roomRefusals, reason)
            case events.MenuEntered() | events.RoomLeft():
                self._inWorld.pop(bot, None)
            case events.WorldEntered() if not bot.lobby.room:
                self.transfers += self._inWorld.get(bot) is bot.connection
                self._inWorld[bot] = bot.connection
            case events.TransferRejected(reason):
                _note(self.rejections, reason)
            case events.Disconnected(reason, retrying):
                _note(self.failures, reason)
                self.tried.add(bot)
                if not retrying:
                    self.gone.add(bot)


class _Measured(GameClientProtocol):
    """Mixed into each bot's protocol, to count its updates for its Swarm."""

    _swarm: Swarm
    _updatedAt: float | None = None
    _counted = _countedTransfers = 0

    def eventReceived(self, event: object) -> object:
        if isinstance(event, events.MenuEntered):
            self._updatedAt = None
        return super().eventReceived(event)

    def updated(self) -> None:
        swarm, now = self._swarm, self.factory.reactor.seconds()
        if self._updatedAt is not None and now - self._updatedAt > swarm.burstSeconds:
            swarm.gaps.add(now - self._updatedAt)
        swarm.corrections += self.corrections - self._counted
        swarm.transfers += self.quietTransfers - self._countedTransfers
        self._countedTransfers = self.quietTransfers
        self._updatedAt, self._counted = None if self.inMenu else now, self.corrections
        super().updated()


def _note(reasons: Counter[str], reason: str) -> None:
    """A server chooses these words, so there is a limit to how many are kept."""
    reason = printable(reason, 200)
    reasons[reason if reason in reasons or len(reasons) < MAX_REASONS else "other reasons"] += 1
