"""One player's part in a simulation: their moves, their past and their lives."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import Protocol

from netgame.game.bounds import Bounds
from netgame.game.player import Autopilot, Player, setAuthority
from netgame.game.protocol import GameServerProtocol
from netgame.game.records import Message, Thing
from netgame.game.rules import Game
from netgame.game.schema import Schema
from netgame.game.types import MaybeNone
from netgame.game.world import World, indexOf
from netgame.netcode.moves import MoveQueue
from netgame.netcode.repeating import RepeatingMoveQueue
from netgame.netcode.timeline import Timeline
from netgame.protocol.identity import Identity
from netgame.protocol.v3 import MAX_OVERDUE
from netgame.simulation.departed import DepartedPlayer
from netgame.simulation.playerhooks import PlayerHooks
from netgame.simulation.roster import Roster
from netgame.simulation.saves import SavedPlayer
from netgame.simulation.sight import Sight
from netgame.simulation.stepping import checkChangesInPlace
from netgame.simulation.things import ThingTracker
from netgame.simulation.transferdelay import TransferDelay
from netgame.simulation.viewer import Viewer
from netgame.undo.tracking import tracked
from netgame.undo.transaction import Transaction, onCommit, remember
from netgame.util.gamejson import JsonObject
from netgame.util.location import Location
from netgame.util.reactor import Reactor
from netgame.util.throttledlog import ThrottledLog
from netgame.wire.record import Record, RecordError

#: How far behind their own player a client is taken to draw the others, unless it says.
DEFAULT_VIEW_LAG_SECONDS = 0.1

#: For the server's own change, which no hook can undo.
_assign = object.__setattr__


class WorldParts(Protocol):
    """What a player needs of their Simulation."""

    reactor: Reactor
    log: ThrottledLog
    schema: Schema
    world: World
    game: Game
    roster: Roster
    things: ThingTracker
    move: Callable[[PlayerSimulation, Location], None]


class PlayerSimulation:
    """Makes a Player from a save, and is its authority. The world's Roster owns it.

    `quantized` is the state as clients get it, and `player.state` a copy that the game may change.
    """

    # What each tick reads. Past 30 other attributes, an object gets a slower dict of its own.
    __slots__ = (
        "__dict__", "__weakref__", "_clone", "_game", "_index", "_quantize", "_schema", "_stepTransaction",
        "_watchesMoves", "_world", "bounds", "history", "life", "moves", "player", "quantized", "sight",
        "viewLag", "viewer",
    )  # fmt: skip

    def __init__(self, simulation: WorldParts, id: int, identity: Identity, saved: SavedPlayer) -> None:
        self._world, self._game, self._roster = simulation.world, simulation.game, simulation.roster
        self._sendTo, self._schema, self._log = simulation.move, simulation.schema, simulation.log
        self._things, self._index = simulation.things, indexOf(self._world)
        self._quantize, self._clone = self._schema.quantizeState, self._schema.state.clone
        self._watchesMoves = type(self._game).moved is not Game.moved
        #: Used for every `step`, since making one would add a tenth to a move's cost.
        self._stepTransaction = Transaction()
        self.saved = saved
        self.player: Player = Player(self._world, id, identity.name)
        self.player.uuid, self.player.isGuest = identity.uuid, identity.isGuest
        #: `player.data`, which the game cannot reach while the player is frozen.
        self.data = self.player.data
        self.data.update(tracked(saved.takeData()))
        self.hooks = PlayerHooks(self.player, self._roster, simulation.reactor, self._log)
        self.guard = self.hooks.guard
        self.viewer = Viewer()
        codec, rate = self._schema.command, self._world.tickRate
        self.moves: MoveQueue[Record] = (
            RepeatingMoveQueue(codec, rate, self._game.repeat, MAX_OVERDUE)
            if self._schema.predictsWorld
            else MoveQueue(codec, rate)
        )
        self.history = self._newHistory()
        self.sight = Sight(id, 2 * self._world.tickRate + 2) if self._roster.sightings else None
        #: Whether they have been transferred to another shard of this world.
        self.isHandedOver = False
        self.transferDelay = TransferDelay()
        #: Set while a border is closed to them.
        self.bounds: Bounds | None = None
        #: Whether a life has begun in another place, since whoever watches the borders cleared this.
        self.hasJumped = False
        #: Whether they come as a spectator, even in a game without teams.
        self.comesToWatch = False
        self.quantized: Record | MaybeNone = None
        #: Counts the ticks that had a spawn or a teleport. It starts from the clock, to rise after a crash.
        self.life, self._lifeTick = self._world.tick, -1
        self.lifeStart, self._toldName = -inf, identity.name
        #: The tick of the first update that their viewer gets.
        self.firstTick = 0
        self.viewLag = DEFAULT_VIEW_LAG_SECONDS
        self.isHandlingMessage = False
        setAuthority(self.player, self)

    def meetOthers(self) -> None:
        """Introduce the player and the others to each other, and spawn the player if they have a team."""
        player, roster, teams = self.player, self._roster, self._game.teams
        self._hearOfOthers()
        hasTeam = self.saved.team is not None or not (teams or self.comesToWatch)
        if player.team is None and self._mayPlay and hasTeam:
            self.joinTeam(teams.index(self.saved.team) if teams else 0)
        else:  # With a radius, whoever knows of a newcomer has been introduced on their last shard.
            for each in [self] if roster.surroundings else roster.announcer.listenersOf(player):
                if each is not self or player.team is None:
                    roster.announcer.introduce(each.player, player)

    def meetAgain(self) -> None:
        """Tell a new client all that `meetOthers` told the last."""
        self._hearOfOthers()
        if self.player.state is None:
            self._roster.announcer.introduce(self.player, self.player)
        self.restart()

    def depart(self) -> None:
        """Cut the references that lead back to the player, so that they are freed with the game's last."""
        setAuthority(self.player, DepartedPlayer(self.player, self.history, self.lifeStart, self._log))
        self.viewer, self.hooks.session = Viewer(), None

    def move(self, tick: int, left: int) -> None:
        """Apply the moves that the clock allows, up to `left` of them."""
        player, moves, world, index = self.player, self.moves, self._world, self._index
        take, touched = moves.take if player.autopilot is None else self._takeFromAutopilot, index.touched
        if not player.mobile:
            moves.restart(tick)
        while (command := take(tick)) is not None:
            if player.state != self.quantized:
                self.quantize()
            elif self._schema.state.holdsDicts:
                self.revertState()  # An equal dict may be in another order than the client's.
            # The tick that the move leads to, as the client has it, however late the move has come.
            world.mover, world.tick, index.mover, touched.isStepping = player, moves.tick, player, True
            try:
                with self._stepTransaction as transaction:
                    state = self._quantize(self._game.step(before := player.state, command, world))
                    if transaction.undo and self._things.compared:
                        checkChangesInPlace(self._things, transaction, [before])
                    if index.remoteThings and any(isinstance(each, Thing) for each in transaction.states):
                        self._things.checkCopies()
            finally:
                world.tick, index.mover, touched.isStepping = tick, None, False
            if self.bounds:
                state = self._quantize(self.bounds.confine(self._game, self.quantized, state))
            self.quantized = state
            _assign(player, "state", self._clone(state))
            touched.add(player.id)
            self.history.samples.append((moves.tick, state))
            if self._watchesMoves and not moves.isGuess:
                self.guard(self._game.moved, player, command)
            left -= 1
            if moves.tick >= tick or not (left and player.present and player.mobile) or player.state is None:
                return

    def _takeFromAutopilot(self, tick: int) -> Record | None:
        player = self.player
        if self.moves.tick >= tick or player.autopilot is None:
            return None
        self.moves.restart(tick)
        command = self.guard(self._steer, player.autopilot)
        return command if player.present and player.state is not None and self.moves.tick == tick else None

    def _steer(self, autopilot: Autopilot) -> Record:
        self._world.mover = self.player
        command, codec = autopilot(self.player, self._world), self._schema.command
        if not isinstance(command, codec.cls):
            raise TypeError(f"an autopilot must return a {codec.cls.__name__}, not {command!r:.60}")
        self.moves.last = codec.quantize(command)
        return self.moves.last

    @property
    def stateTick(self) -> int:
        return self.moves.tick

    def quantize(self) -> None:
        """Take in what the game did to `player.state`. Raises RecordError, and then undoes it."""
        try:
            self.quantized = state = self._quantize(self.player.state)
        finally:
            self.revertState()
        self.history.add(self.moves.tick, state)

    def revertState(self) -> None:
        self.player.state = None if self.quantized is None else self._clone(self.quantized)

    def checkState(self) -> None:
        """Raises RecordError if the game has put into `player.state` what does not fit."""
        state = self.player.state
        if state is not None and state != self.quantized:
            self._index.touched.add(self.player.id)
            self._quantize(state)

    def resume(self, team: int, tick: int, state: Record, overdue: int) -> None:
        """Continue another server's simulation, with no spawn."""
        self.player.team, life, self.moves.overdue = team, self.life, overdue
        self._setState(state, tick)
        self.life, self._lifeTick = life, -1
        copy = self._roster.copies.get(self.player.id)
        if copy and copy.quantized is not None and copy.life == life:
            self.history, self.lifeStart = copy.history.copy(), copy.lifeStart
            self.history.add(tick, self.quantized)
        self.moves.resume(tick, self._world.tick)

    def restart(self) -> None:
        """Tell the client afresh where it stands."""
        if self.player.state is not None:
            self._beginLife(self.player.state)

    @property
    def savedLocation(self) -> Location | None:
        return self.saved.locate(self.location)

    def savedData(self) -> JsonObject | None:
        """The player's data, to be stored now; or None if the last save is to stand."""
        self.hooks.saving()
        if not self.hooks.isSaved:
            return None
        state = self.quantized
        if self.player.state is not None:
            with suppress(RecordError):  # The tick reports it; the last good state is saved.
                state = self._quantize(self.player.state)
        return self.saved.store(self.data, self.player.team, state)

    # What the Player asks

    @property
    def connection(self) -> GameServerProtocol | None:
        return self.hooks.session.protocol if self.hooks.session else None

    @property
    def location(self) -> Location | None:
        state = self.quantized if self.player.state is None else self.player.state
        if state is None:
            return self.saved.locate(None) if self._world.isMenu else next(iter(self.saved.places), None)
        return Location(self._world.name, *self._game.locate(state))

    def stateAt(self, tick: float) -> Record:
        return self.history.at(max(tick, self.lifeStart))

    def renamed(self) -> None:
        if self._toldName != self.player.name:
            self._toldName = self.player.name
            self._roster.announcer.rename(self.player)

    def joinTeam(self, team: int | None) -> None:
        player, teams = self.player, self._schema.teamCount
        if team is not None and team not in range(teams):
            raise ValueError(f"no team {team!r}: this game's are numbered 0 to {teams - 1}")
        if not self._mayPlay:
            return
        with Transaction():
            remember(self, "quantized")
            if player.state is not None:
                self.quantized = self._quantize(player.state)
            player.team = team
            if self._game.teams:
                remember(self.saved, "team")
                self.saved.team = None
            if team is None:
                player.state = None
                self._roster.announcer.announce(player)
            else:
                with self._index.placing():
                    self._beginLife(
                        self.saved.firstState(player) if self.quantized is None else self.quantized
                    )

    def respawn(self) -> None:
        if self.player.team is None:
            raise ValueError(f"{self.player!r} is a spectator; call joinTeam")
        with self._index.placing():
            self._beginLife(self._game.spawn(self.player))

    def teleport(self, x: float, y: float, z: float) -> None:
        if self.player.state is not None:
            self._beginLife(self._game.place(self.player.state, x, y, z))
        elif self.quantized is not None:
            remember(self, "quantized")
            self.quantized = self._quantize(self._game.place(self.quantized, x, y, z))
        else:
            remember(self.saved, "places")
            self.saved.places = [Location(self._world.name, x, y, z)]

    def sendTo(self, location: Location) -> None:
        if not self.player.isBot:
            self._sendTo(self, location)
        elif location.world == self._world.name:
            self.teleport(location.x, location.y, location.z)

    def leave(self, toMenu: bool | None, reason: str) -> None:
        if toMenu and not self._schema.game.menu:
            raise ValueError(f"{self._schema.game.__name__} has no menu; set menu = True")
        if self.hooks.session:
            onCommit(self.hooks.session.leaveSoon, toMenu, reason)

    def tellParty(self, text: str) -> None:
        if self.hooks.session:
            onCommit(self.hooks.session.tellParty, text)

    @property
    def channels(self) -> frozenset[str]:
        return frozenset(self.hooks.session.channels.since if self.hooks.session else ())

    def subscribe(self, channel: str, isWanted: bool) -> None:
        if session := self.hooks.session:
            (session.channels.subscribe if isWanted else session.channels.unsubscribe)(channel)

    def send(self, message: Message) -> None:
        self._roster.announcer.send(message, [self.player])

    def tell(self, text: str) -> None:
        self._roster.announcer.tell(text, None, [self.player])

    def kick(self, reason: str) -> None:
        onCommit(self.hooks.kick, reason)

    @property
    def _mayPlay(self) -> bool:
        return not (self.player.isWatcher or self._world.isMenu)

    def _hearOfOthers(self) -> None:
        roster = self._roster
        for other in roster.announcer.knownTo(self) if roster.surroundings else list(roster.entered):
            if other is not self.player:
                roster.announcer.introduce(self.player, other)

    def _beginLife(self, state: Record) -> None:
        if not self.viewer.getsUnsentFields:
            state = self._schema.ownState.quantize(state)
        self._setState(state, self._world.tick)
        onCommit(self.moves.restart, self._world.tick)
        self._roster.announcer.announce(self.player)

    def _setState(self, state: Record, tick: int) -> None:
        remember(self, "quantized", "life", "history", "lifeStart", "_lifeTick", "hasJumped")
        before, state = self.quantized, self._quantize(state)
        self.quantized = state
        self.hasJumped |= before is None or self._game.locate(before) != self._game.locate(state)
        wasDrawn, self.player.state = self.player.state is not None, self._clone(state)
        self.life += self._lifeTick != self._things.nextTick
        self.lifeStart, self._lifeTick = tick, self._things.nextTick
        self.history = self.history.copy() if wasDrawn else self._newHistory()
        self.history.add(tick, state, jump=True)

    def _newHistory(self) -> Timeline[Record]:
        return Timeline(self._world.tickRate + 2, maxGap=1, since=self._things.nextTick)
