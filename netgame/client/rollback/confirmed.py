"""The server's frame for a tick, from the updates that have come."""

from typing import NamedTuple
from weakref import WeakValueDictionary

from netgame.client.rollback.frame import Entity, WorldFrame
from netgame.client.rollback.identities import Identities
from netgame.client.v3.players import PlayerStates
from netgame.client.v3.things import ThingCopies, ThingCopy
from netgame.game.player import Player
from netgame.game.records import Thing
from netgame.netcode.prediction import Prediction, withUnsent
from netgame.netcode.repeating import Repeater
from netgame.wire.record import Record

#: In a longer freeze, as for a transfer that hangs, the world's updates go on without the own player's.
FREEZE_SECONDS = 0.5


class Confirmed(NamedTuple):
    """A frame to roll back to."""

    tick: int
    frame: WorldFrame
    #: The number of the first move that the server has yet to step, and of the first that it still wants.
    nextMove: int
    wantedMove: int


class _Basis(NamedTuple):
    """The tick to confirm, and what was predicted for it; or for an earlier one, unless it `isCurrent`."""

    tick: int
    mine: WorldFrame
    isCurrent: bool


class ServerFrames:
    """Where a datagram or News has yet to come, the prediction stands in. A RollbackPlayer owns it."""

    def __init__(
        self,
        me: Player,
        others: PlayerStates,
        copies: ThingCopies,
        known: Identities,
        repeater: Repeater[Record],
    ) -> None:
        self._me, self._others, self._copies = me, others, copies
        self._identities, self._repeater = known, repeater
        #: The newest own state from the server, with its tick. None for a spectator.
        self.own: tuple[int, Record] | None = None
        #: The state of a new life, with its `Unsent` fields, until a frame has it.
        self.spawned: Record | None = None
        self._absentOwners: WeakValueDictionary[int, Player] = WeakValueDictionary()

    def newest(self, prediction: Prediction[WorldFrame] | None, series: int) -> Confirmed | None:
        """None while the rest of an update is awaited. It also matches new things with the provisional."""
        newest = self._others.newestTick
        if self.own is None:
            basis = _basis(newest, None)
            return Confirmed(newest, WorldFrame({}, self._things(basis, None)), newest, newest)
        (ownTick, state), me, trailer = self.own, self._me, self._others.trailers.get(self._me.id)
        isFrozen = newest - ownTick > FREEZE_SECONDS * me.world.tickRate
        if trailer and trailer.tick != ownTick:
            trailer = None
        if not (trailer or isFrozen or (self.spawned is not None and prediction)):
            return None
        basis = _basis(newest if isFrozen else ownTick, prediction)
        wanted, mine = ownTick - (trailer.overdue if trailer else 0), basis.mine.players.get(me.id)
        if isFrozen and mine and self.spawned is None:
            state = mine.value
        predicted = mine.value if mine else me.state
        state = withUnsent(state, predicted if self.spawned is None else self.spawned)
        command = self._repeater.idle if me.mobile else self._guess(trailer.command if trailer else None)
        players = self._players(basis) | {me.id: Entity(state, series, False, None, command)}
        things = self._things(basis, prediction) | self._unsettled(basis, wanted)
        self.spawned = None
        return Confirmed(basis.tick, WorldFrame(dict(sorted(players.items())), things), ownTick, wanted)

    def _players(self, basis: _Basis) -> dict[int, Entity[Record]]:
        world, trailers, players = self._me.world, self._others.trailers, {}
        for id, history in self._others.histories.items():
            if (player := world.players.get(id)) and player.team is not None and id in trailers:
                (at, state), trailer = history.sampleAt(basis.tick), trailers[id]
                mine = basis.mine.players.get(id)
                if mine and basis.isCurrent and at < basis.tick and not trailer.isRemote:
                    players[id] = mine
                else:
                    command = self._guess(trailer.command) if world.game.predictsOthers else None
                    state = withUnsent(state, mine.value) if mine else state
                    players[id] = Entity(state, trailer.jumps, trailer.isRemote, None, command)
        return players

    def _things(self, basis: _Basis, prediction: Prediction[WorldFrame] | None) -> dict[int, Entity[Thing]]:
        identities, tick, things = self._identities, basis.tick, {}
        there = {id: copy for id, copy in self._copies.predicted.items() if copy.existsAt(tick)}
        new = there.keys() - identities.objects.keys()
        origins = {id: origin for id in sorted(new) if (origin := there[id].origin)}
        formerIds = identities.match(dict(identities.provisional), origins)
        for id, copy in there.items():
            copy.thing = identities.objects.setdefault(id, copy.thing)
            (at, value), mine = copy.history.sampleAt(tick), basis.mine.things.get(formerIds.get(id, id))
            if copy.isRemote and mine and prediction and id not in new and id not in prediction.newest.things:
                copy.hiddenUntil = prediction.tick  # Its end has been shown, and would be again.
            if tick <= copy.hiddenUntil:
                continue
            isLost = at < tick and copy.isMoving and not copy.isRemote
            if not (isLost and basis.isCurrent) or id in new:
                value = withUnsent(value, mine.value) if mine else value
                things[id] = Entity(value, copy.jumps, copy.isRemote, self._ownerOf(copy))
            elif mine:
                things[id] = mine
        return things

    def _unsettled(self, basis: _Basis, wantedMove: int) -> dict[int, Entity[Thing]]:
        """The provisional things whose News may be on its way. One of an overdue move is made again."""
        settled, me = self._others.settledTick - (self._others.newestTick - basis.tick), self._me.id
        return {
            id: basis.mine.things[id]
            for id, (_, maker, tick) in self._identities.provisional.items()
            if id in basis.mine.things and tick > settled and not (maker == me and tick > wantedMove)
        }

    def _ownerOf(self, copy: ThingCopy) -> Player | None:
        """One who is out of sight is not `present`, and has only an id and a team."""
        if copy.owner is None:
            return None
        world, (id, team) = self._me.world, copy.owner
        if (owner := world.players.get(id)) is None:
            owner = self._absentOwners.get(id) or self._absentOwners.setdefault(id, Player(world, id, ""))
            owner.team, owner.present = team, False
        return owner

    def _guess(self, command: Record | None) -> Record | None:
        try:
            return None if command is None else self._repeater.guess(command)
        except Exception:  # It is for the server to report, and to drop that player.
            return None


def _basis(tick: int, prediction: Prediction[WorldFrame] | None) -> _Basis:
    if prediction is None or tick < prediction.baseTick:
        return _Basis(tick, WorldFrame({}, {}), False)
    return _Basis(tick, prediction.at(tick), tick <= prediction.tick)
