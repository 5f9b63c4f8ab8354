"""The audit of durable mail: a letter is stored once, and goes only when its recipient has taken it."""

from collections import Counter
from collections.abc import Callable, Iterable

import msgspec

from netgame.services.records import joinKey
from netgame.util.gamejson import JsonObject
from netgame.zeus.stores.base import ChangeSet

#: The kind of a letter's key in `Audit.data`.
MAIL = "mail"


class MailAudit:
    """An Audit owns it. It keeps the letters that wait in `data`, for the game's rule."""

    def __init__(
        self, data: dict[str, JsonObject], require: Callable[[object, str, str], None], counts: Counter[str]
    ) -> None:
        self._data, self._require, self._counts = data, require, counts
        #: By address and number.
        self._waiting: dict[str, dict[int, JsonObject]] = {}
        self._offered: set[int] = set()
        self._gone: set[int] = set()

    def unhandled(self) -> set[str]:
        """The letters that wait, but for those whose handler has raised."""
        return {
            f"letter {number} for {address}"
            for address, letters in self._waiting.items()
            for number, letter in letters.items()
            if not letter.get("error")
        }

    def offered(self, takes: Iterable[tuple[str, int]]) -> None:
        self._offered.update(number for _, number in takes)

    def written(self, changes: ChangeSet) -> bool:
        """Whether a letter has come or gone."""
        hasChanged = False
        boxes = {record.key: record.mail for record in changes.records} | dict.fromkeys(changes.deleted)
        for address, mail in boxes.items():
            old = self._waiting.pop(address, {})
            new = {letter["number"]: letter for letter in msgspec.json.decode(mail or "[]")}
            if new:
                self._waiting[address] = new
            hasChanged |= old.keys() != new.keys()
            for number in old.keys() - new.keys():
                isTaken = number in self._offered or address in changes.deleted
                self._require(isTaken, "no loss", f"letter {number} for {address} went without being taken")
                self._offered.discard(number)
                self._gone.add(number)
                self._data.pop(joinKey(MAIL, str(number)), None)
            for number in new.keys() - old.keys():
                key = joinKey(MAIL, str(number))
                isNew = number not in self._gone and key not in self._data
                self._require(isNew, "one meaning", f"two letters have had the number {number}")
                self._data[key] = new[number]["data"]
                self._counts["letters"] += 1
                self._counts["returned letters"] += bool(new[number].get("returned"))
        return hasChanged
