"""The proxy's end of the link: obey Zeus in any proxy by subclassing ProxyProtocol."""

from math import inf
from typing import Any
from uuid import UUID

from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.link.base import LinkFactory, LinkProtocol
from netgame.cluster.reasons import Reason, Why
from netgame.util.address import Address
from netgame.util.hooks import MaybeAsync, callHook
from netgame.util.reactor import Reactor
from netgame.util.text import printable
from netgame.util.timer import Timer

ZEUS_WAIT_SECONDS = 5.0
RETRY_SECONDS = 1.0
HOLD_SECONDS = 60.0
#: A shard that has not been lost this long after a switch did take the player, whether Zeus said so or not.
SETTLED_SECONDS = 20.0

_FINAL = (Reason.REPLACED, Reason.KICKED, Reason.BANNED, Reason.VETOED)

log = Logger()


class Login:
    """One player's time on one proxy, across every shard that they visit."""

    def __init__(self, reactor: Reactor, player: str, name: str, guest: bool) -> None:
        self.player = player
        self.name = name
        self.guest = guest
        #: The shard that they were last switched to, or None while they have none.
        self.shard: str | None = None
        #: False after `logout` or `loginFailed`.
        self.active = True
        #: Yours: the client's connection, for instance.
        self.avatar: Any = None
        #: The id of the latest attempt.
        self.id = ""
        # Every later attempt continues the first that succeeded, since after a lost link
        # nobody knows which of the others Zeus has seen.
        self._firstId: str | None = None
        self._epoch = 0
        self._isAsking = False
        self._askedAt = self._switchedAt = -inf
        self._lostAt: float | None = None
        self._retry, self._deadline = Timer(reactor), Timer(reactor)

    def __repr__(self) -> str:
        return f"<Login {self.name} {self.player}>"


class ProxyProtocol(LinkProtocol):
    """Finds each player a shard, and another when that one is lost."""

    #: Every active login, oldest first, as the keys.
    logins: dict[Login, None]

    def switchPlayer(self, login: Login, shardName: str, address: Address, ticket: str) -> MaybeAsync[None]:
        """Called after each login and transfer: leave the old shard, dial `address` and show the ticket.

        If that fails, or the new connection ends, call `shardLost`. An exception here fails the login.
        """

    def loginFailed(self, login: Login, reason: Why) -> None:
        """Called at most once, when a login is refused or has ended for good: tell the client and close."""

    def login(self, player: UUID | str, name: str, guest: bool = False) -> Login:
        """Log in a player whose identity you have checked. One of the two hooks follows, later."""
        login = Login(self.reactor, str(UUID(str(player))), printable(name, m.MAX_NAME_BYTES), guest)
        self.logins[login] = None
        if self.online:
            self._ask(login)
        else:
            self._awaitZeus(login)
        return login

    def shardLost(self, login: Login) -> None:
        """The connection to the player's current shard has failed, closed or fallen silent."""
        if not login.active or login.shard is None:
            return
        now = self.reactor.seconds()
        # A shard that Zeus can reach and we cannot must not keep the player waiting for ever.
        if login._lostAt is None or now - login._switchedAt > SETTLED_SECONDS:
            login._lostAt = now
        login.shard = None
        login._deadline.start(max(0, login._lostAt + HOLD_SECONDS - now), self._fail, login, Reason.NO_SHARD)
        self._askSoon(login)

    def logout(self, login: Login) -> None:
        """The client has gone. Harmless if the login has ended already."""
        if login.active:
            login.active, login.shard = False, None
            login._retry.cancel()
            login._deadline.cancel()
            del self.logins[login]
            for id in (login.id, login._firstId):
                self._byId.pop(id or "", None)
            if login.id:
                self._send(m.PlayerLogout(login.player, login.id, login._firstId))

    def _setUp(self) -> None:
        self.logins = {}
        self._byId: dict[str, Login] = {}

    def _recover(self) -> None:
        sessions = [
            m.ProxyLogin(each.player, each.id, each._firstId) for each in self.logins if each._firstId
        ]
        self._send(m.SyncProxy(sessions))
        for login in self.logins:
            if login.shard is None:
                self._ask(login)

    def _detached(self) -> None:
        for login in self.logins:
            if login._firstId is None:
                self._awaitZeus(login)

    async def _finish(self) -> None:
        for login in list(self.logins):
            self._fail(login, Reason.SHUTDOWN)

    def _awaitZeus(self, login: Login) -> None:
        login._retry.start(ZEUS_WAIT_SECONDS, self._fail, login, Reason.ZEUS_DOWN)

    def _askSoon(self, login: Login) -> None:
        login._isAsking = False
        login._retry.start(max(0, login._askedAt + RETRY_SECONDS - self.reactor.seconds()), self._ask, login)

    def _ask(self, login: Login) -> None:
        if not self.online:
            return
        login._retry.cancel()
        if not login.id:
            login._deadline.start(HOLD_SECONDS, self._fail, login, Reason.TARGET_TIMEOUT)
        if login.id != login._firstId:
            self._byId.pop(login.id, None)
        login.id, login._isAsking = m.newId(), True
        self._byId[login.id] = login
        if login._firstId:
            login._askedAt = self.reactor.seconds()
        epoch = login._epoch or None
        self._send(m.PlayerLogin(login.id, login.player, login.name, login._firstId, login.guest, epoch))

    def _fail(self, login: Login, reason: Reason, text: str | None = None) -> None:
        if login.active:
            log.info("Login {id} of {name} has ended: {reason}", id=login.id, name=login.name, reason=reason)
            self.logout(login)
            callHook(self.loginFailed, login, Why.of(reason, text))

    def _onTransferPlayerBungee(self, switch: m.TransferPlayerBungee) -> None:
        login = self._byId.get(switch.login)
        if login is None or login.id != switch.login or switch.epoch <= login._epoch:
            return
        login._retry.cancel()
        login._deadline.cancel()
        login.shard, login._epoch, login._isAsking = switch.targetServer, switch.epoch, False
        login._firstId = login._firstId or login.id
        login._switchedAt = self.reactor.seconds()
        log.info(
            "Transfer {id}: switching {name} to {shard}", id=switch.id, name=login.name, shard=login.shard
        )
        address = Address.parse(switch.address)

        def switchPlayer() -> object:  # Keeps the ticket out of the log if the hook fails.
            return self.switchPlayer(login, switch.targetServer, address, switch.ticket)

        callHook(switchPlayer, failed=lambda: self._fail(login, Reason.ERROR))

    def _onPlayerArrived(self, message: m.PlayerArrived) -> None:
        login = self._byId.get(message.id)
        if login and login.shard is not None:
            login._lostAt = None

    def _onRejectLogin(self, message: m.RejectLogin) -> None:
        login = self._byId.get(message.id)
        if login is None:
            return
        if message.reason in _FINAL or login._firstId is None:
            self._fail(login, message.reason, message.message)
        elif login._isAsking and message.id == login.id:
            self._askSoon(login)


class ProxyFactory(LinkFactory[ProxyProtocol]):
    protocol = ProxyProtocol
