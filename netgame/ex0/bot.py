"""A bot that roams in long lines, and so crosses borders, steers round walls, and shoots at enemies."""

import math
import random

from netgame.ex0.client import Ex0ClientProtocol
from netgame.ex0.movement import FORWARD, Move, Pose
from netgame.game import events
from netgame.game.client.factory import GameClientFactory

LOOK_AHEAD = 40.0
SIGHT = 220.0
AIM_ERROR = 0.25
TURNS_PER_TICK = 0.005


class Ex0Bot(Ex0ClientProtocol):
    shoots = True

    def __init__(self, factory: GameClientFactory) -> None:
        super().__init__(factory)
        self.random = random.Random(factory.uuid)
        self.heading = self.random.uniform(0, math.tau)

    def onEntered(self, event: events.Entered) -> None:
        self.joinTeam(self.random.randrange(2))

    def command(self) -> Move:
        pose: Pose = self.me.state
        if self.random.random() < TURNS_PER_TICK:
            self.heading = self.random.uniform(0, math.tau)
        for _ in range(8):
            ahead = LOOK_AHEAD * math.sin(self.heading), LOOK_AHEAD * math.cos(self.heading)
            if not self.world.level.cast(pose.x, pose.y, *ahead):
                break
            self.heading = self.random.uniform(0, math.tau)
        return Move(FORWARD, False, self.heading)

    def tick(self) -> None:
        pose, arsenal = self.me.state, self.soldier().arsenal
        if pose is None or not self.shoots or self.time < arsenal.ready:
            return
        arsenal.finish(self.time)
        if not arsenal.rounds[arsenal.held]:
            self.reload()
            return
        for enemy in self.world.playing:
            dx, dy = enemy.state.x - pose.x, enemy.state.y - pose.y
            isTarget = enemy.team != self.me.team and self.soldier(enemy).alive and math.hypot(dx, dy) < SIGHT
            if isTarget and not self.world.level.cast(pose.x, pose.y, dx, dy):
                self.fire(math.atan2(dx, dy) + self.random.gauss(0, AIM_ERROR))
                return
