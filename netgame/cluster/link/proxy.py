"""The proxy's end of the link: obey Zeus in any proxy by subclassing ProxyProtocol."""

from collections.abc import Collection
from dataclasses import dataclass
from math import inf
from typing import Generic, cast
from uuid import UUID

from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.link.base import LinkFactory, LinkRole
from netgame.cluster.link.ids import ServerLink
from netgame.cluster.reasons import Reason, Why
from netgame.cluster.stream import MessageStream
from netgame.util.address import Address
from netgame.util.gamejson import AvatarT
from netgame.util.hooks import MaybeAsync, callHook
from netgame.util.text import printable
from netgame.util.timer import Timer

ZEUS_WAIT_SECONDS = 5.0
RETRY_SECONDS = 1.0
#: Servers return to a restarted Zeus at different moments, so a shard may be this much later than a proxy.
SHARD_WAIT_SECONDS = 2.0
HOLD_SECONDS = 60.0
#: A shard that has not been lost this long after a switch did take the player, whether Zeus said so or not.
JOINED_SECONDS = 20.0
#: A proxy's reserve while it uses none. It is small, so that players' ids are dense.
PROXY_IDS = 1024

_FINAL = (Reason.REPLACED, Reason.KICKED, Reason.BANNED, Reason.VETOED, Reason.OUTDATED)

log = Logger()


@dataclass(eq=False)
class Login(Generic[AvatarT]):
    """One player's time on one proxy, across every shard. The ProxyProtocol owns it while it is active."""

    player: str
    name: str
    guest: bool
    #: The shard that they were last switched to, or None while they have none.
    shard: str | None = None
    #: False after `logout` or `loginFailed`.
    active: bool = True
    #: Yours, and None until you set it: the client's connection, for instance.
    avatar: AvatarT = cast(AvatarT, None)
    client: str = ""
    #: Whether their next shard is to put them in a game's menu, and not at their saved place.
    menu: bool = False

    def __repr__(self) -> str:
        return f"<Login {self.name} {self.player}>"


class ProxyProtocol(ServerLink):
    """Finds each player a shard, and another when that one is lost. Its factory owns it."""

    _role: "ProxyRole"
    #: Every active login, oldest first.
    logins: Collection[Login]

    def switchPlayer(self, login: Login, shardName: str, address: Address, ticket: str) -> MaybeAsync[None]:
        """Called after each login and transfer: leave the old shard, dial `address` and show the ticket.

        If that fails, or the new connection ends, call `shardLost`. An exception here fails the login.
        """

    def loginFailed(self, login: Login, reason: Why) -> None:
        """Called at most once, when a login is refused or has ended for good: tell the client and close."""

    def login(
        self, player: UUID | str, name: str, guest: bool = False, client: str = "", menu: bool = False
    ) -> Login:
        """Log in a player whose identity you have checked. One of the two hooks follows, later.

        `client` describes their program, and is `resident.client` on each shard. It may take 8 KiB.
        """
        if (size := len(client.encode())) > m.MAX_CLIENT_BYTES:
            raise ValueError(f"client: {size} bytes, but the limit is {m.MAX_CLIENT_BYTES}")
        name = printable(name, m.MAX_NAME_BYTES)
        return self._role.add(Login(str(UUID(str(player))), name, guest, client=client, menu=menu))

    def shardLost(self, login: Login) -> None:
        """The connection to the player's current shard has failed, closed or fallen silent."""
        self._role.shardLost(login)

    def logout(self, login: Login) -> None:
        """The client has gone. Harmless if the login has ended already."""
        self._role.remove(login)

    def _setUp(self) -> None:
        self._setUpIds(PROXY_IDS)
        self._role = ProxyRole(self)
        self.logins = self._role.searches.keys()


@dataclass(eq=False)
class _Search:
    """One login's attempts to get a shard from Zeus. The ProxyRole owns it."""

    login: Login
    retry: Timer
    deadline: Timer
    #: The id of the latest attempt.
    id: str = ""
    #: Every later attempt continues the first that succeeded, since after a lost link
    #: nobody knows which of the others Zeus has seen.
    firstId: str | None = None
    epoch: int = 0
    isAsking: bool = False
    askedAt: float = -inf
    switchedAt: float = -inf
    lostAt: float | None = None
    awaitsShardsUntil: float = -inf


