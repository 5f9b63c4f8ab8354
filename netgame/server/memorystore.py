"""Where a server without a store keeps its saves."""

from netgame.util.payload import SaveData

MAX_REMEMBERED_PLAYERS = 10_000


class MemoryStore:
    """The last saves of players, by UUID, and of the world, under None. A lone server owns it."""

    def __init__(self) -> None:
        self._world = SaveData()
        self._players: dict[str, SaveData] = {}

    def get(self, uuid: str | None) -> SaveData:
        return self._world if uuid is None else self._players.get(uuid, SaveData())

    def put(self, uuid: str | None, save: SaveData) -> None:
        if uuid is None:
            self._world = save
            return
        self._players.pop(uuid, None)
        self._players[uuid] = save
        if len(self._players) > MAX_REMEMBERED_PLAYERS:
            del self._players[next(iter(self._players))]
