"""An eX0 bot: it follows whoever says "follow me", joins their team, and shoots at enemies nearby."""

import math

from netgame import Ex0ClientProtocol, Player, events
from netgame.ex0 import FORWARD, STILL, Move

HEEL, RANGE = 40, 150


class Bodyguard(Ex0ClientProtocol):
    leader: Player | None = None

    def onChatLine(self, line: events.ChatLine) -> None:
        if line.text == "follow me" and line.player is not None:
            self.leader = line.player
            self.joinTeam(line.player.team)
            self.say(f"Right behind you, {line.player.name}.")

    def command(self) -> Move:
        if self.leader not in self.world.playing:
            return Move(STILL)
        distance, facing = self.aimAt(self.leader)
        return Move(FORWARD if distance > HEEL else STILL, facing=facing)

    def tick(self) -> None:
        if self.me.state is None:
            return
        enemies = [p for p in self.world.playing if p.team != self.me.team and self.soldier(p).alive]
        distance, facing = min(map(self.aimAt, enemies), default=(math.inf, 0))
        arsenal = self.soldier().arsenal
        if distance < RANGE and not self.fire(facing) and not arsenal.rounds[arsenal.held]:
            self.reload()

    def aimAt(self, player: Player) -> tuple[float, float]:
        dx, dy = player.state.x - self.me.state.x, player.state.y - self.me.state.y
        return math.hypot(dx, dy), math.atan2(dx, dy)
