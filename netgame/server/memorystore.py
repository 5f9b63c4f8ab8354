"""Where a server with no store remembers saves, for as long as it runs."""

from collections.abc import Callable

from netgame.services import boards
from netgame.services.numbers import RisingNumbers
from netgame.services.records import StoredRecord
from netgame.util.payload import EMPTY, SaveData

MAX_REMEMBERED_PLAYERS = 10_000


class MemoryStore:
    """The last saves of players, by UUID, and of the world, under None. A lone server owns it."""

    def __init__(self) -> None:
        self._saves: dict[str | None, SaveData] = {None: SaveData()}
        #: The saved things, by id; and whether the world has had its first.
        self.things: dict[int, SaveData] = {}
        self.isPopulated = False
        #: The id that was last given to a player or a thing.
        self.lastId = 0
        #: For the services: the players' names, all mail, and the shared records.
        self.records: dict[str, StoredRecord] = {}
        self.boards, self.numbers = boards.BoardsInMemory(), RisingNumbers()
        #: Hears of each player who is forgotten.
        self.forgotten: Callable[[str], None] = lambda uuid: None

    def get(self, uuid: str | None) -> SaveData:
        return self._saves.get(uuid, SaveData())

    def put(self, uuid: str | None, save: SaveData) -> None:
        before = self._saves.pop(uuid, SaveData())
        if uuid is not None:
            boards.update(self.boards, [(uuid, before.data, save.data)])
        self._saves[uuid] = save
        if len(self._saves) > 1 + MAX_REMEMBERED_PLAYERS:
            self.forget(next(each for each in self._saves if each is not None))

    def forget(self, uuid: str) -> None:
        boards.update(self.boards, [(uuid, self._saves.pop(uuid, SaveData()).data, EMPTY)])
        self.forgotten(uuid)
