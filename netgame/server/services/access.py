"""One server's end of all the services."""

from collections import Counter
from collections.abc import Callable

from netgame.server.services.channels import ChannelTable
from netgame.server.services.deliveries import Addressee, Deliveries
from netgame.server.services.requests import Requests, ServiceLink
from netgame.services import messages as m
from netgame.simulation.world import Simulation
from netgame.util.errors import LimitReached

#: Of the letters that have been posted and are not stored yet: from one sender; and from all on a server.
MAX_UNSTORED_LETTERS, MAX_UNSTORED_BYTES, ENVELOPE_BYTES = 1000, 32 * 1024 * 1024, 512


class ServerServices:
    """The ServiceAccess of the server's factory that owns it. `own` is the server's world."""

    def __init__(
        self,
        own: Simulation,
        address: str,
        link: ServiceLink,
        isLoaded: Callable[[], bool],
        sessionOf: Callable[[str], Addressee | None],
    ) -> None:
        self.address, self.send = address, link.toServices
        self._requests = Requests(own.reactor, link)
        self._deliveries = Deliveries(own, isLoaded, sessionOf, self._requests, link)
        self.channels = ChannelTable(own.schema.messages, link, own.now)
        self.ask, self.publish = self._requests.ask, self.channels.publish
        self.linkMade, self.linkLost = self.channels.linkMade, self._requests.failAll
        self._unstored: Counter[str] = Counter()
        self._unstoredBytes = 0

    def received(self, message: m.ServiceBody) -> None:
        match message:
            case m.Answer():
                self._requests.answered(message)
            case m.MailWaiting():
                self._deliveries.waiting(message.address, message.retry)
            case m.Publish():
                self.channels.received(message)
            case m.Missed():
                self.channels.missed(message)

    def reserve(self, letter: m.Letter) -> None:
        isFull = (
            self._unstored[letter.sender] >= MAX_UNSTORED_LETTERS or self._unstoredBytes > MAX_UNSTORED_BYTES
        )
        if isFull or letter.sender in self._deliveries.clogged:
            raise LimitReached("Too much of your mail is waiting; try again later.")
        self._unstored[letter.sender] += 1
        self._unstoredBytes += len(letter.data) + ENVELOPE_BYTES

    def unreserve(self, letter: m.Letter) -> None:
        self._unstoredBytes -= len(letter.data) + ENVELOPE_BYTES
        self._unstored[letter.sender] -= 1
        if not self._unstored[letter.sender]:
            del self._unstored[letter.sender]

    def stop(self) -> None:
        self._deliveries.stop()
        self._requests.failAll()
