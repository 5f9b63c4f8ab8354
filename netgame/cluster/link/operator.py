"""The operator's end of the link: requests about a running cluster."""

from collections.abc import Callable, Mapping
from math import inf
from typing import Literal, TypeVar

import msgspec
from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IStreamClientEndpoint
from twisted.internet.task import deferLater
from twisted.python.failure import Failure

from netgame.cluster import messages as m
from netgame.cluster.config import OPERATOR, Config
from netgame.cluster.link.base import LinkFactory, LinkProtocol, LinkRole
from netgame.cluster.reasons import Reason
from netgame.cluster.reports import PlayerReport, RecordReport, StatusReport
from netgame.cluster.stream import MessageStream
from netgame.services.messages import Letter
from netgame.util.gamejson import Json, JsonObject
from netgame.util.location import Location
from netgame.util.payload import MAX_WORLD_BYTES, checkLocation, pack
from netgame.util.reactor import Reactor
from netgame.util.timer import Timer

T = TypeVar("T")

LINK_SECONDS = 5.0
#: Longer than the slowest transfer, which a move waits for.
REPLY_SECONDS = 35.0
PROGRESS_SECONDS = 0.25
DRAIN_SECONDS, ROOM_SECONDS = 60.0, 900.0


class OperatorError(Exception):
    """A request failed. The text is one line for the operator."""


class OperatorProtocol(LinkProtocol):
    """An operator's requests, in which `player` is a UUID or a name. Its factory owns it.

    Every call waits a few seconds for a link, and raises OperatorError.
    """

    _role: "OperatorRole"

    async def status(self) -> StatusReport:
        return _read(await self._role.request(m.GetStatus(m.newId())), StatusReport)

    async def show(self, player: str) -> PlayerReport:
        return _read(await self._role.request(m.ShowPlayer(m.newId(), player)), PlayerReport)

    async def record(self, key: str) -> RecordReport:
        """`key` is a player's UUID, `shared:NAME`, `world:SHARD` or `thing:ID`."""
        return _read(await self._role.request(m.ShowRecord(m.newId(), key)), RecordReport)

    async def edit(self, key: str, before: JsonObject, after: JsonObject) -> None:
        """Replace a record's data, unless that is no longer `before`."""
        try:
            texts = [msgspec.Raw(pack(each, "the data", MAX_WORLD_BYTES)) for each in (before, after)]
            request = m.EditRecord(m.newId(), key, *texts)
        except ValueError as error:
            raise OperatorError(str(error)) from None
        if problem := await self._role.request(request):
            raise OperatorError(problem)

    async def delete(self, player: str) -> None:
        """Kick a player, and remove all that is stored of them. The mail that waits for them goes back."""
        found, deadline = await self.show(player), self.reactor.seconds() + LINK_SECONDS
        if found.proxy or found.shard:
            await self.kick(found.player)
        while found.shard and self.reactor.seconds() < deadline:
            await deferLater(self.reactor, PROGRESS_SECONDS)
            found = await self.show(found.player)
        await self._role.request(m.DeletePlayer(m.newId(), found.player))

    async def failedMail(self) -> dict[str, list[Letter]]:
        """By the key of their recipient, the letters whose handlers have raised."""
        return _read(await self._role.request(m.ListFailedMail(m.newId())), dict[str, list[Letter]])

    async def settleMail(self, key: str, action: Literal["retry", "return", "drop"]) -> int:
        """Deal with the letters for one record whose handlers have raised. Returns how many there were."""
        return int(await self._role.request(m.SettleMail(m.newId(), key, action)))

    async def move(self, player: str, to: Location) -> None:
        """Move a player, and wait for the outcome. One who is offline starts there."""
        if reason := await self._role.request(m.MovePlayer(m.newId(), player, checkLocation(to))):
            raise OperatorError(f"{player} was not moved: {reason}: {Reason(reason).text}")

    async def kick(self, player: str, message: str = "") -> None:
        await self._role.request(m.KickPlayer(m.newId(), player, message))

    async def ban(self, player: str, message: str = "") -> None:
        """Kick a player, and refuse their logins from now on."""
        await self._role.request(m.BanPlayer(m.newId(), player, True, message))

    async def unban(self, player: str) -> None:
        await self._role.request(m.BanPlayer(m.newId(), player, False))

    async def drain(
        self,
        shard: str,
        progress: Callable[[int], object] = lambda _: None,
        timeout: float = DRAIN_SECONDS,
        roomSeconds: float = ROOM_SECONDS,
    ) -> int:
        """Empty a shard, telling `progress` how many are left. Returns that number, 0 unless time ran out.

        It counts players, and the things that cross and are not saved, which a stop would lose.
        Its rooms have `roomSeconds` to finish, and are then closed. `timeout` counts from the last one's end.
        The shard stays closed to players, across restarts, until `undrain`.
        """
        deadline, closingAt = self.reactor.seconds() + timeout, self.reactor.seconds() + roomSeconds
        await self._role.request(m.DrainShard(m.newId(), shard, True))
        things = inf
        while True:
            await deferLater(self.reactor, PROGRESS_SECONDS)  # First, so that the shard has reported.
            own = [server for server in (await self.status()).servers if server.name == shard]
            left, now = sum(each.players + each.crossing for each in own), self.reactor.seconds()
            if any(each.rooms for each in own):
                deadline = min(now, closingAt) + timeout
                if now >= closingAt:
                    await self._role.request(m.DrainShard(m.newId(), shard, True, closeRooms=True))
            progress(left)
            # Saved things are awaited while they are leaving, since some may have nowhere to go.
            before, things = things, sum(each.things for each in own)
            if not (left or 0 < things < before) or self.reactor.seconds() >= deadline:
                return left

    async def undrain(self, shard: str) -> None:
        await self._role.request(m.DrainShard(m.newId(), shard, False))

    def _setUp(self) -> None:
        self._role = OperatorRole(self.reactor, self.factory.problems)


