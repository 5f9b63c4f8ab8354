"""Zeus's side of one link."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from twisted.logger import Logger

from netgame.cluster import messages as m
from netgame.cluster.codec import MalformedLine, typeOf
from netgame.util.hooks import MaybeAsync
from netgame.util.text import printable
from netgame.util.throttledlog import ThrottledLog
from netgame.zeus.leader import Leader
from netgame.zeus.links import PeerLink
from netgame.zeus.transfer import Transfer

if TYPE_CHECKING:
    from netgame.zeus.factory import ZeusFactory

NO_HELLO = "the first line must be hello, with a name and a secret"

log = Logger()


class ZeusProtocol(PeerLink):
    """One shard's, proxy's or operator's link. Its transport owns it.

    The hooks run on the link that asked for the transfer. They may be async, and have 10 s. One that raises
    is logged, and refuses that one transfer.
    """

    factory: "ZeusFactory"
    greetingSeconds = 5.0
    _leader: Leader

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
        self._complaints = ThrottledLog(self.reactor.seconds, log)
        self.factory.linkMade(self)

    def streamClosed(self, why: str) -> None:
        if self.name:
            level = log.debug if self.role == "operator" else log.info
            level("{name} is offline: {why}", name=self.name, why=why)
        elif self.factory.active:
            log.warn("Closed a link from {peer}: {why}", peer=self.transport.getPeer(), why=why)
        self.factory.linkLost(self)

    def malformedReceived(self, error: MalformedLine) -> None:
        if self.name:
            self._complain(f"malformed message: {printable(str(error), m.MAX_TEXT_BYTES)}", error.id)
        else:
            self._refuse(NO_HELLO)

    def messageReceived(self, message: m.ZeusMessage) -> None:
        if self.name:
            if not self._leader.handle(self, message):
                id = getattr(message, "id", None)
                self._complain(f"a {self.role} may not send {typeOf(message)}", id)
        elif not isinstance(message, m.Hello):
            self._refuse(NO_HELLO)
        elif problem := self.factory.refusalOf(message):
            self._refuse(problem)
        else:
            self._leader = self.factory.admit(self, message)

    def _complain(self, problem: str, id: str | None) -> None:
        self.send(m.Error(problem, id))
        self._complaints.warn("Refused a message of {name}: {problem}", name=self.name, problem=problem)

    def _refuse(self, why: str) -> None:
        self.send(m.Error(why))
        self.close(why)
