"""Running the game for one tick on the client's world."""

from collections.abc import Callable, Mapping

from netgame.client.localplayer import ClosedBorders, OwnMove, stepPlayer
from netgame.client.rollback.frame import Entity, WorldFrame
from netgame.client.rollback.identities import Identities
from netgame.client.v3.things import Origin
from netgame.game.player import Player
from netgame.game.records import NotPredicted, Thing, identify, overwriterFor
from netgame.game.schema import Schema
from netgame.game.world import indexOf
from netgame.netcode.horizon import Horizon
from netgame.netcode.repeating import Repeater
from netgame.protocol import v3
from netgame.util.throttledlog import ThrottledLog
from netgame.wire.codec import codecFor
from netgame.wire.record import Record, RecordError

#: In place of a player's id.
SIMULATE = 0


class WorldRunner:
    """Puts a frame into the world, runs the game, and takes the next. A RollbackPlayer owns it."""

    def __init__(
        self,
        me: Player,
        schema: Schema,
        moves: dict[int, OwnMove],
        border: ClosedBorders,
        identities: Identities,
        horizon: Horizon,
        seconds: Callable[[], float],
    ) -> None:
        self._me, self._world, self._schema, self._index = me, me.world, schema, indexOf(me.world)
        self._moves, self._border, self._identities = moves, border, identities
        self._log, self._index.predictor = ThrottledLog(seconds), self
        predicted = [kind for kind in schema.game.things if kind.PREDICTED]
        self._kinds = {kind: (codecFor(kind), overwriterFor(kind)) for kind in predicted}
        self._mutable = [kind for kind in predicted if codecFor(kind).holdsMutables]
        self.repeater: Repeater[Record] = Repeater(schema.command, me.world.game.repeat)
        #: By number: the own commands that differ from the moves, since the presses of late ones are due.
        self._withLatePresses: dict[int, Record] = {}
        self._latest, self._horizon, self._seconds = 0, horizon, seconds
        #: The things as the world has them; None for one that may be anything.
        self._loaded: Mapping[int, Entity[Thing] | None] = {}
        self._running = SIMULATE
        self._steady: dict[int, Record] = {}

    def startFrom(self, frame: WorldFrame, nextMove: int) -> None:
        """The server has confirmed this one."""
        self._withLatePresses, self._steady = {}, {}
        due = [move.command for number, move in self._moves.items() if number < nextMove]
        while due and (move := self._moves.get(nextMove)):
            due.append(move.command)
            self._withLatePresses[nextMove], count = self.repeater.withPresses(
                move.command, due, move.command
            )
            due, nextMove = due[count:], nextMove + 1
        self._index.hasCopies = any(each.isRemote for entities in frame for each in entities.values())

    def step(self, frame: WorldFrame, tick: int) -> WorldFrame:
        """An error leaves out `simulate` or that move. It may come of a state that the server never has."""
        world, failed = self._world, set[int]()
        now, world.tick, started = world.tick, tick, self._seconds()
        try:
            while True:
                world.isReplay, self._latest = tick <= self._latest, max(tick, self._latest)
                self.loadThings(frame, self._identities.objects)
                try:
                    return self._run(frame, tick, failed)
                except Exception as error:
                    self._loaded = dict.fromkeys(id for id, each in world.things.items() if each.PREDICTED)
                    if self._running in failed or (
                        self._running == self._me.id and type(error) is NotPredicted
                    ):
                        raise
                    self._log.failure("Error in the game's prediction")
                    failed.add(self._running)
        finally:
            world.tick, world.isReplay, world.mover, self._index.touched.isStepping = now, False, None, False
            self._horizon.tickPredicted(started, self._seconds())

    def loadThings(self, frame: WorldFrame, objects: dict[int, Thing]) -> None:
        index, loaded = self._index, self._loaded
        if loaded is frame.things:
            return
        for id in loaded.keys() - frame.things.keys():
            index.remove(id)
        for id, entity in frame.things.items():
            thing, isThere = objects[id], index.things.get(id) is objects[id]
            if not (isThere and loaded.get(id) is entity):
                codec, overwrite = self._kinds[type(thing)]
                overwrite(thing, codec.clone(entity.value))
                identify(thing, id, entity.owner)
                thing.__dict__.update(_jumps=entity.jumps, _isCopy=entity.isRemote)
                index.touched.add(id)
            if not isThere:
                index.add(thing)
        index.takeChanged()
        self._loaded = frame.things

    def unload(self, id: int) -> None:
        """Before that id's object is replaced."""
        self._index.remove(id)
        self._loaded = {**self._loaded, id: None}

    def addThing(self, thing: Thing, owner: Player | None) -> None:
        self._schema.checkListed(thing)
        if self._index.things.get(thing.id) is thing:
            raise ValueError(f"this {type(thing).__name__} is in the world already")
        id = self._identities.made(thing, Origin(type(thing), self._running, self._world.tick))
        identify(thing, id, owner or thing.owner)
        self._index.add(thing)

    def removeThing(self, thing: Thing) -> None:
        if self._index.things.get(thing.id) is thing and not thing.isRemote:
            self._index.remove(thing.id)

    def _run(self, frame: WorldFrame, tick: int, failed: set[int]) -> WorldFrame:
        world, me, before = self._world, self._me, frame.players
        present, clone, fit = self._index.players, self._schema.state.clone, self._fit
        for id, player in present.items():
            entity, own = before.get(id), player.__dict__
            own["state"], own["isRemote"] = (
                (clone(entity.value), entity.isRemote) if entity else (None, False)
            )
        commands: dict[int, Record] = {}
        for id, entity in before.items():
            if entity.command is None or id in failed or id not in present:
                continue
            self._running, player, command = id, present[id], entity.command
            bounds = self._border.bounds if player is me else None
            if player is me and me.mobile:
                command = self._ownCommand(tick - 1, command)
            else:
                commands[id] = self._following(id, command)
            state = player.state if player.state == entity.value else fit(player.state, entity)
            player.__dict__["state"] = fit(stepPlayer(player, state, command, bounds), entity)
        self._running, world.mover, self._index.touched.isStepping = SIMULATE, None, True
        if SIMULATE not in failed:
            world.game.simulate(world)
        self._index.touched.isStepping, players = False, dict(before)
        for id, entity in before.items():
            if id in present and not entity.isRemote:
                state = fit(present[id].state, entity)
                players[id] = Entity(state, entity.jumps, False, None, commands.get(id, entity.command))
        return WorldFrame(players, self._takeThings(frame.things))

    def _fit(self, state: Record, before: Entity[Record]) -> Record:
        """A value may leave its range where the server's `tick` would step in. The last one stands."""
        try:
            return self._schema.quantizeState(state)
        except RecordError:
            return self._schema.state.clone(before.value)

    def _following(self, id: int, command: Record) -> Record:
        """The guess after a guess is mostly the same again."""
        if self._steady.get(id) is not command:
            if (guess := self.repeater.guess(command)) != command:
                return guess
            self._steady[id] = command
        return command

    def _ownCommand(self, number: int, otherwise: Record) -> Record:
        move = self._moves.get(number)
        return self._withLatePresses.get(number, move.command if move else otherwise)

    def _takeThings(self, before: dict[int, Entity[Thing]]) -> dict[int, Entity[Thing]]:
        index, things, kinds = self._index, dict(before), self._kinds
        for id in index.takeChanged().union(*map(index.things.ofKind, self._mutable)):
            thing, old = index.things.get(id), before.get(id)
            if thing is None:
                things.pop(id, None)
            elif kind := kinds.get(type(thing)):
                codec, overwrite = kind
                if old is None or not old.isRemote:
                    own = thing.__dict__
                    try:
                        value = codec.quantize(thing)
                        things[id] = old = Entity(
                            value, own.get("_jumps", 0) & v3.JUMPS, False, own["_owner"]
                        )
                    except RecordError:  # As in `_fit`.
                        if old is None:
                            index.remove(id)
                            continue
                overwrite(thing, codec.clone(old.value) if codec.holdsMutables else old.value)
        self._loaded = things
        return things
