"""What a world asks of a server that runs alone."""

from collections.abc import Callable
from functools import partial

from twisted.internet.defer import Deferred

from netgame.game.records import Message
from netgame.server.memorystore import MemoryStore
from netgame.server.rooms.host import SaveInRoom
from netgame.server.services.access import ServerServices
from netgame.server.services.lone import LoneServices
from netgame.services.messages import Extras
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.savedthings import SavesOfThings
from netgame.simulation.world import Simulation
from netgame.simulation.worldsaves import PendingSave
from netgame.undo.transaction import afterHook, onCommit
from netgame.util.autosave import AUTOSAVE_SECONDS, Autosaver
from netgame.util.ids import FIRST_PROVISIONAL_ID
from netgame.util.location import Location
from netgame.util.payload import REMOVED, PayloadError, SaveData
from netgame.util.reactor import Reactor

Autosaved = PlayerSimulation | Simulation
#: Ids start again after this one, as a cluster's do.
LAST_ID = FIRST_PROVISIONAL_ID - 1


class LoneThings:
    """The ThingStore of the LoneHost that owns it."""

    hasRoom = True

    def __init__(self, store: MemoryStore, autosaver: Autosaver, removed: Callable[[int], None]) -> None:
        self._store, self.autosaver, self._removed = store, autosaver, removed

    def has(self, id: int) -> bool:
        return id in self._store.things

    def put(self, id: int, save: SaveData) -> None:
        if save.data == REMOVED:
            self._store.things.pop(id, None)
            self._removed(id)
        else:
            self._store.things[id] = save

    def claimPopulation(self) -> bool:
        onCommit(setattr, self._store, "isPopulated", True)
        return not self._store.isPopulated


class LoneHost:
    """The WorldHost of the GameServerFactory that owns it: saves in memory, and no other place to go."""

    #: Its owner sets these.
    sendToAll: Callable[[Message], None]
    services: ServerServices

    def __init__(
        self, reactor: Reactor, now: Callable[[], float], store: MemoryStore, worldName: str
    ) -> None:
        self.autosaver = Autosaver(reactor, AUTOSAVE_SECONDS)
        self.link = LoneServices(reactor, now, store)
        self.things = LoneThings(store, self.autosaver, self.link.thingRemoved)
        self._store, self._worldName = store, worldName

    def autosave(self, subject: Autosaved, name: str) -> None:
        """From now until `autosaver.saveLast`."""
        self.autosaver.add(subject, name, partial(self._autosave, subject))

    def save(
        self,
        players: list[PlayerSimulation],
        world: Simulation | None,
        things: SavesOfThings,
        extras: Extras | None,
    ) -> PendingSave:
        saves = {subject: self._take(subject) for subject in [*players, world] if subject}

        def store(result: Deferred[bool]) -> None:
            self.link.take(extras or Extras())
            for subject, save in saves.items():
                self._store.put(_key(subject), save)
            for id, save in things.items():
                self.things.put(id, save)
            self.link.store(extras or Extras())
            afterHook(result.callback, True)

        return store

    def move(self, player: PlayerSimulation, location: Location) -> None:
        if self.reaches(location):
            player.teleport(location.x, location.y, location.z)
        else:
            player.tell(f"There is no way to {location.world}: this server runs alone.")

    def savesOfRoom(self, refused: Callable[[], None]) -> SaveInRoom:
        return lambda players, extras: self.save(players, None, {}, extras)

    def reaches(self, location: Location) -> bool:
        return location.world == self._worldName

    def broadcast(self, message: Message) -> None:
        self.sendToAll(message)

    def newId(self) -> int:
        store = self._store
        while (id := store.lastId % LAST_ID + 1) in store.things:
            store.lastId = id
        store.lastId = id
        return id

    def holds(self, location: Location) -> bool:
        return True

    def _autosave(self, subject: Autosaved) -> None:
        try:
            self._store.put(_key(subject), self._take(subject, self._store.get(_key(subject)).data))
        except Exception as error:
            if isinstance(subject, Simulation) or isinstance(error, PayloadError):
                raise
            subject.hooks.failed()

    def _take(self, subject: Autosaved, checked: bytes = b"") -> SaveData:
        if isinstance(subject, Simulation):
            return SaveData.ofWorld(subject.savedData(), checked)
        if (data := subject.savedData()) is None:
            return self._store.get(_key(subject))
        return SaveData.ofPlayer(subject.savedLocation, data, checked)


def _key(subject: Autosaved) -> str | None:
    return None if isinstance(subject, Simulation) else subject.player.uuid
