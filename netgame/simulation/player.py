"""One player's place in the simulation: their moves, their past, and their lives."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec

from netgame.game.player import Player
from netgame.game.saved import Saved
from netgame.netcode.moves import MAX_MOVES_PER_TICK, MoveQueue
from netgame.netcode.timeline import Timeline
from netgame.simulation.savedstate import SavedState
from netgame.simulation.saves import misfit
from netgame.undo.transaction import Transaction, onCommit, remember
from netgame.util.location import Location
from netgame.wire.record import RecordError

if TYPE_CHECKING:
    from netgame.simulation.world import Simulation

#: How far behind their own player the original clients draw the others.
ORIGINAL_VIEW_LAG_SECONDS = 0.1

#: For the server's own change, which no hook can undo.
_assign = object.__setattr__


class PlayerSimulation:
    """`settled` is the state as clients get it. `player.state` is a copy that the game may change."""

    __slots__ = (
        "_clone",
        "_player",
        "_places",
        "_saved",
        "_settle",
        "_simulation",
        "history",
        "life",
        "moves",
        "savedTeam",
        "settled",
        "viewLag",
    )

    def __init__(self, simulation: Simulation, player: Player) -> None:
        self._simulation = simulation
        self._player = player
        self._settle = simulation.schema.quantizeState
        self._clone = simulation.schema.state.clone
        self.moves = MoveQueue(simulation.schema.command, simulation.world.tickRate)
        self.history = self._newHistory()
        self.settled: Any = None
        #: Counts spawns and teleports.
        self.life = 0
        self.viewLag = ORIGINAL_VIEW_LAG_SECONDS
        # Until the first spawn here: what a save or a transfer brought.
        self._saved = SavedState(simulation.schema.savedFields, {}, ())
        #: Where to start, if it is clear: the first choice, and then any other.
        self._places: Sequence[Location] = ()
        self.savedTeam: str | None = None

    @property
    def location(self) -> Location | None:
        state = self.settled if self._player.state is None else self._player.state
        if state is None:
            return next(iter(self._places), None)
        return Location(self._simulation.world.name, *self._simulation.game.locate(state))

    @property
    def viewTime(self) -> float:
        return (self.moves.tick - 1) / self._simulation.world.tickRate - self.viewLag

    def move(self, tick: int) -> None:
        """Apply the moves that the clock allows."""
        player, moves, simulation = self._player, self.moves, self._simulation
        if not player.mobile:
            moves.restart(tick)
        left = MAX_MOVES_PER_TICK
        while (command := moves.take(tick)) is not None:
            if player.state != self.settled:
                self.quantize()
            simulation.world.mover = player
            with simulation.stepTransaction:
                self.settled = settled = self._settle(
                    simulation.game.step(player.state, command, simulation.world)
                )
            _assign(player, "state", self._clone(settled))
            self.history.samples.append((moves.tick, settled))
            if simulation.watchesMoves:
                player.guard(simulation.game.moved, player, command)
            left -= 1
            if moves.tick >= tick or not (left and player.present and player.mobile) or player.state is None:
                return

    def quantize(self) -> None:
        """Take in what the game did to `player.state`. Raises RecordError, and then undoes it."""
        try:
            self.settled = self._settle(self._player.state)
        finally:
            self._player.state = self._clone(self.settled)
        self.history.add(self.moves.tick, self.settled)

    def checkState(self) -> None:
        """Raises RecordError if the game has put into `player.state` what does not fit."""
        state = self._player.state
        if state is not None and state != self.settled:
            self._settle(state)

    def joinTeam(self, team: int | None) -> None:
        player, teams = self._player, max(1, len(self._simulation.game.teams))
        if team is not None and team not in range(teams):
            raise ValueError(f"no team {team!r}: this game's are numbered 0 to {teams - 1}")
        with Transaction():
            remember(self, "settled", "savedTeam")
            if player.state is not None:
                self.settled = self._settle(player.state)
            player.team = team
            if self._simulation.game.teams:
                self.savedTeam = None
            if team is None:
                player.state = None
                self._simulation.announce(player)
            else:
                self._begin(self._firstState() if self.settled is None else self.settled)

    def respawn(self) -> None:
        if self._player.team is None:
            raise ValueError(f"{self._player!r} is a spectator; call joinTeam")
        self._begin(self._simulation.game.spawn(self._player))

    def teleport(self, x: float, y: float, z: float) -> None:
        game = self._simulation.game
        if self._player.state is not None:
            self._begin(game.place(self._player.state, x, y, z))
        elif self.settled is not None:
            remember(self, "settled")
            self.settled = self._settle(game.place(self.settled, x, y, z))
        else:
            remember(self, "_places")
            self._places = [Location(self._simulation.world.name, x, y, z)]

    def restart(self) -> None:
        """Tell the client afresh where it stands."""
        if self._player.state is not None:
            self._begin(self._player.state)

    def save(self) -> dict[str, Any]:
        """What `loadPlayer` reads, besides the version."""
        player, teams, state = self._player, self._simulation.game.teams, self.settled
        team = teams[player.team] if teams and player.team is not None else self.savedTeam
        if player.state is not None:
            with suppress(RecordError):  # The tick reports it; the last good state is saved.
                state = self._settle(player.state)
        json, format1 = (self._saved.json, self._saved.format1) if state is None else self._saved.write(state)
        own = {"team": team, "state": json, "format1": format1}
        if not json:
            # So that `migrate` finds the same fields for one who has only ever watched.
            with suppress(Exception):  # The state's class may refuse its zeros.
                own["defaults"] = self._saved.write(self._simulation.schema.state.zero())[0]
        return own

    def restore(self, saved: Saved, format1: Sequence[str], fallback: Location | None) -> set[str]:
        """Returns the saved fields that the game no longer has. Raises SaveError if another does not fit."""
        game, codec = self._simulation.game, self._simulation.schema.state
        self._places = [place for place in (saved.location, fallback) if place is not None]
        self._saved = SavedState(self._simulation.schema.savedFields, saved.state, format1)
        self.savedTeam, fields = saved.team, self._saved.read()
        for name, value in fields.items():
            try:
                codec.fields[name].write(value, bytearray())
            except RecordError as error:
                if not self._isPlace(name, value):
                    raise misfit(game, f"{codec.cls.__name__}.{name}{error}") from None
        return self._saved.unknown

    def _isPlace(self, name: str, value: object) -> bool:
        """Whether moving the player would mend this field."""
        game, codec = self._simulation.game, self._simulation.schema.state
        try:
            self._settle(game.place(codec.withDefaults({name: value}), *game.locate(codec.zero())))
        except Exception:
            return False
        return True

    def carryOn(self, team: int, tick: int, state: Any) -> None:
        """Continue another shard's simulation, with no spawn."""
        self._player.team = team
        self._set(state, tick)
        self.moves.resume(tick, self._simulation.world.tick)

    def _firstState(self) -> Any:
        """A spawn with each saved field, at the saved place if that is still clear and still fits."""
        game = self._simulation.game
        spawn = self._settle(game.spawn(self._player))
        point = game.locate(spawn)
        state = msgspec.structs.replace(spawn, **self._saved.read())
        for at in self._places:
            if game.canStand(self._simulation.world.level, at.x, at.y, at.z):
                with suppress(RecordError):
                    return self._settle(game.place(state, at.x, at.y, at.z))
        return game.place(state, *point)

    def _begin(self, state: Any) -> None:
        if self._player.isGuest:
            # An original client starts unsent fields afresh.
            state = self._simulation.schema.ownState.quantize(state)
        self._set(state, self._simulation.world.tick)
        onCommit(self.moves.restart, self._simulation.world.tick)
        self._simulation.announce(self._player)

    def _set(self, state: Any, tick: int) -> None:
        remember(self, "settled", "life", "history")
        self.settled = self._settle(state)
        self._player.state = self._clone(self.settled)
        self.life += 1
        self.history = self._newHistory()
        self.history.add(tick, self.settled)

    def _newHistory(self) -> Timeline[Any]:
        return Timeline(self._simulation.world.tickRate + 2, maxGap=1)
