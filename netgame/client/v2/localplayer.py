"""The client's own moves in version 2."""

from netgame.client.localplayer import LocalPlayer
from netgame.netcode.moves import MAX_LEAD_SECONDS
from netgame.protocol import v2

MARGIN_SECONDS = 0.01


class V2LocalPlayer(LocalPlayer):
    """Fits its timing to the network's delay, and tells the server how late it sees the others."""

    TOLERANCE = 1e-4

    def lead(self) -> float:
        return min(max(0.0, self._clock.oneWay + MARGIN_SECONDS - 0.5 / self._rate), MAX_LEAD_SECONDS / 2)

    def delay(self) -> float:
        return self._clock.oneWay + 2 / self._rate

    def _packMoves(self, firstTick: int, moves: list[bytes]) -> bytes:
        viewLag = min(255, round((self.lead() + self.delay()) / v2.VIEW_LAG_UNIT_SECONDS))
        return v2.MOVES_HEAD.pack(v2.Moves.TYPE, firstTick % 65536, self.series, viewLag) + b"".join(moves)
