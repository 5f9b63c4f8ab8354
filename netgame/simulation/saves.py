"""What a game's saves hold besides its own data, and bringing an older one up to date."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from netgame.game.rules import Game
from netgame.game.saved import Saved, SaveError
from netgame.simulation.savedstate import asJson
from netgame.undo.tracking import hasChanged
from netgame.undo.transaction import Transaction
from netgame.util.gamejson import JsonObject
from netgame.util.location import Location
from netgame.util.payload import (
    MAX_PAYLOAD_BYTES,
    MAX_WORLD_BYTES,
    VERSION_KEY,
    PayloadError,
    checkLocation,
    pack,
)

#: The key of a player's stored data that holds their team, state and versions.
PLAYER_KEY = "netgame"


def readWorld(stored: JsonObject) -> Saved:
    data = dict(stored)
    return Saved("world", data.pop(VERSION_KEY, 1), data)


def loadWorld(game: Game, stored: JsonObject) -> JsonObject:
    """`world.data`. Raises SaveError, or what `migrate` does."""
    saved = readWorld(stored)
    return _upToDate(game, saved).data if saved.data else {}


def checkVersion(game: Game, saved: Saved) -> None:
    """Raises SaveError for a save from a newer version."""
    if saved.version > game.saveVersion:
        raise SaveError(
            f"this {saved.kind} was saved by version {saved.version} of the game, but {type(game).__name__}"
            f".saveVersion is {game.saveVersion}; run the newer game"
        )


def storeWorld(game: Game, data: JsonObject) -> JsonObject:
    _checkFree(data, "world.data", VERSION_KEY, "its version")
    return data if game.saveVersion == 1 else _with(data, VERSION_KEY, game.saveVersion)


def readPlayer(teams: Sequence[str], stored: JsonObject, location: Location | None) -> Saved:
    data = dict(stored)
    own = data.pop(PLAYER_KEY, {})
    if isinstance(team := own.get("team"), int):
        team = teams[team] if team < len(teams) else f"team {team}" if team else None
    return Saved("player", own.get("version", 1), data, own.get("state", {}), team, location)


def loadPlayer(game: Game, stored: JsonObject, location: Location | None) -> tuple[Saved, Sequence[str]]:
    """The save, whose `version` is still the stored one, and its SavedState's `format1`.

    Raises as `loadWorld` does.
    """
    if not stored:
        return Saved("player", game.saveVersion, {}, location=location), ()
    own, old = stored.get(PLAYER_KEY, {}), readPlayer(game.teams, stored, location)
    state = old.state
    saved = _upToDate(game, replace(old, state=state or own.get("defaults", {})))
    if not state:
        saved.state = {}
    if saved.team is not None and game.teams and saved.team not in game.teams:
        raise misfit(game, f"team: there is no {saved.team!r}")
    if location is not None and saved.location == location:
        # The place is stored apart from the state, and follows a migration that moves the state.
        moved = {axis: at for axis in "xyz" if (at := saved.state.get(axis)) != state.get(axis)}
        moved = {axis: at for axis, at in moved.items() if axis in state and isinstance(at, int | float)}
        saved.location = msgspec.structs.replace(location, **moved)
    return saved, own.get("format1", [""])


def isTooNew(game: Game, stored: JsonObject) -> bool:
    return readPlayer(game.teams, stored, None).version > game.saveVersion


def storePlayer(game: Game, data: JsonObject, own: JsonObject) -> JsonObject:
    _checkFree(data, "player.data", PLAYER_KEY, "the state")
    return _with(data, PLAYER_KEY, {"version": game.saveVersion} | own)


def misfit(game: Game, problem: str) -> SaveError:
    name = type(game).__name__
    return SaveError(
        f"a saved value no longer fits: {problem}; raise {name}.saveVersion, and convert it in {name}.migrate"
    )


def _upToDate(game: Game, saved: Saved) -> Saved:
    version = saved.version
    checkVersion(game, saved)
    if version == game.saveVersion:
        return saved
    saved = _copyOf(saved)
    with Transaction() as transaction:
        game.migrate(saved)
        if hasChanged(transaction):
            # It would be done again whenever this save is not stored afterwards.
            raise SaveError(
                "migrate may change only `saved`; leave a note in saved.data, for joined or start"
            )
    saved.version = version
    return _copyOf(saved)


def _copyOf(saved: Saved) -> Saved:
    """Raises PayloadError for what could not be stored."""
    limit = MAX_WORLD_BYTES if saved.kind == "world" else MAX_PAYLOAD_BYTES
    data = msgspec.json.decode(pack(saved.data, "saved.data", limit))
    state = msgspec.json.decode(pack(asJson(saved.state), "saved.state"))
    location = saved.location and checkLocation(saved.location)
    return Saved(saved.kind, saved.version, data, state, saved.team, location)


def _checkFree(data: JsonObject, name: str, key: str, what: str) -> None:
    if key in data:
        raise PayloadError(f"{name}[{key!r}] is where {what} is saved; choose another key")


def _with(data: JsonObject, key: str, value: object) -> JsonObject:
    """Through dict's own `items`, since storing data is not a hook's reading of it."""
    return dict(dict.items(data)) | {key: value}
