"""Zeus's side of one link."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from hmac import compare_digest
from typing import TYPE_CHECKING, Any

from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.stream import MessageStream
from netgame.util.hooks import MaybeAsync
from netgame.util.text import printable
from netgame.zeus.leader import Leader
from netgame.zeus.requests import Requests
from netgame.zeus.transfer import Transfer

if TYPE_CHECKING:
    from netgame.zeus.factory import ZeusFactory

HELLO_SECONDS = 5.0

log = Logger()


class ZeusProtocol(MessageStream):
    """One shard's, proxy's or operator's link. The hooks run on the link that asked for the transfer.

    They may be async, and have 10 s. One that raises is logged, and refuses that one transfer.
    """

    factory: ZeusFactory
    greetingSeconds = HELLO_SECONDS
    #: Both empty until the peer has proved its name. The role is "shard", "proxy" or "operator".
    name = ""
    role = ""
    #: What the peer last said of how busy it is, from 0 to 1.
    load: float | None = None
    #: What the peer last said is wrong with it.
    problem: str | None = None
    #: Where a shard's players stand, while somebody watches.
    positions: Sequence[m.Position] = ()
    _instance: str | None = None

    def vetoLogin(self, login: Transfer) -> MaybeAsync[str | None]:
        """Called for each new login, before it displaces an older one. Return text to refuse it with."""
        return None

    def vetoTransfer(self, transfer: Transfer) -> MaybeAsync[str | None]:
        """Called when a player's owner asks to move them. Return text to refuse with; they then play on."""
        return None

    def route(self, transfer: Transfer) -> MaybeAsync[Iterable[str]]:
        """Called for each login and transfer that was not vetoed: the shards to ask, in order.

        The source, and shards that are offline or draining, are skipped. It may set `transfer.destination`.
        """
        return self.factory.config.shardsAt(transfer.destination)

    def connectionMade(self) -> None:
        super().connectionMade()
        self.factory._connected(self)

    def streamClosed(self, why: str) -> None:
        self.factory._disconnected(self)
        if self.name:
            level = log.debug if self.role == "operator" else log.info
            level("{name} is offline: {why}", name=self.name, why=why)
            self._leader.linkLost(self)
        elif self.factory.active:
            log.warn("Closed a link from {peer}: {why}", peer=self.transport.getPeer(), why=why)

    def malformedReceived(self, error: m.MalformedLine) -> None:
        if self.name:
            self._complain(f"malformed message: {printable(str(error), m.MAX_TEXT_BYTES)}", error.id)
        else:
            self._refuse("the first line must be hello, with a name and a secret")

    def messageReceived(self, message: m.ZeusMessage) -> None:
        if not self.name:
            self._hello(message)
        elif handler := self._handlers.get(type(message)):
            handler(message)
            if self._leader.cache.isBehind:
                self._leader.cache.whenDurable(self.hold())
        else:
            self._complain(f"a {self.role} may not send {m.typeOf(message)}", getattr(message, "id", None))

    def withRecords(self, keys: list[str], then: Callable[[], None]) -> None:
        """Call `then` with these records in memory, and before this link's next message."""
        cache = self._leader.cache
        if all(map(cache.records.__contains__, keys)):
            then()
            return
        resume = self.hold()

        def fetched() -> None:
            resume()
            # A newer link of this name may have sent the same again, and more.
            if self.isOpen:
                then()

        cache.fetch(keys, fetched)

    def _hello(self, hello: m.ZeusMessage) -> None:
        factory = self.factory
        if not isinstance(hello, m.Hello):
            self._refuse("the first line must be hello, with a name and a secret")
            return
        name, role = printable(hello.name, m.MAX_NAME_BYTES), factory._roleOf(hello.name)
        if role is None or name not in factory.secrets:
            self._refuse(f'no server is named "{name}"; add it to the configuration of Zeus and reload that')
        elif not compare_digest(hello.secret.encode(), factory.secrets[name].encode()):
            self._refuse(f'wrong secret for "{name}"; copy secrets/{name} from the host of Zeus')
        elif factory._leader is None:
            self._refuse("this Zeus is standing by")
        elif (
            hello.instance
            and (other := factory._leader.links.get(name))
            and other._instance != hello.instance
        ):
            host = getattr(other.transport.getPeer(), "host", "this host")
            self._refuse(f'another process is running as "{name}", on {host}; stop it, or use another name')
        else:
            self._instance = hello.instance
            self._welcome(factory._leader, name, role, hello.time)

    def _welcome(self, leader: Leader, name: str, role: str, time: float | None) -> None:
        if older := leader.links.get(name):
            older.abort("a newer link has replaced this one")
        self.name, self.role, self._leader = name, role, leader
        self._handlers = self._handlersFor(leader)
        self._complaints = 0
        self.greeted(carriesSaves=role == "shard")
        if time is not None:
            leader.catchUp(time)
        self.send(m.Welcome(leader.time()))
        self.factory._welcomed(self)

    def _handlersFor(self, leader: Leader) -> dict[type[m.ZeusMessage], Callable[[Any], object]]:
        """All that each role may send."""
        ownership, logins, transfers, requests = (
            leader.ownership,
            leader.logins,
            leader.transfers,
            Requests(leader, self),
        )
        byRole: dict[str, dict[type[m.ZeusMessage], Callable[[Any], object]]] = {
            "shard": {
                m.SavePlayerData: partial(ownership.save, self),
                m.LoadPlayerData: partial(ownership.loadPlayer, self),
                m.LoadWorldData: partial(ownership.loadWorld, self),
                m.AbandonPlayer: partial(ownership.abandon, self),
                m.SyncShard: partial(ownership.sync, self),
                m.ReplyReceivePlayerRequest: partial(transfers.replied, self.name),
                m.TransferPlayerData: partial(transfers.stateReceived, self.name),
                m.ReadyPlayerTransfer: partial(transfers.ready, self.name),
                m.PlayerArrived: partial(leader.joined, self),
                m.Positions: lambda message: setattr(self, "positions", message.players),
                m.Broadcast: lambda message: self._relay("shard", message),
                m.Reply: lambda message: self._relay("operator", message),
            },
            "proxy": {
                m.PlayerLogin: partial(logins.login, self),
                m.PlayerLogout: partial(logins.logout, self),
                m.SyncProxy: partial(logins.sync, self),
            },
            "operator": {
                m.GetStatus: requests.status,
                m.DrainShard: requests.drain,
                m.ShowPlayer: requests.aboutPlayer,
                m.MovePlayer: requests.aboutPlayer,
                m.KickPlayer: requests.aboutPlayer,
                m.BanPlayer: requests.aboutPlayer,
            },
        }
        return byRole[self.role] | {
            m.Ping: lambda message: self.send(m.Pong(message.id, leader.time())),
            m.Pong: self._pong,
            # Anyone may send this, to be told INVALID_SOURCE.
            m.InitTransfer: partial(leader.startTransfer, self),
        }

    def _pong(self, pong: m.Pong) -> None:
        self.load, self.problem = pong.load, pong.problem and printable(pong.problem, 1024)

    def _relay(self, role: str, message: m.ZeusMessage) -> None:
        line = m.encode(message)
        for link in self.factory._greeted():
            if link.role == role:
                link.sendLine(line)

    def _complain(self, problem: str, id: str | None) -> None:
        self.send(m.Error(problem, id))
        self._complaints += 1
        # At 1, 2, 4, 8 and so on, so that a flood does not fill the disk.
        if self._complaints.bit_count() == 1:
            log.warn(
                "Refused message {count} of {name}: {problem}",
                count=self._complaints,
                name=self.name,
                problem=problem,
            )

    def _refuse(self, why: str) -> None:
        self.send(m.Error(why))
        self.close(why)
