"""One player's place in the simulation: their moves, their past, and their lives."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec

from netgame.game.player import Player
from netgame.location import Location
from netgame.netcode.moves import MAX_MOVES_PER_TICK, MoveQueue
from netgame.netcode.timeline import Timeline
from netgame.wire.record import RecordError

if TYPE_CHECKING:
    from netgame.game.server.stage import Stage

#: How far behind their own player the original clients draw the others.
ORIGINAL_VIEW_LAG_SECONDS = 0.1


class Body:
    """`settled` is the state as clients get it. `player.state` is a copy that the game may change."""

    __slots__ = (
        "_clone",
        "_player",
        "_savedFields",
        "_savedLocation",
        "_settle",
        "_stage",
        "history",
        "life",
        "moves",
        "savedTeam",
        "settled",
        "viewLag",
    )

    def __init__(self, stage: Stage, player: Player) -> None:
        self._stage = stage
        self._player = player
        self._settle = stage.schema.settleState
        self._clone = stage.schema.state.clone
        self.moves = MoveQueue(stage.schema.command, stage.world.tickRate)
        self.history: Timeline[Any] = Timeline(stage.world.tickRate + 2, maxGap=1)
        self.settled: Any = None
        #: Counts spawns and teleports.
        self.life = 0
        self.viewLag = ORIGINAL_VIEW_LAG_SECONDS
        # Until the first spawn here: what a save or a transfer brought.
        self._savedFields: dict[str, Any] = {}
        self._savedLocation: Location | None = None
        self.savedTeam: int | None = None

    @property
    def location(self) -> Location | None:
        state = self.settled if self._player.state is None else self._player.state
        if state is None:
            return self._savedLocation
        return Location(self._stage.world.name, *self._stage.game.locate(state))

    @property
    def viewTime(self) -> float:
        return (self.moves.tick - 1) / self._stage.world.tickRate - self.viewLag

    def move(self, tick: int) -> None:
        """Apply the moves that the clock allows."""
        player, moves, stage = self._player, self.moves, self._stage
        if not player.mobile:
            moves.restart(tick)
        left = MAX_MOVES_PER_TICK
        while (command := moves.take(tick)) is not None:
            if player.state != self.settled:
                self.settle()
            stage.world.mover = player
            self.settled = settled = self._settle(stage.game.step(player.state, command, stage.world))
            player.state = self._clone(settled)
            self.history.samples.append((moves.tick, settled))
            if stage.watchesMoves:
                player.guard(stage.game.moved, player, command)
            left -= 1
            if moves.tick >= tick or not (left and player.present and player.mobile) or player.state is None:
                return

    def settle(self) -> None:
        """Take in what the game did to `player.state`. Raises RecordError, and then undoes it."""
        try:
            self.settled = self._settle(self._player.state)
        finally:
            self._player.state = self._clone(self.settled)
        self.history.add(self.moves.tick, self.settled)

    def joinTeam(self, team: int | None) -> None:
        player, teams = self._player, max(1, len(self._stage.game.teams))
        if team is not None and team not in range(teams):
            raise ValueError(f"no team {team!r}: this game's are numbered 0 to {teams - 1}")
        if player.state is not None:
            self.settle()
        before, player.team = player.team, team
        if team is None:
            player.state = None
            self._stage.announce(player)
        else:
            try:
                state = self._firstState() if self.settled is None else self.settled
            except Exception:
                player.team = before  # Nobody may be told of a team with no state.
                raise
            self._begin(state)
        self.savedTeam = None

    def respawn(self) -> None:
        if self._player.team is None:
            raise ValueError(f"{self._player!r} is a spectator; call joinTeam")
        self._begin(self._stage.game.spawn(self._player))

    def teleport(self, x: float, y: float, z: float) -> None:
        game = self._stage.game
        if self._player.state is not None:
            self._begin(game.place(self._player.state, x, y, z))
        elif self.settled is not None:
            self.settled = self._settle(game.place(self.settled, x, y, z))
        else:
            self._savedLocation = Location(self._stage.world.name, x, y, z)

    def restart(self) -> None:
        """Tell the client afresh where it stands."""
        if self._player.state is not None:
            self._begin(self._player.state)

    def save(self) -> dict[str, Any]:
        """What `restore` needs. Fields that this game's state lacks pass through."""
        player, fields = self._player, dict(self._savedFields)
        if player.state is not None:
            with suppress(RecordError):  # The tick reports it; the last good state is saved.
                self.settle()
        if self.settled is not None:
            sent = self._stage.schema.ownState.sent
            fields.update({name: msgspec.to_builtins(getattr(self.settled, name)) for name in sent})
        return {"team": self.savedTeam if player.team is None else player.team, "state": fields}

    def restore(self, saved: dict[str, Any], location: Location | None) -> None:
        self._savedLocation = location
        self._savedFields = saved.get("state", {})
        if saved.get("team") in range(len(self._stage.game.teams)):
            self.savedTeam = saved["team"]

    def carryOn(self, team: int, tick: int, state: Any) -> None:
        """Continue another shard's simulation, with no spawn."""
        self._player.team = team
        self._set(state, tick)
        self.moves.resume(tick, self._stage.world.tick)

    def _firstState(self) -> Any:
        """A spawn, with each saved field that still fits, at the saved place if it is still clear."""
        game, codec = self._stage.game, self._stage.schema.state
        state = self._settle(game.spawn(self._player))
        point = game.locate(state)
        kinds = {field.name: field.type for field in msgspec.structs.fields(codec.cls)}
        for name in kinds.keys() & self._savedFields.keys():
            with suppress(RecordError, msgspec.ValidationError):
                value = msgspec.convert(self._savedFields[name], kinds[name], strict=False)
                state = self._settle(msgspec.structs.replace(state, **{name: value}))
        at = self._savedLocation
        if at is not None and game.canStand(self._stage.world.level, at.x, at.y, at.z):
            point = at.x, at.y, at.z
        return game.place(state, *point)

    def _begin(self, state: Any) -> None:
        if self._player.isGuest:
            # An original client starts unsent fields afresh.
            state = self._stage.schema.ownState.settle(state)
        self._set(state, self._stage.world.tick)
        self.moves.restart(self._stage.world.tick)
        self._stage.announce(self._player)

    def _set(self, state: Any, tick: int) -> None:
        self.settled = self._settle(state)
        self._player.state = self._clone(self.settled)
        self.life += 1
        self.history.samples.clear()
        self.history.add(tick, self.settled)
