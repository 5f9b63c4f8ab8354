"""The operator's end of the link: requests about a running cluster."""

from collections.abc import Callable
from typing import Any

import msgspec
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IStreamClientEndpoint
from twisted.internet.task import deferLater

from netgame.cluster import messages as m
from netgame.cluster.config import OPERATOR, Config
from netgame.cluster.link.base import LinkFactory, LinkProtocol
from netgame.cluster.reasons import Reason
from netgame.cluster.reports import PlayerReport, StatusReport
from netgame.util.location import Location
from netgame.util.payload import checkLocation
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer

LINK_SECONDS = 5.0
#: Longer than the slowest transfer, which a move waits for.
REPLY_SECONDS = 35.0
PROGRESS_SECONDS = 0.25
DRAIN_SECONDS = 60.0

Request = m.GetStatus | m.ShowPlayer | m.MovePlayer | m.KickPlayer | m.BanPlayer | m.DrainShard


class OperatorError(Exception):
    """A request failed. The text is one line for the operator."""


class OperatorProtocol(LinkProtocol):
    """Every call waits a few seconds for a link, and raises OperatorError. `player` is a UUID or a name."""

    async def status(self) -> StatusReport:
        return msgspec.convert(await self._request(m.GetStatus(m.newId())), StatusReport)

    async def show(self, player: str) -> PlayerReport:
        return msgspec.convert(await self._request(m.ShowPlayer(m.newId(), player)), PlayerReport)

    async def move(self, player: str, to: Location) -> None:
        """Move a player who is online, and wait for the outcome."""
        if reason := await self._request(m.MovePlayer(m.newId(), player, checkLocation(to))):
            raise OperatorError(f"{player} was not moved: {reason}: {Reason(reason).text}")

    async def kick(self, player: str, message: str = "") -> None:
        await self._request(m.KickPlayer(m.newId(), player, message))

    async def ban(self, player: str, message: str = "") -> None:
        """Kick a player, and refuse their logins from now on."""
        await self._request(m.BanPlayer(m.newId(), player, True, message))

    async def unban(self, player: str) -> None:
        await self._request(m.BanPlayer(m.newId(), player, False))

    async def drain(
        self,
        shard: str,
        progress: Callable[[int], object] = lambda left: None,
        timeout: float = DRAIN_SECONDS,
    ) -> int:
        """Empty a shard, telling `progress` how many are left. Returns that number, 0 unless time ran out.

        The shard stays closed to players, across restarts, until `undrain`.
        """
        deadline = self.reactor.seconds() + timeout
        await self._request(m.DrainShard(m.newId(), shard, True))
        while True:
            left = sum(server.players for server in (await self.status()).servers if server.name == shard)
            progress(left)
            if not left or self.reactor.seconds() >= deadline:
                return left
            await deferLater(self.reactor, PROGRESS_SECONDS)

    async def undrain(self, shard: str) -> None:
        await self._request(m.DrainShard(m.newId(), shard, False))

    def _setUp(self) -> None:
        self._requests: dict[str, tuple[Request, Deferred[Any], Timer]] = {}

    def _request(self, request: Request) -> Deferred[Any]:
        done: Deferred[Any] = Deferred()
        timer = Timer(self.reactor)
        self._requests[request.id] = request, done, timer
        if self.online:
            self._ask(request, timer)
        else:
            timer.start(LINK_SECONDS, self._unreachable, request.id)
        return done

    def _ask(self, request: Request, timer: Timer) -> None:
        timer.start(REPLY_SECONDS, self._answer, request.id, OperatorError("Zeus did not answer in time"))
        self._send(request)

    def _unreachable(self, id: str) -> None:
        problems = "; ".join(f"{address}: {why}" for address, why in self.factory.problems.items())
        self._answer(id, OperatorError(f"cannot reach Zeus ({problems or 'no answer'}); is it running?"))

    def _answer(self, id: str | None, result: object) -> None:
        if id in self._requests:
            _, done, timer = self._requests.pop(id)
            timer.cancel()
            if isinstance(result, OperatorError):
                done.errback(result)
            else:
                done.callback(result)

    def _recover(self) -> None:
        for request, _, timer in self._requests.values():
            self._ask(request, timer)

    def _detached(self) -> None:
        for id in list(self._requests):
            self._answer(id, OperatorError("the link to Zeus was lost; the request may have taken effect"))

    async def _finish(self) -> None:
        self._detached()

    def _onReply(self, reply: m.Reply) -> None:
        self._answer(reply.id, reply.result)

    def _onError(self, error: m.Error) -> None:
        self._answer(error.id, OperatorError(error.message))


class OperatorFactory(LinkFactory[OperatorProtocol]):
    protocol = OperatorProtocol

    def __init__(
        self,
        reactor: Reactor,
        config: Config,
        name: str = OPERATOR,
        secret: str | None = None,
        *,
        endpoint: IStreamClientEndpoint | None = None,
    ) -> None:
        super().__init__(reactor, config, name, secret, endpoint=endpoint)
