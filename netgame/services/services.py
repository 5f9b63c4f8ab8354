"""All the services, and the way of each message to one of them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Protocol

from msgspec import Raw
from twisted.internet.defer import Deferred
from twisted.logger import Logger
from twisted.python.failure import Failure

from netgame.services import messages as m
from netgame.services.channels import ChannelHub
from netgame.services.mail import Mailboxes
from netgame.services.numbers import RisingNumbers
from netgame.services.records import SHARED, Records, StoredRecord, joinKey
from netgame.services.shared import BUSY, LeaseRequest, SharedLeases
from netgame.util.reactor import Reactor

MAX_READS, MAX_FOUND = 1024, 8
UNREADABLE = "That cannot be read just now."

log = Logger()


class Reader(Protocol):
    """The queries that must not hold up a save."""

    def board(self, query: m.BoardQuery) -> Deferred[list[m.BoardEntry]]: ...

    def lookUp(self, player: str) -> Deferred[list[m.PlayerInfo]]:
        """The player with that UUID, or up to MAX_FOUND with exactly that name."""


def playersAmong(records: Mapping[str, StoredRecord], player: str) -> list[m.PlayerInfo]:
    """`lookUp` for records that are all in memory."""
    found = [records[player]] if player in records else [it for it in records.values() if it.name == player]
    return [m.PlayerInfo(it.key, it.name, it.login is not None) for it in found if it.name][:MAX_FOUND]


class Services:
    """Zeus's Leader or a lone server owns it. `time` is the game clock; `send` may find no such server."""

    def __init__(
        self,
        reactor: Reactor,
        time: Callable[[], float],
        records: Records,
        reader: Reader,
        numbers: RisingNumbers,
        send: Callable[[str, m.ServiceBody], None],
    ) -> None:
        self._time, self._records, self._reader, self._send = time, records, reader, send
        self.mail = Mailboxes(records, numbers, self._tell)
        self.shared = SharedLeases(reactor, records, numbers)
        self._channels, self._reads = ChannelHub(numbers, time, send), 0
        self.close = self.shared.close

    def received(self, server: str, message: m.ServiceBody) -> None:
        match message:
            case m.FetchMail():
                self.mail.fetch(server, message)
            case m.MailFailed():
                self.mail.failed(server, message)
            case m.Acquire():
                outcomes = partial(self._granted, server, message), partial(self._refuse, server, message)
                self.shared.acquire(LeaseRequest(server, _sharedKeys(message.keys), *outcomes))
            case m.Release():
                self.shared.giveBack(server, _sharedKeys(message.keys), message.epoch)
            case m.BoardQuery() | m.LookUp():
                self._read(server, message)
            case m.Subscribe():
                self._channels.subscribe(server, message)
            case m.Unsubscribe():
                self._channels.unsubscribe(server, message.channel)
            case m.Publish():
                self._channels.publish(message)

    def serverLost(self, server: str) -> None:
        self.shared.serverLost(server)
        self._channels.serverLost(server)

    def _tell(self, server: str | None, message: m.ServiceBody) -> None:
        if server is not None:
            self._records.whenDurable(self._send, server, message)

    def _refuse(self, server: str, request: m.Request, text: str) -> None:
        self._send(server, m.Answer(request.id, refusal=text))

    def _granted(self, server: str, request: m.Acquire, records: list[StoredRecord]) -> None:
        if damaged := [each.key for each in records if each.dataKeys() is None]:
            log.error(
                "The stored data of {keys} is missing or damaged; restore it from a backup", keys=damaged
            )
            self.shared.giveBack(server, [each.key for each in records], records[0].epoch)
            self._refuse(server, request, UNREADABLE)
        else:
            lease = m.Lease(records[0].epoch, self._time(), [Raw(each.data) for each in records])
            self._send(server, m.answer(request, lease))

    def _read(self, server: str, request: m.BoardQuery | m.LookUp) -> None:
        def done(result: object) -> None:
            self._reads -= 1
            if isinstance(result, Failure):
                self._refuse(server, request, UNREADABLE)
            else:
                self._send(server, m.answer(request, result))

        if self._reads >= MAX_READS:
            self._refuse(server, request, BUSY)
            return
        self._reads += 1
        if isinstance(request, m.LookUp):
            self._reader.lookUp(request.player).addBoth(done)
        else:
            self._reader.board(request).addBoth(done)


def _sharedKeys(names: list[str]) -> list[str]:
    return [joinKey(SHARED, name) for name in names]
