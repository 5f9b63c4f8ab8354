"""Which shard a letter should go to next."""

from collections import OrderedDict
from collections.abc import Callable

from netgame.shard.neighbours.frames import Parcel
from netgame.shard.neighbours.mesh import Mesh, Neighbour
from netgame.simulation.postbox import LETTER_SECONDS, Letter
from netgame.simulation.world import Simulation

MAX_ADDRESSES, SEEK_SECONDS = 200_000, 2.0


class MailRoutes:
    """Knows who reports each copy, and where those went who were here or in sight. The exchange owns it."""

    def __init__(self, simulation: Simulation, mesh: Mesh, queued: Callable[[], None]) -> None:
        self._roster, self._things, self._now = simulation.roster, simulation.things, simulation.now
        self._mesh, self._queued = mesh, queued
        #: By id, oldest first: a shard that has it or knows more, and since when.
        self.addresses: OrderedDict[int, tuple[str, float]] = OrderedDict()
        self._roster.postbox.forward = self._forward

    def isHere(self, id: int) -> bool:
        return id in self._roster or (id in self._things.tracked and not self._things.tracked[id].isCopy)

    def learn(self, id: int, neighbour: Neighbour) -> None:
        self.addresses[id] = neighbour.name, self._now()
        self.addresses.move_to_end(id)
        self._roster.postbox.retry(id)

    def arrived(self, id: int, source: str | None) -> None:
        """The shard that it came from may be holding mail for it."""
        self.addresses.pop(id, None)
        if neighbour := self._mesh.neighbours.get(source or ""):
            self.answer(id, neighbour)
        self._roster.postbox.retry(id)

    def answer(self, id: int, asker: Neighbour) -> None:
        if self.isHere(id):
            asker.courier.add(Parcel(arrived=id))
            self._queued()

    def forgetOld(self) -> None:
        addresses, stale = self.addresses, self._now() - LETTER_SECONDS
        while addresses and (len(addresses) > MAX_ADDRESSES or next(iter(addresses.values()))[1] < stale):
            addresses.popitem(last=False)

    def _forward(self, letter: Letter) -> bool:
        id, neighbours = letter.target, self._mesh.neighbours
        if self.isHere(id):
            return False
        known = neighbours.get(self.addresses[id][0]) if id in self.addresses else None
        sources = [each for each in neighbours.values() if id in each.listed]
        if not (neighbour := known if known in sources or not sources else sources[0]):
            self._seek(id)
            return False
        letter.hops += 1
        self._queued()
        return neighbour.courier.add(Parcel(letter=letter))

    def _seek(self, id: int) -> None:
        """Ask every shard. Until one answers, the address is of none."""
        if id and (id not in self.addresses or self.addresses[id][1] < self._now() - SEEK_SECONDS):
            self.addresses[id] = "", self._now()
            self.addresses.move_to_end(id)
            for neighbour in self._mesh.neighbours.values():
                if neighbour.isUp:
                    neighbour.courier.add(Parcel(sought=id))
            self._queued()
