"""Where a server with no store remembers saves, for as long as it runs."""

from netgame.util.payload import SaveData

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

    def get(self, uuid: str | None) -> SaveData:
        return self._saves.get(uuid, SaveData())

    def put(self, uuid: str | None, save: SaveData) -> None:
        self._saves.pop(uuid, None)
        self._saves[uuid] = save
        if len(self._saves) > 1 + MAX_REMEMBERED_PLAYERS:
            del self._saves[next(each for each in self._saves if each is not None)]
