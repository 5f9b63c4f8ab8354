"""Car football, two against two: netgame serve football:Football"""

import math
from itertools import combinations
from statistics import mean

from netgame import Game, Message, Player, Record, Rooms, Stepped, Thing, World, angle, axis, f32, moment, u8

#: Half the pitch's length and width, and of a goal's width; a goal's depth; and two radii. Speeds are a tick.
LENGTH, WIDTH, GOAL, NET, CAR, BALL = 420, 240, 70, 40, 17, 13
GOALS_TO_WIN, COUNTDOWN, CHEERING, FIRST_RATING = 3, 3.0, 1.5, 1000


class Drive(Record):
    throttle: axis = 0
    turn: axis = 0
    boost: bool = False


class Car(Record):
    x: f32
    y: f32
    heading: angle
    vx: f32 = 0.0
    vy: f32 = 0.0
    fuel: f32 = 1.0
    isBoosting: bool = False


class Ball(Thing, predicted=True):
    x: f32 = 0.0
    y: f32 = 0.0
    vx: f32 = 0.0
    vy: f32 = 0.0


class Match(Thing):
    """Only the server changes it. Clients know `kickoff` in advance, so they predict the start exactly."""

    goals: list[u8]
    kickoff: Stepped[moment] = 0.0
    isOn: bool = False


class Ready(Message):
    """A vote to start, or for a rematch."""


class Rating(Message):
    points: f32


class Leaders(Message):
    lines: list[str]


class Football(Game[Drive, Car]):
    tickRate, predictsOthers, menu = 60, True, True
    teams, things, messages = ("Red", "Blue"), (Ball, Match), (Ready, Rating, Leaders)
    rooms = {"match": Rooms(size=4, least=1, waitSeconds=3, teams=True, holdSeconds=30)}

    # Both ends run these.

    def step(self, car: Car, drive: Drive, world: World) -> Car:
        if any(world.time < match.kickoff for match in world.all(Match)):
            return car
        car.isBoosting = drive.boost and car.fuel > 0.02
        car.fuel = car.fuel - 0.02 if car.isBoosting else min(1.0, car.fuel + 0.005 * (not drive.boost))
        car.heading = (car.heading + 0.065 * drive.turn) % math.tau
        dx, dy, push = (
            math.cos(car.heading),
            math.sin(car.heading),
            0.3 * car.isBoosting + 0.16 * drive.throttle,
        )
        ahead, aside = 0.96 * (car.vx * dx + car.vy * dy) + push, 0.88 * (car.vy * dx - car.vx * dy)
        car.vx, car.vy = ahead * dx - aside * dy, ahead * dy + aside * dx
        return car

    def repeat(self, drive: Drive) -> Drive:
        return drive  # Boost is held, not pressed.

    def simulate(self, world: World) -> None:
        bodies = [(each.state, CAR) for each in world.playing]
        for ball in world.all(Ball):
            ball.vx, ball.vy = (
                (0.99 * ball.vx, 0.99 * ball.vy) if abs(ball.vx) + abs(ball.vy) > 0.02 else (0, 0)
            )
            bodies.append((ball, BALL))
        for body, radius in bodies:
            move(body, radius)
        for (one, oneRadius), (other, otherRadius) in combinations(bodies, 2):
            if collide(one, oneRadius, other, otherRadius) > 1 and not world.isReplay:
                self.thud((one.x + other.x) / 2, (one.y + other.y) / 2)

    def thud(self, x: float, y: float) -> None:
        """For the window to override."""

    # Only the server runs the rest.

    async def enteredMenu(self, player: Player) -> None:
        player.send(Rating(self.rating(player)))
        board = self.world.board("rating")
        entries = dict.fromkeys([*await board.top(5), *await board.around(player, 0)])
        player.send(Leaders([f"{each.rank}.  {each.name}  {each.score:.0f}" for each in entries]))

    def rating(self, player: Player) -> float:
        return player.data.get("rating", FIRST_RATING)

    def rate(self, player: Player, change: float) -> None:
        player.data["rating"] = self.rating(player) + change
        self.world.board("rating").set(player, self.rating(player))
        player.send(Rating(self.rating(player)))

    def start(self, world: World) -> None:
        self.ball, self.match = world.add(Ball()), world.add(Match([0, 0]))
        self.ready: set[Player] = set()
        self.resetAt = math.inf
        if not world.room.private:  # Friends warm up until all of them are ready.
            self.begin()

    def spawn(self, player: Player) -> Car:
        isFirst = player.id == min(each.id for each in self.team(player.team))
        side = 2 * player.team - 1
        return Car(side * (200 if isFirst else 330), side * (60 if isFirst else -30), math.pi * player.team)

    def tick(self, world: World) -> None:
        for team in (0, 1):
            if len(members := self.team(team)) < 2:
                world.addBot("Bot", chase, team)
            elif len(members) > 2:
                world.removeBot(next(each for each in members if each.isBot))
        if world.time >= self.resetAt:
            self.lineUp()
        elif abs(self.ball.x) > LENGTH + BALL and self.resetAt == math.inf:
            self.resetAt = world.time + CHEERING
            self.score(int(self.ball.x < 0))
        if self.ready and not self.match.isOn and all(it.isBot or it in self.ready for it in world.playing):
            self.begin()

    def onReady(self, player: Player, ready: Ready) -> None:
        if player.state and not self.match.isOn:
            self.ready.add(player)

    def silent(self, player: Player) -> None:
        player.autopilot = chase

    def resumed(self, player: Player) -> None:
        player.autopilot = None
        player.send(Rating(self.rating(player)))

    def quitting(self, player: Player) -> None:
        if self.match.isOn and any(self.match.goals):
            self.rate(player, -16)

    def team(self, team: int) -> list[Player]:
        return [each for each in self.world.players.values() if each.team == team]

    def begin(self) -> None:
        self.ready, self.match.goals, self.match.isOn = set(), [0, 0], True
        self.lineUp()

    def lineUp(self) -> None:
        self.resetAt, self.match.kickoff = math.inf, self.world.time + COUNTDOWN * self.match.isOn
        self.ball.teleport(0, 0)
        self.ball.vx = self.ball.vy = 0
        for player in self.world.playing:
            player.respawn()

    def score(self, team: int) -> None:
        if not self.match.isOn:
            return
        self.match.goals[team] += 1
        self.world.room.lock()
        if self.match.goals[team] == GOALS_TO_WIN:
            winners, losers = (mean(map(self.rating, self.team(each))) for each in (team, 1 - team))
            points = 32 / (1 + 10 ** ((winners - losers) / 400))  # Elo
            for player in self.world.playing:
                self.rate(player, points if player.team == team else -points)
            self.world.saveTogether(*self.world.playing)
            self.match.isOn = False
            self.world.room.unlock()


