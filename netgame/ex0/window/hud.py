"""What is drawn over the game: health, ammunition, chat, the menu, the scoreboard and notices."""

import math
from collections import deque

import pygame
from pygame import Rect, Surface, Vector2
from pygame.typing import Point

from netgame.ex0.client import Ex0ClientProtocol
from netgame.ex0.soldier import FULL_HEALTH, WEAPONS, Arsenal, Soldier
from netgame.ex0.window import paint
from netgame.game.events import ChatLine
from netgame.game.player import Player

MARGIN = 16
CHAT_LINES, CHAT_SECONDS, CHAT_PIXELS = 6, 12.0, 460
#: By their keys, from 1.
CHOICES = (("Red", paint.RED), ("Blue", paint.BLUE), ("Watch", paint.DIM), ("Quit", paint.DIM))
KEYS = (
    "W A S D  move      Mouse  aim and fire      Shift  sneak",
    "R  reload      Q  change weapon      Enter  chat      Tab  scores",
)
ROW_PIXELS = 26


class Chat:
    """The last lines of chat. The window owns it."""

    def __init__(self) -> None:
        self.lines: deque[tuple[float, str, paint.Rgb, str]] = deque(maxlen=CHAT_LINES)

    def add(self, line: ChatLine, now: float) -> None:
        name, team = (f"{line.player.name}: ", line.player.team) if line.player else ("", None)
        self.lines.append((now, name, paint.teamColour(team), line.text))

    def draw(self, screen: Surface, draft: str | None, now: float) -> None:
        rows = [line[1:] for line in self.lines if draft is not None or now - line[0] < CHAT_SECONDS]
        if draft is not None:
            rows.append(("Say: ", paint.GOLD, draft + "_"))
        bottom = screen.height - 100
        for name, colour, text in reversed(rows):
            who = paint.lettering(name, 21, colour)
            words = paint.lettering(text, 21, paint.INK if name else paint.DIM, CHAT_PIXELS)
            box = Rect(MARGIN, 0, who.width + words.width + 20, words.height + 10).move_to(bottom=bottom)
            paint.panel(screen, box, paint.NIGHT, 180)
            screen.blits([(who, box.move(10, 6)), (words, box.move(10 + who.width, 6))])
            bottom = box.top - 3


