"""A proxy for lines of text, which obeys Zeus with ProxyProtocol alone: python lineproxy.py"""

import re
import secrets
import sys
from hashlib import sha256
from uuid import UUID

from twisted.internet.endpoints import connectProtocol
from twisted.internet.protocol import Factory
from twisted.logger import globalLogBeginner, textFileLogObserver
from twisted.protocols.basic import LineOnlyReceiver
from twisted.python.failure import Failure

from netgame import Address, Login, ProxyFactory, ProxyProtocol, Why, loadConfig


class Switchboard(ProxyProtocol):
    def switchPlayer(self, login: Login, shardName: str, address: Address, ticket: str) -> None:
        leg = Leg(login.avatar, ticket)
        login.avatar.useLeg(leg)
        connectProtocol(address.endpoint(self.reactor), leg).addErrback(leg.connectionLost)

    def loginFailed(self, login: Login, reason: Why) -> None:
        login.avatar.sendLine(reason.text.encode())
        login.avatar.transport.loseConnection()


class Caller(LineOnlyReceiver):
    """A player's connection, which lasts while their shard changes."""

    delimiter, MAX_LENGTH = b"\n", 512
    login: Login | None = None
    leg: "Leg | None" = None

    def __init__(self, switchboard: Switchboard) -> None:
        self.switchboard = switchboard

    def connectionMade(self) -> None:
        self.sendLine(b"Type a name to start, or a name and your key to continue.")

    def lineReceived(self, line: bytes) -> None:
        # Other players' terminals will show this, so control characters must go.
        text = "".join(filter(str.isprintable, line.decode(errors="replace"))).strip()
        if self.login is None:
            self.greet(text)
        elif self.leg and self.leg.connected:
            self.leg.sendLine(text.encode())
        else:
            self.sendLine(b"One moment.")

    def greet(self, text: str) -> None:
        if not (match := re.fullmatch(r"(\w{1,16})(?: ([0-9a-f]{32}))?", text)):
            self.connectionMade()
            return
        name, key = match[1], match[2] or secrets.token_hex(16)
        self.sendLine(f"Your key is {key}".encode())
        # Zeus trusts the proxy about who this is. The UUID shows in logs, so it must not give the key away.
        self.login = self.switchboard.login(UUID(bytes=sha256(key.encode()).digest()[:16]), name)
        self.login.avatar = self

    def useLeg(self, leg: "Leg | None") -> None:
        old, self.leg = self.leg, leg
        if old and old.connected:
            old.transport.loseConnection()

    def connectionLost(self, reason: Failure) -> None:
        self.useLeg(None)
        if self.login is not None:
            self.switchboard.logout(self.login)


class Leg(LineOnlyReceiver):
    """The connection to one shard, for one player."""

    delimiter = b"\n"

    def __init__(self, caller: Caller, ticket: str) -> None:
        self.caller, self.ticket = caller, ticket

    def connectionMade(self) -> None:
        if self.caller.leg is self:
            self.sendLine(self.ticket.encode())
        else:
            self.transport.loseConnection()

    def lineReceived(self, line: bytes) -> None:
        self.caller.sendLine(line)

    def connectionLost(self, reason: Failure) -> None:
        if self.caller.leg is self:
            self.caller.leg = None
            self.caller.switchboard.shardLost(self.caller.login)


if __name__ == "__main__":
    from twisted.internet import reactor

    globalLogBeginner.beginLoggingTo([textFileLogObserver(sys.stdout)], redirectStandardIO=False)
    config = loadConfig("cluster.yaml")
    host, port = config.proxy("gate").listen
    zeus = ProxyFactory(reactor, config, "gate", protocol=Switchboard)
    reactor.listenTCP(port, Factory.forProtocol(lambda: Caller(zeus.link)), interface=host)
    reactor.addSystemEventTrigger("before", "shutdown", zeus.stop)
    zeus.start()
    reactor.run()
