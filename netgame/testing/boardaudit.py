"""The audit of boards: each lists the scores in the players' stored saves, and no others."""

from collections.abc import Callable

from netgame.services.boards import Sql
from netgame.util.gamejson import JsonObject


class BoardAudit:
    """An Audit owns it."""

    def __init__(self, database: Sql, require: Callable[[object, str, str], None]) -> None:
        self._database, self._require = database, require

    def written(self, player: str, before: JsonObject, after: JsonObject) -> None:
        """Check a player's entries, once a write has changed or deleted their data."""
        old, new = (data.get("netgame", {}).get("scores", {}) for data in (before, after))
        scores = new.get("boards", {})
        for board in old.get("boards", {}) | scores:
            query = "SELECT name, score FROM netgame_scores WHERE board = ? AND player = ?"
            listed = self._database.execute(query, (board, player))
            saved = [(new.get("name", ""), scores[board])] if board in scores else []
            if listed != saved:
                self._require(False, "true boards", f"{board} has {listed} for {player}, who saved {saved}")
