"""The window: python kickoff.py [NAME [SERVER]]"""

import math
import sys

import pygame
from football import BALL, CAR, GOAL, LENGTH, NET, WIDTH, Ball, Drive, Football, Leaders, Match, Rating, Ready
from pygame import Vector2

from netgame import Avatar, Client, events

COLORS, CENTER = ("#ff5d52", "#4aa8ff"), Vector2(LENGTH + NET + 20, WIDTH + 70)
MENU = "1   Quick match", "2   A room for friends", "Or type a code, and Enter to play or Tab to watch"
thuds: list[tuple[Vector2, int]] = []


class Shown(Football):
    def thud(self, x: float, y: float) -> None:
        thuds.append((CENTER + (x, y), pygame.time.get_ticks()))


def write(text: str, x: float, y: float, size: int = 26, color: str = "white") -> None:
    image = fonts[size].render(text, True, color)
    screen.blit(image, image.get_rect(center=CENTER + (x, y)))


def drawPitch() -> None:
    pitch = pygame.Rect(CENTER - (LENGTH, WIDTH), (2 * LENGTH, 2 * WIDTH))
    for stripe in range(12):
        screen.fill(("#2c7a45", "#28713f")[stripe % 2], (pitch.x + stripe * 70, pitch.y, 70, pitch.height))
    pygame.draw.rect(screen, "#cfe8d5", pitch, 2)
    pygame.draw.line(screen, "#cfe8d5", pitch.midtop, pitch.midbottom, 2)
    pygame.draw.circle(screen, "#cfe8d5", CENTER, 60, 2)
    for color, x in zip(COLORS, (pitch.left - NET, pitch.right), strict=True):
        pygame.draw.rect(screen, color, (x, CENTER.y - GOAL, NET, 2 * GOAL), 3)


def drawCar(player: Avatar) -> None:
    car = player.state

    def part(color: str, *corners: tuple[float, float]) -> None:
        outline = [*corners, *((x, -y) for x, y in reversed(corners))]
        points = [CENTER + (car.x, car.y) + (CAR * Vector2(each)).rotate_rad(car.heading) for each in outline]
        pygame.draw.polygon(screen, color, points)

    if car.isBoosting:
        part("#ffc94a", (-2.2, 0), (-0.9, 0.4))
    part("#14181f", (-0.7, 0.8), (0.6, 0.8))
    part(COLORS[player.team], (-0.95, 0.6), (0.7, 0.65), (1, 0.35))
    part("#14181f", (0, 0.45), (0.45, 0.4))
    write(player.name, car.x, car.y - 32, 20, "#ffe27a" if player.isMe else "white")
    if player.isMe:
        screen.fill("#ffc94a", (CENTER + (car.x - 15, car.y + 26), (30 * car.fuel, 3)))


def drawMatch(match: Match, ball: Ball) -> None:
    drawPitch()
    for player in client.players:
        drawCar(player)
    pygame.draw.circle(screen, "white", CENTER + (ball.x, ball.y), BALL)
    thuds[:] = [(at, since) for at, since in thuds if pygame.time.get_ticks() - since < 200]
    for at, since in thuds:
        pygame.draw.circle(screen, "#fff3b0", at, 8 + (pygame.time.get_ticks() - since) / 8, 2)
    for color, goals, x in zip(COLORS, match.goals, (-40, 40), strict=True):
        write(str(goals), x, -WIDTH - 34, 72, color)
    write(f"Room {client.room.code}", 60 - LENGTH, -WIDTH - 30)
    if (wait := match.kickoff - client.world.time) > 0:
        write(str(math.ceil(wait)), 0, -110, 72)
    elif not match.isOn:
        winner = any(match.goals) and Football.teams[match.goals.index(max(match.goals))]
        write(f"{winner} wins! Enter for a rematch" if winner else "Enter when all are here", 0, -110)
    elif abs(ball.x) > LENGTH + BALL:
        write("GOAL!", 0, -110, 72)


def press(event: pygame.event.Event, code: str) -> str:
    """Returns the code that has been typed so far."""
    if event.key == pygame.K_ESCAPE:
        client.cancelSearch() if client.searching else client.leaveRoom()
    elif client.room:
        if event.key == pygame.K_RETURN:
            client.send(Ready())
    elif event.key == pygame.K_1:
        client.quickMatch("match")
    elif event.key == pygame.K_2:
        client.createRoom("match", private=True)
    elif event.key in (pygame.K_RETURN, pygame.K_TAB):
        client.joinRoom(code, watch=event.key == pygame.K_TAB)
    elif event.key == pygame.K_BACKSPACE or event.unicode.isalpha():
        return (code + event.unicode.upper())[:6] if event.unicode.isalpha() else code[:-1]
    return ""


pygame.init()
screen, clock = pygame.display.set_mode(2 * CENTER), pygame.time.Clock()
fonts = {size: pygame.font.Font(None, size) for size in (20, 26, 72)}
name, code, news, rating = sys.argv[1] if sys.argv[1:] else "Driver", "", "Connecting", ""
leaders, whyLeft = [], ""
with Client(Shown, sys.argv[2] if sys.argv[2:] else "127.0.0.1", name, profile=name) as client:
    while not pygame.event.peek(pygame.QUIT):
        for event in pygame.event.get(exclude=pygame.QUIT):
            code = press(event, code) if event.type == pygame.KEYDOWN else code
        keys = pygame.key.get_pressed()
        throttle, turn = keys[pygame.K_UP] - keys[pygame.K_DOWN], keys[pygame.K_RIGHT] - keys[pygame.K_LEFT]
        client.setInput(Drive(throttle, turn, keys[pygame.K_SPACE]))
        for event in client.poll():
            match event:
                case Rating(points):
                    rating = f"Rating {points:.0f}"
                case Leaders(leaders):
                    pass
                case events.Searching():
                    news = "Looking for a match"
                case events.RoomLeft(_, text):
                    whyLeft = text
                case events.MenuEntered():
                    news, whyLeft = whyLeft, ""
                case events.RoomEntered() | events.PredictionRestored():
                    news = "Arrows drive   Space boosts   Esc leaves"
                case events.Disconnected(text) | events.RoomRefused(_, text) | events.PredictionLimited(text):
                    news = text
        screen.fill("#14181f")
        things = {type(each): each for each in client.things}
        if client.room and Match in things and Ball in things:
            drawMatch(things[Match], things[Ball])
        elif client.inMenu:
            write("CAR FOOTBALL", 0, -200, 72)
            for index, line in enumerate((*MENU, code)):
                write(line, 0, 36 * index - 120)
            for index, line in enumerate(leaders):
                write(line, 0, 28 * index + 60, color="#ffe27a")
        write(rating, LENGTH - 55, -WIDTH - 30)
        write(news, 0, WIDTH + 35)
        pygame.display.flip()
        clock.tick(60)
