"""A bot that walks from one half of the level to the other, keeps off walls, and shoots at enemies."""

import math
import random

from netgame.client.factory import GameClientFactory
from netgame.ex0.client import Ex0ClientProtocol
from netgame.ex0.movement import RUN_SPEED, Move, Pose
from netgame.ex0.soldier import LAUNCHER, RIFLE
from netgame.game import events

#: The walk is made of straight runs. Each is the best of this many tries, and ends this far short of a wall.
TRIES, LONGEST_RUN, CLEARANCE = 10, 300.0, 25.0
#: A goal may be inside a wall, so near is enough, and it is given up after some runs.
ARRIVED, RUNS_PER_GOAL = 80.0, 6
#: Slower than this for so many ticks is stuck.
CRAWL, STUCK_TICKS = 1.0, 8
TURN_PER_TICK = 0.3
SIGHT, ENEMIES_CONSIDERED = 260.0, 4
AIM_ERROR = 0.12
#: Bursts leave a person time to answer.
BURST_SECONDS, PAUSE_SECONDS = 0.4, 0.8
#: The chance in each tick of bringing out the launcher for one grenade.
GRENADE_CHANCE = 0.001


class Ex0Bot(Ex0ClientProtocol):
    """The bundled bot. Its client's factory owns it."""

    shoots = True

    def __init__(self, factory: GameClientFactory) -> None:
        super().__init__(factory)
        self.random = random.Random(factory.uuid)
        #: The way it walks, the way it looks, and the way to the enemy that it has in sight.
        self.heading = self.facing = 0.0
        self.aim: float | None = None
        self._ticksLeft = self._slowTicks = self._runsLeft = 0
        self._goal = (0.0, 0.0)
        self._burstPhase = self.random.uniform(0, BURST_SECONDS + PAUSE_SECONDS)
        self._wanted, self._picksTeam = RIFLE, False

    def onEntered(self, event: events.Entered) -> None:
        self._picksTeam = True

    def updated(self) -> None:
        """The others come into sight with the first update."""
        if self._picksTeam and self.me.team is None:
            teams = [player.team for player in self.world.players.values()]
            self.joinTeam(min((0, 1), key=lambda team: teams.count(team) + self.random.random()))
        self._picksTeam = False

    def onSpawned(self, event: events.Spawned) -> None:
        self._ticksLeft = self._runsLeft = 0

    def command(self) -> Move:
        pose = self.me.state
        self._ticksLeft -= 1
        self._slowTicks = self._slowTicks + 1 if math.hypot(pose.vx, pose.vy) < CRAWL else 0
        if self._ticksLeft <= 0 or self._slowTicks > STUCK_TICKS:
            self._startRun(pose)
        turn = self._turnTo(self.heading if self.aim is None else self.aim)
        self.facing = (self.facing + max(-TURN_PER_TICK, min(TURN_PER_TICK, turn))) % math.tau
        return walking(self.heading, self.facing)

    def tick(self) -> None:
        pose, soldier = self.me.state, self.soldier()
        if pose is None or not (self.shoots and soldier.alive) or self.loading:
            return
        self.aim, arsenal = self._findEnemy(pose), soldier.arsenal
        if self.random.random() < GRENADE_CHANCE:
            self._wanted = LAUNCHER
        if self.time < arsenal.ready:
            return
        arsenal.finish(self.time)
        usable = [weapon for weapon in (RIFLE, LAUNCHER) if arsenal.rounds[weapon] or arsenal.clips[weapon]]
        weapon = self._wanted if self._wanted in usable or not usable else usable[0]
        inBurst = (self.time + self._burstPhase) % (BURST_SECONDS + PAUSE_SECONDS) < BURST_SECONDS
        isOnTarget = self.aim is not None and abs(self._turnTo(self.aim)) < AIM_ERROR * 2
        if weapon != arsenal.held:
            self.changeWeapon(weapon)
        elif not arsenal.rounds[weapon]:
            self.reload()
        elif inBurst and isOnTarget and self.fire(self.facing + self.random.gauss(0, AIM_ERROR)):
            self._wanted = RIFLE

    def _turnTo(self, angle: float) -> float:
        return math.remainder(angle - self.facing, math.tau)

    def _startRun(self, pose: Pose) -> None:
        rng, level = self.random, self.world.level
        self._runsLeft -= 1
        if self._runsLeft <= 0 or math.dist(self._goal, (pose.x, pose.y)) < ARRIVED:
            left, bottom, right, top = level.bounds
            middle = (left + right) / 2
            self._goal = rng.uniform(middle, right if pose.x < middle else left), rng.uniform(bottom, top)
            self._runsLeft = RUNS_PER_GOAL
        runs = []
        for _ in range(TRIES):
            heading, length = rng.uniform(0, math.tau), rng.uniform(LONGEST_RUN / 3, LONGEST_RUN)
            dx, dy = math.sin(heading), math.cos(heading)
            if wall := level.cast(pose.x, pose.y, dx * length, dy * length):
                length = length * wall[0] - CLEARANCE
            miss = math.dist(self._goal, (pose.x + dx * length, pose.y + dy * length))
            # Short runs come last, or it would dither behind a wall that hides the goal.
            runs.append((length < 2 * CLEARANCE, miss, heading, length))
        _, _, self.heading, length = min(runs)
        self._ticksLeft, self._slowTicks = int(length / RUN_SPEED), 0

    def _findEnemy(self, pose: Pose) -> float | None:
        ways = [
            (enemy.state.x - pose.x, enemy.state.y - pose.y)
            for enemy in self.world.playing
            if enemy.team != self.me.team and self.soldier(enemy).alive
        ]
        for dx, dy in sorted(ways, key=lambda way: math.hypot(*way))[:ENEMIES_CONSIDERED]:
            if math.hypot(dx, dy) < SIGHT and not self.world.level.cast(pose.x, pose.y, dx, dy):
                return math.atan2(dx, dy)
        return None


def walking(heading: float, facing: float, stealth: bool = False) -> Move:
    """A move exactly along `heading`. Directions are in eighths, so it faces up to a sixteenth off."""
    eighths = round((heading - facing) / (math.tau / 8))
    return Move(eighths % 8, stealth, (heading - eighths * math.tau / 8) % math.tau)