def _read(result: Json, kind: type[T]) -> T:
    return msgspec.json.decode(msgspec.json.encode(result), type=kind)


class OperatorRole(LinkRole):
    """Matches Zeus's answers to requests, and times those out. An OperatorProtocol owns it."""

    def __init__(self, reactor: Reactor, problems: Mapping[str, str]) -> None:
        self._reactor, self._problems = reactor, problems
        self._requests: dict[str | None, tuple[m.IdMessage, Deferred[Json], Timer]] = {}

    def request(self, request: m.IdMessage) -> Deferred[Json]:
        _, answer, timer = self._requests[request.id] = request, Deferred[Json](), Timer(self._reactor)
        if self.stream:
            self._ask(request, timer)
        else:
            timer.start(LINK_SECONDS, self._unreachable, request.id)
        return answer

    def attached(self, stream: MessageStream) -> None:
        for request, _, timer in self._requests.values():
            self._ask(request, timer)

    def detached(self) -> None:
        for id in list(self._requests):
            self._fail(id, "the link to Zeus was lost; the request may have taken effect")

    async def finish(self) -> None:
        self.detached()

    def messageReceived(self, message: m.ZeusMessage) -> None:
        if isinstance(message, m.Reply):
            self._answer(message.id, message.result)
        elif isinstance(message, m.Error):
            self._fail(message.id, message.message)

    def _ask(self, request: m.IdMessage, timer: Timer) -> None:
        timer.start(REPLY_SECONDS, self._fail, request.id, "Zeus did not answer in time")
        self.send(request)

    def _unreachable(self, id: str) -> None:
        problems = "; ".join(f"{address}: {why}" for address, why in self._problems.items())
        self._fail(id, f"cannot reach Zeus ({problems or 'no answer'}); is it running?")

    def _fail(self, id: str | None, problem: str) -> None:
        self._answer(id, Failure(OperatorError(problem)))

    def _answer(self, id: str | None, result: object) -> None:
        if id in self._requests:
            _, answer, timer = self._requests.pop(id)
            timer.cancel()
            answer.callback(result)


class OperatorFactory(LinkFactory[OperatorProtocol]):
    """The LinkFactory of an operator's command."""

    def __init__(
        self,
        reactor: Reactor,
        config: Config,
        name: str = OPERATOR,
        secret: str | None = None,
        *,
        endpoint: IStreamClientEndpoint | None = None,
    ) -> None:
        super().__init__(reactor, config, name, secret, endpoint=endpoint, protocol=OperatorProtocol)