class ProxyRole(LinkRole):
    """Asks Zeus for a shard for each login, until it gets one or gives up. A ProxyProtocol owns it."""

    def __init__(self, hooks: ProxyProtocol) -> None:
        self.searches: dict[Login, _Search] = {}
        self._hooks = hooks
        self._reactor, self._ids = hooks.reactor, hooks.ids
        self._byId: dict[str | None, _Search] = {}

    def add(self, login: Login) -> Login:
        search = self.searches[login] = _Search(login, Timer(self._reactor), Timer(self._reactor))
        if self.stream:
            self._ask(search)
        else:
            self._awaitZeus(search)
        return login

    def shardLost(self, login: Login) -> None:
        if login.shard is None:
            return
        search, now = self.searches[login], self._reactor.seconds()
        # A shard that Zeus can reach and we cannot must not keep the player waiting for ever.
        if search.lostAt is None or now - search.switchedAt > JOINED_SECONDS:
            search.lostAt = now
        login.shard = None
        search.deadline.start(max(0, search.lostAt + HOLD_SECONDS - now), self._fail, search, Reason.NO_SHARD)
        self._askSoon(search)

    def remove(self, login: Login) -> None:
        if search := self.searches.pop(login, None):
            login.active, login.shard = False, None
            search.retry.cancel()
            search.deadline.cancel()
            for id in (search.id, search.firstId):
                self._byId.pop(id, None)
            if search.id:
                self.send(m.PlayerLogout(login.player, search.id, search.firstId))

    def attached(self, stream: MessageStream) -> None:
        searches = self.searches.values()
        known = [m.ProxyLogin(each.login.player, each.id, each.firstId) for each in searches if each.firstId]
        self.send(m.SyncProxy(known))
        self._ids.attached(self.send)
        for login, search in self.searches.items():
            if login.shard is None:
                search.awaitsShardsUntil = self._reactor.seconds() + SHARD_WAIT_SECONDS
                self._ask(search)

    def detached(self) -> None:
        self._ids.detached()
        for search in self.searches.values():
            if search.firstId is None:
                self._awaitZeus(search)

    async def finish(self) -> None:
        for search in list(self.searches.values()):
            self._fail(search, Reason.SHUTDOWN)
        self._ids.finish()

    def messageReceived(self, message: m.ZeusMessage) -> None:
        match message:
            case m.TransferPlayerBungee() if search := self._byId.get(message.login):
                if message.login == search.id and (
                    search.isAsking if message.rejoin else message.epoch > search.epoch
                ):
                    self._switch(search, message)
            case m.PlayerArrived() if search := self._byId.get(message.id):
                if search.login.shard is not None:
                    search.lostAt = None
            case m.RejectLogin() if search := self._byId.get(message.id):
                self._rejected(search, message)
            case m.LendIds() | m.SurveyIds():
                self._ids.messageReceived(message)
            case _:
                super().messageReceived(message)

    def _rejected(self, search: _Search, rejection: m.RejectLogin) -> None:
        if search.firstId and rejection.reason not in _FINAL:
            if search.isAsking and rejection.id == search.id:
                self._askSoon(search)
        elif rejection.reason is Reason.TARGET_DOWN and self._reactor.seconds() < search.awaitsShardsUntil:
            search.retry.start(RETRY_SECONDS, self._ask, search)
        else:
            self._fail(search, rejection.reason, rejection.message)

    def _awaitZeus(self, search: _Search) -> None:
        search.retry.start(ZEUS_WAIT_SECONDS, self._fail, search, Reason.ZEUS_DOWN)

    def _askSoon(self, search: _Search) -> None:
        search.isAsking = False
        wait = max(0, search.askedAt + RETRY_SECONDS - self._reactor.seconds())
        search.retry.start(wait, self._ask, search)

    def _ask(self, search: _Search) -> None:
        if not self.stream:
            return
        search.retry.cancel()
        if not search.id:
            search.deadline.start(HOLD_SECONDS, self._fail, search, Reason.TARGET_TIMEOUT)
        if search.id != search.firstId:
            self._byId.pop(search.id, None)
        search.id, search.isAsking = m.newId(), True
        self._byId[search.id] = search
        if search.firstId:
            search.askedAt = self._reactor.seconds()
        login, epoch = search.login, search.epoch or None
        who = login.player, login.name
        self.send(
            m.PlayerLogin(search.id, *who, search.firstId, login.guest, epoch, login.client, login.menu)
        )

    def _fail(self, search: _Search, reason: Reason, text: str | None = None) -> None:
        login = search.login
        if login.active:
            log.info("Login {id} of {name} has ended: {reason}", id=search.id, name=login.name, reason=reason)
            self._hooks.logout(login)  # Which a subclass may extend.
            callHook(self._hooks.loginFailed, login, Why.of(reason, text))

    def _switch(self, search: _Search, switch: m.TransferPlayerBungee) -> None:
        login, shard = search.login, switch.targetServer
        search.retry.cancel()
        search.deadline.cancel()
        login.shard, search.epoch, search.isAsking = shard, switch.epoch, False
        search.firstId = search.firstId or search.id
        search.switchedAt = self._reactor.seconds()
        log.info("Transfer {id}: switching {name} to {shard}", id=switch.id, name=login.name, shard=shard)
        address = Address.parse(switch.address)

        def switchPlayer() -> object:  # Keeps the ticket out of the log if the hook fails.
            return self._hooks.switchPlayer(login, shard, address, switch.ticket)

        callHook(switchPlayer, failed=lambda: self._fail(search, Reason.ERROR))


class ProxyFactory(LinkFactory[ProxyProtocol]):
    """The LinkFactory of a proxy."""

    protocol = ProxyProtocol
