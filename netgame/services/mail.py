"""The letters that wait in each record.

They change only with a save, in the same write, so they are fenced and stored as that is.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum

import msgspec
from msgspec.structs import replace
from twisted.logger import Logger

from netgame.services import messages as m
from netgame.services.mailbox import Mailbox, encodeLetters, isOverLimit, lettersOf
from netgame.services.numbers import RisingNumbers
from netgame.services.records import PLAYER, THING, UUID_PATTERN, WORLD, Records, StoredRecord, splitKey

PAGE_LETTERS = 50

log = Logger()


class ReturnReason(StrEnum):
    """Why durable mail has come back."""

    NO_RECIPIENT = "NO_RECIPIENT"
    MAILBOX_FULL = "MAILBOX_FULL"
    #: Its handler had raised, and an operator sent it back.
    REFUSED = "REFUSED"


class Mailboxes:
    """The Services own it. `fallback` is the world that takes a letter whose sender has gone too."""

    def __init__(
        self, records: Records, numbers: RisingNumbers, tell: Callable[[str | None, m.ServiceBody], None]
    ) -> None:
        self._records, self._numbers, self._tell = records, numbers, tell
        #: Zeus sets it. The world of a shard that has gone is still stored, and would never read its mail.
        self.hasShard: Callable[[str], bool] = lambda name: True

    def keysFor(self, posts: Iterable[m.Letter], removed: Iterable[StoredRecord], fallback: str) -> list[str]:
        """The records that must be fetched, for `post` and `returnAll`."""
        letters = [*posts, *(letter for record in removed for letter in lettersOf(record) or ())]
        keys = {key for letter in letters for key in (letter.to, letter.sender, fallback)}
        return sorted(key for key in keys if re.match(UUID_PATTERN, key) or splitKey(key)[0] == WORLD)

    def holds(self, takes: Sequence[tuple[str, int]], saved: Iterable[StoredRecord]) -> bool:
        """Safety: a letter is taken once, and only with a save of its recipient."""
        waiting = {(record.key, each.number) for record in saved for each in lettersOf(record) or ()}
        return len(waiting.intersection(takes)) == len(takes)

    def take(self, takes: Sequence[tuple[str, int]]) -> None:
        taken = set(takes)
        for record in filter(None, map(self._records.get, dict(takes))):
            self._write(
                record, [it for it in lettersOf(record) or () if (record.key, it.number) not in taken]
            )

    def post(self, letters: Iterable[m.Letter], fallback: str) -> None:
        boxes: dict[str, Mailbox] = {}
        for each in letters:
            letter = m.Letter(each.to, each.sender, each.data, returned=each.returned)
            if not letter.returned:
                isThere = splitKey(letter.to)[0] in (PLAYER, THING) and self._reachable(letter.to)
                if isThere and self._add(boxes, letter.to, letter):
                    continue
                letter.returned = ReturnReason.MAILBOX_FULL if isThere else ReturnReason.NO_RECIPIENT
            self._return(boxes, letter, fallback)
        for box in [each for each in boxes.values() if each.letters]:
            self._write(box.record, box.letters)
            self.announce(box.record, retry=False)

    def returnAll(self, removed: StoredRecord, fallback: str) -> None:
        letters, removed.mail = lettersOf(removed) or [], None
        self.sendBack(letters, fallback)

    def sendBack(
        self, letters: list[m.Letter], fallback: str, reason: str = ReturnReason.NO_RECIPIENT
    ) -> None:
        self.post([replace(each, returned=each.returned or reason) for each in letters], fallback)

    def announce(self, record: StoredRecord, retry: bool = True) -> None:
        if record.mail:
            self._tell(_ownerOf(record), m.MailWaiting(record.key, retry))

    def fetch(self, server: str, request: m.FetchMail) -> None:
        record = self._records.get(request.address)
        letters = lettersOf(record) or [] if record and _ownerOf(record) == server else []
        due = [it for it in letters if it.number > request.after and (request.retry or it.error is None)]
        kept = [it for it in letters if it.returned and it.error is not None]
        isClogged = isOverLimit(len(kept) + 1, sum(len(it.data) for it in kept))
        self._tell(
            server, m.answer(request, m.MailPage(due[:PAGE_LETTERS], len(due) > PAGE_LETTERS, isClogged))
        )

    def failed(self, server: str, report: m.MailFailed) -> None:
        record = self._records.get(report.address)
        if record and _ownerOf(record) == server and (letters := lettersOf(record)):
            marked = [replace(it, error=report.errors.get(it.number, it.error)) for it in letters]
            self._write(record, marked)

    def _reachable(self, address: str) -> StoredRecord | None:
        """A guest has no mailbox, since their record goes when they leave."""
        record, (kind, name) = self._records.get(address), splitKey(address)
        isThere = record and record.data and not (record.guest or (kind == PLAYER and record.isBlank))
        return record if isThere and (kind != WORLD or self.hasShard(name)) else None

    def _return(self, boxes: dict[str, Mailbox], letter: m.Letter, fallback: str) -> None:
        if not any(self._add(boxes, home, letter) for home in (letter.sender, fallback)):
            text = "No mailbox has room for mail that has come back, so it is lost: {letter!r}"
            log.error(text, letter=msgspec.json.encode(letter))

    def _add(self, boxes: dict[str, Mailbox], address: str, letter: m.Letter) -> bool:
        if not (record := self._reachable(address)):
            return False
        box = boxes.get(record.key) or Mailbox(record)
        if hasRoom := box.hasRoomFor(letter):
            box.add(replace(letter, number=self._numbers.take()))
        boxes[record.key] = box
        return hasRoom

    def _write(self, record: StoredRecord, letters: list[m.Letter]) -> None:
        if (mail := encodeLetters(letters)) != record.mail:
            record.mail = mail
            self._records.touch(record)


def _ownerOf(record: StoredRecord) -> str | None:
    kind, name = splitKey(record.key)
    return name if kind == WORLD else record.owner
