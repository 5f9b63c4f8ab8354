"""Keeping a player or a bot from going on past a border that they cannot cross."""

from netgame.game.bounds import Bounds
from netgame.simulation.player import PlayerSimulation
from netgame.wire.record import Record


class Confinement:
    """A player's BorderWatch owns it, and a bot's shard."""

    def __init__(self, own: PlayerSimulation) -> None:
        self._own, self._game = own, own.player.world.game
        #: Their last state within the margin, or in which they were held outside it.
        self._stood: Record | None = None

    def allow(self) -> None:
        """They may stand where they do."""
        self._stood, self._own.hasJumped = self._own.quantized, False

    def hold(self, bounds: Bounds) -> None:
        """One who has jumped out goes back. The game may have pushed them, as their moves cannot."""
        own, player, stood = self._own, self._own.player, self._stood
        if player.state is None:
            return
        self._setBounds(bounds)
        if stood is not None and not bounds.contains(self._game.locate(player.state)):
            if own.hasJumped:
                own.teleport(*self._game.locate(stood))
            else:
                player.state = bounds.confine(self._game, stood, player.state)
                own.quantize()
        self.allow()

    def release(self) -> None:
        self._setBounds(None)

    def _setBounds(self, bounds: Bounds | None) -> None:
        if bounds != self._own.bounds:
            self._own.bounds = bounds
            self._own.viewer.borderClosed(bounds)
