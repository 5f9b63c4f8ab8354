"""The saves that a world's hooks ask for, and the one that a hook makes of all that it has changed."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol, TypeAlias, cast

from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from netgame.game.player import Player
from netgame.game.records import Thing
from netgame.game.rules import Game
from netgame.game.world import World
from netgame.services.messages import Extras
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.roster import Roster
from netgame.simulation.savedthings import SavedThings, SavesOfThings
from netgame.simulation.saves import SavedPlayer
from netgame.simulation.things import ThingTracker
from netgame.simulation.trackedthing import TrackedThing
from netgame.undo.changes import addedParts, changedBy, formerParts, partsOf
from netgame.undo.transaction import Transaction, afterHook, current, onCommit, onUndo
from netgame.wire.record import Record

#: Stores data that has been taken already, and then fires the Deferred with whether it is stored.
PendingSave: TypeAlias = Callable[[Deferred[bool]], None]
Subject: TypeAlias = Player | Thing | World


class SaveHost(Protocol):
    """The part of a WorldHost that stores."""

    def __call__(
        self, players: list[PlayerSimulation], withWorld: bool, things: SavesOfThings, extras: Extras | None
    ) -> PendingSave: ...


class _Asked(NamedTuple):
    """A save that waits for its hook to return. One that is yet to be taken has no `pending`."""

    saves: "WorldSaves"
    #: With the ids of things.
    subjects: list[Subject | int]
    extras: Extras | None
    pending: PendingSave | None


class WorldSaves:
    """A Simulation owns it."""

    def __init__(
        self, world: World, roster: Roster, things: ThingTracker, saved: SavedThings, host: SaveHost
    ) -> None:
        self._world, self._roster, self._things, self._saved, self._host = world, roster, things, saved, host
        self._isMerging = False

    def now(
        self,
        players: list[PlayerSimulation],
        withWorld: bool,
        takeThings: Callable[[], SavesOfThings] = dict,
        extras: Extras | None = None,
    ) -> Deferred[bool]:
        """The data is taken now, and stored when the running hook has returned."""
        with Transaction() as transaction:
            for each in players:
                each.checkState()
                each.hooks.allowSaves()
            if withWorld:
                self._things.checkChanged(transaction.outer)
            things = takeThings()
            subjects: list[Subject | int] = [
                *(it.player for it in players),
                *things,
                *[self._world] * withWorld,
            ]
            return _ask(
                transaction, _Asked(self, subjects, extras, self._host(players, withWorld, things, extras))
            )

    def atEnd(self, subjects: Iterable[Subject | int], extras: Extras | None) -> Deferred[bool]:
        """Have the running hook make one save: of these, of all that it changes, and of all that it saves."""
        if self._isMerging:
            raise RuntimeError("saving cannot post durable mail, which would call it again")
        with Transaction() as transaction:
            transaction.closing = [self.merge]
            return _ask(transaction, _Asked(self, list(subjects), extras, None))

    def merge(self, transaction: Transaction) -> None:
        """Take that save now. Or a crash could leave half of what the hook has done."""
        saves = cast(list[tuple[object, _Asked, Deferred[bool]]], transaction.saves)
        asked = [(each, result) for _, each, result in saves if each.saves is self]
        if all(each.pending for each, _ in asked):
            return
        saves[:] = [each for each in saves if each[1].saves is not self]
        named = [*(subject for each, _ in asked for subject in each.subjects), *self._changed(transaction)]
        for each in named:
            if isinstance(each, Player) and each.present and each.world is not self._world:
                raise TypeError(
                    f"one save cannot hold {each!r}, who is in another world; post to them instead"
                )
        found = (self._roster.find(each) for each in named if isinstance(each, Player) and each.present)
        players = [each for each in dict.fromkeys(found) if each and not each.player.isBot]
        ids = [
            each.id if isinstance(each, Thing) else each for each in named if isinstance(each, Thing | int)
        ]
        parts, extras = [each.extras for each, _ in asked if each.extras], Extras()
        for part in parts:
            extras.posts += part.posts
            extras.takes += part.takes
            extras.shared += part.shared

        def answer(outcome: bool | Failure) -> None:
            for _, result in asked:
                result.errback(outcome) if isinstance(outcome, Failure) else result.callback(outcome)

        self._isMerging = True
        try:
            withWorld = any(each is self._world for each in named)
            merged = self.now(players, withWorld, lambda: self._saved.takeIds(ids), extras if parts else None)
        finally:
            self._isMerging = False
        onCommit(merged.addCallbacks, answer, answer)

    def _changed(self, transaction: Transaction) -> Iterator[Subject | int]:
        """The players, things and world that it has changed."""
        parts: set[int] = set()
        #: A plain list or dict is a new one, or one that the game keeps in an attribute.
        plain: set[int] = set()
        for each in changedBy(transaction):
            if isinstance(each, dict) and type(each) is dict and "_touched" in each:  # A thing's attributes.
                each = self._world.things.get(each["_id"])
            if isinstance(each, Thing | TrackedThing):
                yield from self._withThing(each if isinstance(each, Thing) else each.thing, each.id)
            elif isinstance(each, Player | World):
                yield each
            elif isinstance(each, SavedPlayer):  # As by a score.
                yield from (it.player for it in self._roster.values() if it.saved is each)
            elif isinstance(each, list | dict | Record):
                parts.add(id(each))
                if type(each) in (list, dict):
                    plain.add(id(each))
        if shared := (parts - plain).intersection(addedParts(transaction)):  # Each may have two holders now.
            for subject in cast(list[Subject], list(current.reached.values())):
                if not shared.isdisjoint(partsOf(_contentsOf(subject))):
                    yield from self._holding(subject)
        parts.difference_update(partsOf(transaction.apart))
        if len(parts) > 1:  # What was in a changed part is found with that, and may be in no holder by now.
            parts.difference_update(formerParts(transaction))
        for subject in self._holders() if parts else ():
            before = len(parts)
            for part in partsOf(_contentsOf(subject)):
                parts.discard(part)
                if not parts:
                    break
            if len(parts) < before:
                yield from self._holding(subject)
            if not parts:
                return

    def _holding(self, subject: Subject) -> list[Subject | int]:
        if not isinstance(subject, Thing):
            return [subject]
        return self._withThing(subject, subject.id) if self._world.things.get(subject.id) is subject else []

    def _withThing(self, thing: Thing, id: int) -> list[Subject | int]:
        """One that is not stored by itself counts as its world, which `saving` may put it into."""
        if thing.SAVED:
            return [id]
        return [self._world] if self._world.room or type(self._world.game).saving is not Game.saving else []

    def _holders(self) -> Iterator[Subject]:
        """Those that a changed list, dict or record may be in, the likeliest first."""
        world, reached = self._world, current.reached
        yield from [each for each in reached.values() if isinstance(each, Player | Thing)]
        compared = [*map(self._things.tracked.__getitem__, self._things.compared)]
        yield from [each.thing for each in compared if each.thing != each.last]
        yield from [each for each in reached.values() if isinstance(each, World)]
        yield from [each for each in world.players.values() if id(each) not in reached]
        yield from [world] * (id(world) not in reached)
        yield from [each.thing for each in compared]  # It may have been changed back within this tick.


def _contentsOf(subject: Subject) -> list[object]:
    if isinstance(subject, Thing):
        return [subject]
    return [vars(subject)["_data"], subject.state if isinstance(subject, Player) else None]


def _ask(transaction: Transaction, asked: _Asked) -> Deferred[bool]:
    result: Deferred[bool] = Deferred()
    transaction.saves.append((_queue, asked, result))
    onUndo(afterHook, result.callback, False)
    return result


def _queue(asked: _Asked, result: Deferred[bool]) -> None:
    assert asked.pending
    asked.pending(result)
