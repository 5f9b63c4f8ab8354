"""What covers the game: the menu, the scoreboard, and notices that fill the screen."""

import math

import pygame
from pygame import Rect, Surface, Vector2
from pygame.typing import Point

from netgame.ex0.client import Ex0ClientProtocol
from netgame.ex0.window import paint
from netgame.game.player import Player

#: By their keys, from 1.
CHOICES = (("Red", paint.RED), ("Blue", paint.BLUE), ("Watch", paint.DIM), ("Quit", paint.DIM))
KEYS = (
    "W A S D  move      Mouse  aim and fire      Shift  sneak",
    "R  reload      Q  change weapon      Enter  chat      Tab  scores",
)
ROW_PIXELS = 26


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
