"""What `netgame player edit` and `netgame record edit` share, and how stored data is shown."""

import json
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy

import click
from twisted.internet.threads import deferToThreadPool

from netgame.cluster.link.operator import OperatorError, OperatorProtocol
from netgame.cluster.reports import CHANGED
from netgame.services.messages import Letter
from netgame.services.records import PLAYER, THING, splitKey
from netgame.simulation.saves import PLAYER_KEY
from netgame.util.gamejson import Json, JsonObject

#: `--set` does not depend on what it has read, so it reads again if the game was quicker.
SET_TRIES = 5
SET = click.Option(
    ["--set", "settings"],
    multiple=True,
    metavar="PATH=JSON",
    help="Set one value, such as bag.0.count=3 or 'title=\"Sir\"', and open no editor.",
)


async def editRecord(
    zeus: OperatorProtocol, key: str, settings: Sequence[str], start: JsonObject | None = None
) -> bool:
    """Returns whether anything was changed. `start` is for a record that is empty."""
    if settings:
        return await _applySettings(zeus, key, settings, start or {})
    return await _editInEditor(zeus, key, start or {})


def asText(data: object) -> str:
    """As ASCII, since it may hold players' text with a terminal's control codes in it."""
    return json.dumps(data, indent=2)


def describeLetter(letter: Letter) -> str:
    stored = json.loads(bytes(letter.data))
    way = f"back from {letter.to!r} ({letter.returned})" if letter.returned else f"from {letter.sender!r}"
    fate = "" if letter.error is None else f"\n  kept: {letter.error}"
    return f"{stored.get('class')} {json.dumps(stored.get('state'))} {way}{fate}"


async def _applySettings(
    zeus: OperatorProtocol, key: str, settings: Sequence[str], start: JsonObject
) -> bool:
    triesLeft = SET_TRIES
    while True:
        before, triesLeft = (await zeus.record(key)).data, triesLeft - 1
        try:
            return await _store(zeus, key, before, _withSettings(before or start, settings))
        except OperatorError as error:
            if str(error) != CHANGED or not triesLeft:
                raise


async def _editInEditor(zeus: OperatorProtocol, key: str, start: JsonObject) -> bool:
    before, reactor = (await zeus.record(key)).data, zeus.reactor
    shown = asText(before or start)
    text = await deferToThreadPool(reactor, reactor.getThreadPool(), click.edit, shown, extension=".json")
    if text is None:
        return False
    try:
        return await _store(zeus, key, before, _parse(text))
    except OperatorError as error:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".json", delete=False) as kept:
            kept.write(text)
        raise OperatorError(f"{error}. Your text is in {kept.name}") from None


async def _store(zeus: OperatorProtocol, key: str, before: JsonObject, after: JsonObject) -> bool:
    """Returns whether there was anything to store."""
    if asText(after) == asText(before):
        return False
    _checkEdit(key, before, after)
    await zeus.edit(key, before, after)
    return True


def _checkEdit(key: str, before: JsonObject, after: JsonObject) -> None:
    """Refuses an edit that would be stored, and have no effect."""

    def placeIn(data: JsonObject) -> list[object]:
        return [data.get(PLAYER_KEY, {}).get("state", {}).get(axis) for axis in "xyz"]

    kind = splitKey(key)[0]
    if kind == THING and (strays := sorted({*after} - {*before, "owner"})):
        raise OperatorError(f"a thing's fields are under state, as in state.{strays[0]}")
    with suppress(AttributeError):  # It has another shape, which the game will refuse.
        if kind == PLAYER and placeIn(before) != placeIn(after):
            raise OperatorError("a player's place is stored apart from their data; use `netgame player move`")


def _parse(text: str) -> JsonObject:
    try:
        data = json.loads(text)
    except ValueError as error:
        raise OperatorError(f"not JSON: {error}") from None
    if not isinstance(data, dict):
        raise OperatorError("the data must be a JSON object")
    return data


def _withSettings(before: JsonObject, settings: Sequence[str]) -> JsonObject:
    after = deepcopy(before)
    for setting in settings:
        path, _, text = setting.partition("=")
        try:
            value = json.loads(text)
        except ValueError:
            raise OperatorError(f"--set {setting}: write PATH=JSON, with text in double quotes") from None
        *outer, last = path.split(".")
        try:
            parent: Json = after
            for name in outer:
                parent = parent[int(name) if isinstance(parent, list) else name]
            parent[int(last) if isinstance(parent, list) else last] = value
        except (LookupError, TypeError, ValueError):
            raise OperatorError(f"--set {setting}: the data has no such place") from None
    return after
