"""From a player's save to their first state, and back to a save."""

from contextlib import suppress

from msgspec.structs import replace

from netgame.game.player import Player
from netgame.game.rules import Game
from netgame.game.schema import schemaOf
from netgame.simulation.savedstate import SavedState
from netgame.simulation.saves import loadPlayer, misfit, storePlayer
from netgame.util.gamejson import JsonObject
from netgame.util.location import Location
from netgame.wire.record import Record, RecordError


class SavedPlayer:
    """One player's save, brought up to date. Their PlayerSimulation owns it.

    They start at `location`, or else `fallback`. Raises SaveError for a misfit, or what `migrate` does.
    """

    def __init__(
        self,
        game: Game,
        stored: JsonObject,
        location: Location | None = None,
        fallback: Location | None = None,
    ) -> None:
        self._game, self._schema = game, schemaOf(type(game))
        saved, format1 = loadPlayer(game, stored, location)
        self._data = saved.data
        self._state = SavedState(self._schema.savedFields, saved.state, format1)
        self.wasMigrated = saved.version != game.saveVersion
        #: The name of the team to start on.
        self.team = saved.team
        #: Where to start, if it is clear: the first choice, and then any other.
        self.places = [place for place in (saved.location, fallback) if place is not None]
        codec = self._schema.state
        for name, value in self._state.read().items():
            try:
                codec.fields[name].write(value, bytearray())
            except RecordError as error:
                if not self._isPlace(name, value):
                    raise misfit(game, f"{codec.cls.__name__}.{name}{error}") from None
        #: The paths of the saved fields that the game no longer has.
        self.unknownFields = self._state.unknown

    def takeData(self) -> JsonObject:
        """It may be large, so it is not kept here too."""
        data, self._data = self._data, {}
        return data

    def firstState(self, player: Player) -> Record:
        """A spawn with each saved field, at the saved place if that is still clear and still fits."""
        game, quantize = self._game, self._schema.quantizeState
        spawn = quantize(game.spawn(player))
        state, point = replace(spawn, **self._state.read()), game.locate(spawn)
        for at in self.places:
            if game.canStand(player.world.level, at.x, at.y, at.z):
                with suppress(RecordError):
                    return quantize(game.place(state, at.x, at.y, at.z))
        placed: Record = game.place(state, *point)
        return placed

    def store(self, data: JsonObject, team: int | None, state: Record | None) -> JsonObject:
        """What `loadPlayer` reads."""
        teams, old = self._game.teams, self._state
        json, format1 = (old.json, old.format1) if state is None else old.write(state)
        name = teams[team] if teams and team is not None else self.team
        own = {"team": name, "state": json, "format1": format1}
        if not json:
            # So that `migrate` finds the same fields for one who has only ever watched.
            with suppress(Exception):  # The state's class may refuse its zeros.
                own["defaults"] = old.write(self._schema.state.zero())[0]
        return storePlayer(self._game, data, own)

    def _isPlace(self, name: str, value: object) -> bool:
        """Whether moving the player would mend this field."""
        game, codec = self._game, self._schema.state
        try:
            self._schema.quantizeState(
                game.place(codec.withDefaults({name: value}), *game.locate(codec.zero()))
            )
        except Exception:
            return False
        return True