def drawStatus(screen: Surface, client: Ex0ClientProtocol) -> None:
    box = Rect(0, MARGIN, 170, 40).move_to(centerx=screen.width // 2)
    paint.panel(screen, box)
    for team, x in ((0, box.centerx - 52), (1, box.centerx + 52)):
        kills = sum(client.soldier(each).kills for each in client.world.players.values() if each.team == team)
        paint.write(screen, str(kills), 34, paint.teamColour(team), center=(x, box.centery + 1))
    paint.write(screen, "KILLS", 17, paint.DIM, center=box.center)
    paint.write(screen, f"{client.me.latency * 1000:.0f} ms", 19, paint.DIM, topleft=(MARGIN, MARGIN))
    keys = "Tab  scores      Enter  chat      Esc  menu"
    paint.write(screen, keys, 18, paint.DIM, midbottom=(screen.width / 2, screen.height - MARGIN))
    if client.me.team is not None:
        soldier = client.soldier()
        _drawHealth(screen, soldier)
        _drawWeapon(screen, soldier.arsenal, client.time)
        if not soldier.alive:
            middle = Vector2(screen.size) / 2
            paint.write(screen, "You are down", 52, paint.RED, center=middle - (0, 110))
            paint.write(screen, "Back in a moment", 24, center=middle - (0, 74))


def drawCrosshair(screen: Surface, at: Vector2) -> None:
    for degrees in range(0, 360, 90):
        way = Vector2(1, 0).rotate(degrees)
        pygame.draw.line(screen, paint.INK, at + way * 5, at + way * 11, 2)


def _drawHealth(screen: Surface, soldier: Soldier) -> None:
    box = Rect(MARGIN, screen.height - MARGIN - 68, 250, 68)
    colour = paint.GREEN if soldier.health > 60 else paint.GOLD if soldier.health > 30 else paint.RED
    _drawGauge(screen, box, "HEALTH", soldier.health / FULL_HEALTH, colour)
    paint.write(screen, str(math.ceil(soldier.health)), 42, colour, topright=(box.right - 16, box.top + 10))


def _drawWeapon(screen: Surface, arsenal: Arsenal, now: float) -> None:
    box = Rect(screen.width - MARGIN - 290, screen.height - MARGIN - 68, 290, 68)
    weapon, rounds, clips = WEAPONS[arsenal.held], arsenal.rounds[arsenal.held], arsenal.clips[arsenal.held]
    if now < arsenal.ready and (wait := arsenal.ready - arsenal.began) > 0.5:
        title = "RELOADING" if arsenal.reloading else weapon.name.upper()
        _drawGauge(screen, box, title, (now - arsenal.began) / wait, paint.DIM)
    else:
        _drawGauge(screen, box, weapon.name.upper(), rounds / weapon.rounds, paint.GOLD)
    left = paint.write(screen, f" ×{clips}", 24, paint.DIM, topright=(box.right - 16, box.top + 19)).left
    paint.write(screen, str(rounds), 42, paint.INK if rounds else paint.RED, topright=(left, box.top + 10))


def _drawGauge(screen: Surface, box: Rect, title: str, share: float, colour: paint.Rgb) -> None:
    paint.panel(screen, box)
    paint.write(screen, title, 18, paint.DIM, topleft=(box.left + 16, box.top + 22))
    paint.bar(screen, Rect(box.left + 16, box.bottom - 22, box.width - 32, 8), share, colour)


def menuButtons(size: Point) -> list[Rect]:
    return [Rect(size[0] / 2 - 274 + 140 * index, size[1] / 2 - 56, 128, 92) for index in range(len(CHOICES))]


def drawMenu(screen: Surface, client: Ex0ClientProtocol, mouse: Vector2) -> None:
    box = Rect(0, 0, 600, 260).move_to(center=screen.get_rect().center)
    paint.panel(screen, box, alpha=235)
    paint.write(screen, "Choose a team", 38, center=(box.centerx, box.top + 40))
    teams = [player.team for player in client.world.players.values()]
    for index, ((title, colour), button) in enumerate(zip(CHOICES, menuButtons(screen.size), strict=True)):
        fill = paint.mix(paint.NIGHT, colour, 0.4 if button.collidepoint(mouse) else 0.15)
        pygame.draw.rect(screen, fill, button, border_radius=8)
        pygame.draw.rect(screen, colour, button, 1, border_radius=8)
        paint.write(screen, str(index + 1), 18, paint.DIM, topleft=button.move(9, 8).topleft)
        paint.write(screen, title, 34, colour, center=button.center)
        if index < 2:
            paint.write(screen, f"{teams.count(index)} playing", 18, center=button.move(0, -18).midbottom)
    for index, line in enumerate(KEYS):
        paint.write(screen, line, 20, paint.DIM, center=(box.centerx, box.bottom - 60 + 26 * index))


def drawScores(screen: Surface, client: Ex0ClientProtocol) -> None:
    def rank(player: Player) -> tuple[bool, int, int]:
        return player.team is None, -client.soldier(player).kills, client.soldier(player).deaths

    ranked = sorted(client.world.players.values(), key=rank)
    fits = max(1, (screen.height - 220) // ROW_PIXELS)
    shown = ranked[:fits]
    if client.me in ranked[fits:]:
        shown[-1] = client.me
    box = Rect(0, 0, 600, 68 + ROW_PIXELS * len(shown)).move_to(center=screen.get_rect().center)
    paint.panel(screen, box, alpha=235)
    _row(screen, box, box.top + 28, paint.DIM, f"PLAYERS ({len(ranked)})", "KILLS", "DEATHS", "PING")
    for index, player in enumerate(shown):
        y, soldier = box.top + 60 + ROW_PIXELS * index, client.soldier(player)
        if player is client.me:
            highlight = Rect(box.left + 12, y - 13, box.width - 24, 25)
            pygame.draw.rect(screen, (34, 44, 66), highlight, border_radius=5)
        figures = str(soldier.kills), str(soldier.deaths), f"{player.latency * 1000:.0f} ms"
        _row(screen, box, y, paint.teamColour(player.team), player.name, *figures)


def drawNotice(screen: Surface, title: str, detail: str, busy: bool, now: float) -> None:
    screen.fill(paint.NIGHT)
    middle = Vector2(screen.size) / 2
    paint.glow(screen, middle, 380, paint.BLUE if busy else paint.RED, 0.17)
    paint.write(screen, title, 52, center=middle - (0, 24))
    paint.write(screen, detail, 24, paint.DIM, min(760, screen.width - 40), midtop=middle + (0, 16))
    paint.write(screen, "Esc  quit", 18, paint.DIM, midbottom=(middle.x, screen.height - 16))
    for dot in range(3 * busy):
        colour = paint.mix(paint.NIGHT, paint.BLUE, 0.6 + 0.4 * math.sin(6 * now - dot))
        pygame.draw.aacircle(screen, colour, middle + (24 * (dot - 1), -84), 6)


def _row(screen: Surface, box: Rect, y: int, colour: paint.Rgb, name: str, *figures: str) -> None:
    image = paint.lettering(name, 23, colour)
    screen.blit(image, image.get_rect(midleft=(box.left + 24, y)), (0, 0, 300, ROW_PIXELS))
    for column, figure in enumerate(figures):
        paint.write(screen, figure, 23, colour, midright=(box.right - 214 + 95 * column, y))
