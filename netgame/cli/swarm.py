"""Many bots on one reactor, and what they measure."""

from collections import Counter
from itertools import accumulate
from typing import Unpack

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from netgame.client.factory import ClientOptions, GameClientFactory
from netgame.client.protocol import GameClientProtocol
from netgame.ex0 import Ex0, Ex0Bot
from netgame.game import events
from netgame.game.rules import Game
from netgame.protocol.v1 import Status
from netgame.transport.dial import Dialer
from netgame.transport.listen import PacketFactory
from netgame.util.address import Address
from netgame.util.gamejson import JsonObject
from netgame.util.reactor import Reactor
from netgame.util.text import printable
from netgame.util.timer import Timer

JOINS_PER_SECOND = 50.0
MAX_REASONS = 20
MAX_GAP_MS = 10_000
NAMES = ("Ajax", "Circe", "Hector", "Iris", "Leda", "Nestor", "Orion", "Pallas", "Rhea", "Talos", "Thetis")


class Gaps:
    """A Swarm's times between updates, by the millisecond. Those over MAX_GAP_MS share a bucket."""

    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()
        self._longest = 0

    def add(self, seconds: float) -> None:
        ms = round(seconds * 1000)
        self._counts[min(ms, MAX_GAP_MS)] += 1
        self._longest = max(self._longest, ms)

    def percentile(self, percent: float) -> int | None:
        ordered, wanted = sorted(self._counts), self._counts.total() * percent / 100
        reached = accumulate(self._counts[ms] for ms in ordered)
        return next((ms for ms, count in zip(ordered, reached, strict=True) if count >= wanted), None)

    def summary(self) -> dict[str, int | None]:
        longest = self._longest if self._counts else None
        return {"p50": self.percentile(50), "p99": self.percentile(99), "max": longest}


class Swarm:
    """`count` players with throwaway keys, whose maker stops them. `options` are GameClientFactory's.

    `light` bots neither decode the others nor shoot. With no `protocol`, eX0 gets Ex0Bot, and any other game
    gets bots that join a team and stand still. Raises SetupError.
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
        joinsPerSecond: float = JOINS_PER_SECOND,
        **options: Unpack[ClientOptions],
    ) -> None:
        Dialer.to(reactor, server)
        self.count = count
        self.joins = self.transfers = self.corrections = 0
        #: Connections that were refused, broken or never made.
        self.failures: Counter[str] = Counter()
        self.rejections: Counter[str] = Counter()
        self.gaps = Gaps()
        self.bots: list[GameClientFactory] = []
        #: The bots that have joined or failed at least once, and those that have stopped trying.
        self.tried: set[GameClientFactory] = set()
        self.gone: set[GameClientFactory] = set()
        self._reactor, self._game, self._server, self._options = reactor, game, server, options
        #: Each bot's latest connection to have entered a world: for it, entering another is a transfer.
        self._inWorld: dict[GameClientFactory, GameClientProtocol] = {}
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
        bot.listeners.append(lambda event: self._count(bot, event))
        self.bots.append(bot)
        bot.connect(self._server)

    def stop(self) -> None:
        self._timer.cancel()
        for bot in self.bots:
            bot.stop()

    def report(self) -> JsonObject:
        """Plain facts, for JSON."""
        return {
            "bots": self.count,
            "joins": self.joins,
            "failures": dict(self.failures),
            "transfers": self.transfers,
            "rejected_transfers": dict(self.rejections),
            "update_gap_ms": self.gaps.summary(),
            "corrections": self.corrections,
        }

    def _count(self, bot: GameClientFactory, event: object) -> None:
        match event:
            case events.Entered():
                self.joins += 1
                self.tried.add(bot)
                if self._picksTeams:
                    bot.connection.joinTeam(self.joins % len(self._game.teams))
            case events.WorldEntered():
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
    _counted = 0

    def updated(self) -> None:
        swarm, now = self._swarm, self.factory.reactor.seconds()
        if self._updatedAt is not None:
            swarm.gaps.add(now - self._updatedAt)
        swarm.corrections += self.corrections - self._counted
        self._updatedAt, self._counted = now, self.corrections
        super().updated()


def _note(reasons: Counter[str], reason: str) -> None:
    """A server chooses these words, so there is a limit to how many are kept."""
    reason = printable(reason, 200)
    reasons[reason if reason in reasons or len(reasons) < MAX_REASONS else "other reasons"] += 1
