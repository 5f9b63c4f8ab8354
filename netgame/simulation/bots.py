"""Adding and removing the players who have no connection."""

from collections import Counter
from collections.abc import Callable

from netgame.game.player import Autopilot, Player
from netgame.game.world import World
from netgame.protocol.v1 import MAX_NAME_BYTES
from netgame.simulation.player import PlayerSimulation
from netgame.simulation.roster import MAX_PLAYERS, Roster
from netgame.undo.transaction import Transaction, onCommit, onUndo, remember
from netgame.util.text import printable


class Bots:
    """A Simulation owns it. Both calls take effect at once, so that a game can count, and can be undone."""

    def __init__(self, world: World, roster: Roster, load: Callable[[str], PlayerSimulation]) -> None:
        self._world, self._roster, self._load = world, roster, load

    def add(self, name: str, autopilot: Autopilot, team: int | None) -> Player:
        world, teams = self._world, self._world.game.teams
        if not callable(autopilot):
            raise TypeError(f"a bot needs a function of (player, world), not {autopilot!r:.60}")
        if team is not None and team not in range(max(1, len(teams))):
            raise ValueError(f"no team {team!r}: give an index into teams, {teams}")
        if world.isMenu or len(self._roster) >= MAX_PLAYERS:
            raise ValueError(f"a world holds at most {MAX_PLAYERS} players, and the menu no bots")
        simulated = self._load(printable(str(name), MAX_NAME_BYTES))
        bot = simulated.player
        bot.isBot, bot.autopilot, simulated.viewLag = True, autopilot, 0.0
        if team is None and world.room and world.game.rooms[world.room.kind].teams:
            team = self._smallestTeam()
        simulated.saved.team = teams[team] if teams and team is not None else None
        with Transaction():
            self._roster.add(simulated)
            self._roster.enter(bot)
            if bot.team is None and bot.present:
                bot.joinTeam(self._smallestTeam())
        return bot

    def remove(self, bot: Player) -> None:
        if self._world.players.get(bot.id) is bot:
            remember(bot, "present")
            onUndo(self._world.players.__setitem__, bot.id, bot)
            del self._world.players[bot.id]
            bot.present = False
            onCommit(self._roster.remove, bot, "removed")

    def removeAll(self) -> None:
        for bot in [each for each in self._world.players.values() if each.isBot]:
            self.remove(bot)

    def _smallestTeam(self) -> int:
        sizes = Counter(each.team for each in self._world.players.values())
        return min(range(max(1, len(self._world.game.teams))), key=sizes.__getitem__)
