"""An operator's edit of a player, a world or a thing that a shard has."""

from collections.abc import Callable

from msgspec import Raw, json
from twisted.internet.defer import Deferred, succeed

from netgame.cluster.reports import CHANGED, NOT_NOW
from netgame.game.player import Player
from netgame.services.boards import scoresIn
from netgame.shard.things import ShardThings
from netgame.simulation.saves import PLAYER_KEY, loadWorld
from netgame.simulation.world import Simulation
from netgame.undo.tracking import tracked
from netgame.undo.transaction import Transaction, remember
from netgame.util.gamejson import JsonObject

OVERWRITTEN = "the game's `saving` writes over that edit; kick the player or stop the shard, and edit it then"
OWN_PART = f'of "{PLAYER_KEY}", only the scores can be edited while the player is online; kick them first'


def editPlayer(simulation: Simulation, player: Player, before: Raw, after: Raw) -> Deferred[str | None]:
    own, old, new = simulation.roster[player.id], json.decode(before), json.decode(after)
    if _ownPart(old) != _ownPart(new):
        return succeed(OWN_PART)

    def change() -> None:
        remember(own.saved, "scores")
        own.saved.scores = scoresIn(bytes(after))
        _refill(player.data, {key: value for key, value in new.items() if key != PLAYER_KEY})

    def read() -> object:
        return _editable(json.encode(own.savedData()))

    return _edit(
        read, _editable(before), _editable(after), change, lambda: simulation.saves.now([own], False)
    )


def editWorld(simulation: Simulation, before: Raw, after: Raw) -> Deferred[str | None]:
    if not simulation.saved.isStarted:
        return succeed("that world has not started; stop its shard, and edit it then")

    def change() -> None:
        _refill(simulation.world.data, loadWorld(simulation.game, json.decode(after)))

    def read() -> object:
        return json.decode(json.encode(simulation.savedData()))

    return _edit(
        read, json.decode(before), json.decode(after), change, lambda: simulation.saves.now([], True)
    )


def editThing(things: ShardThings, id: int, before: Raw, after: Raw) -> Deferred[str | None]:
    if (data := things.dataOf(id)) is None:
        return succeed(NOT_NOW)
    if json.decode(data) != json.decode(before):
        things.saveNow(id)  # So that the next reading is of what is here.
        return succeed(CHANGED)
    return things.replace(id, bytes(after)).addCallback(_problem)


def _edit(
    read: Callable[[], object],
    before: object,
    after: object,
    change: Callable[[], None],
    save: Callable[[], Deferred[bool]],
) -> Deferred[str | None]:
    if read() != before:  # It is saved, so that the next reading is of what is here.
        return save().addCallback(lambda _: CHANGED)
    with Transaction() as transaction:
        change()
        transaction.cancelled = read() != after
        return succeed(OVERWRITTEN) if transaction.cancelled else save().addCallback(_problem)


def _problem(isStored: bool) -> str | None:
    return None if isStored else "Zeus refused the shard's save, so nothing was stored"


def _refill(data: JsonObject, new: JsonObject) -> None:
    """In place, since the game may hold it."""
    data.clear()
    data.update(tracked(new))


def _ownPart(data: JsonObject) -> JsonObject:
    return {key: value for key, value in data.get(PLAYER_KEY, {}).items() if key != "scores"}


def _editable(data: bytes | Raw) -> object:
    """Without the state, which changes with every step."""
    return json.decode(data) | {PLAYER_KEY: scoresIn(bytes(data))}
