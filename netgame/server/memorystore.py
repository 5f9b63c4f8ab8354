"""Where a server without a store keeps its saves."""

from typing import Any

import msgspec

from netgame.util.location import Location
from netgame.util.payload import SaveData

MAX_REMEMBERED_PLAYERS = 10_000


class MemoryStore:
    """The last saves of players, by UUID, and of the world, under None. A lone server owns it."""

    def __init__(self) -> None:
        self._world = SaveData()
        self._players: dict[str, SaveData] = {}

    def get(self, uuid: str | None) -> SaveData:
        return self._world if uuid is None else self._players.get(uuid, SaveData())

    def load(self, uuid: str | None) -> tuple[dict[str, Any], Location | None]:
        snapshot = self.get(uuid)
        return msgspec.json.decode(snapshot.data), snapshot.loc

    def put(self, uuid: str | None, snapshot: SaveData) -> None:
        if uuid is None:
            self._world = snapshot
            return
        self._players.pop(uuid, None)
        self._players[uuid] = snapshot
        if len(self._players) > MAX_REMEMBERED_PLAYERS:
            del self._players[next(iter(self._players))]