def move(body: Car | Ball, radius: float) -> None:
    """It bounces off the walls, and only the ball fits into a goal."""
    x, y = body.x + body.vx, body.y + body.vy
    length = LENGTH - radius + NET * (radius == BALL and abs(body.y) <= GOAL - radius)
    width = (GOAL if abs(body.x) > LENGTH - radius else WIDTH) - radius
    body.x, body.y = max(-length, min(x, length)), max(-width, min(y, width))
    if abs(x) > length:
        body.vx *= -0.1 if length > LENGTH else -0.7
    if abs(y) > width:
        body.vy *= -0.7


def collide(one: Car | Ball, oneRadius: float, other: Car | Ball, otherRadius: float) -> float:
    """Part two discs whose masses go by the cube of the radius. Returns the speed at which they met."""
    gap = math.hypot(other.x - one.x, other.y - one.y)
    if (overlap := oneRadius + otherRadius - gap) <= 0:
        return 0.0
    dx, dy = ((other.x - one.x) / gap, (other.y - one.y) / gap) if gap else (1.0, 0.0)
    closing = max(0.0, (one.vx - other.vx) * dx + (one.vy - other.vy) * dy)
    share = oneRadius**3 / (oneRadius**3 + otherRadius**3)
    for body, part in ((one, share - 1), (other, share)):
        body.x, body.y = body.x + part * overlap * dx, body.y + part * overlap * dy
        body.vx, body.vy = body.vx + 1.9 * part * closing * dx, body.vy + 1.9 * part * closing * dy
    return closing


def chase(player: Player, world: World) -> Drive:
    """Get behind the ball and drive at it; or guard the goal, if the team-mate is nearer."""
    car, ball, forward = player.state, world.game.ball, 1 - 2 * player.team
    nearest = min(
        world.game.team(player.team), key=lambda it: math.hypot(it.state.x - ball.x, it.state.y - ball.y)
    )
    distance, shot = (
        math.hypot(car.x - ball.x, car.y - ball.y),
        math.atan2(-ball.y, forward * LENGTH - ball.x),
    )
    x, y = ball.x - 0.6 * distance * math.cos(shot), ball.y - 0.6 * distance * math.sin(shot)
    if nearest is not player:
        x, y = (ball.x - forward * LENGTH) / 2, ball.y / 2
    off = math.remainder(math.atan2(y - car.y, x - car.x) - car.heading, math.tau)
    return Drive(int(abs(off) < 1.2), (off > 0.1) - (off < -0.1), nearest is player and abs(off) < 0.2)
