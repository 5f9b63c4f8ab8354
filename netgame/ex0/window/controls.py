"""Keys and the mouse, turned into moves, shots, chat and choices."""

import math

import pygame
from pygame import Event, Rect, Vector2

from netgame.ex0.bot import walking
from netgame.ex0.client import Ex0ClientProtocol
from netgame.ex0.movement import STILL, Move
from netgame.ex0.soldier import LAUNCHER, RIFLE
from netgame.ex0.window.hud import menuButtons
from netgame.protocol.v1 import MAX_CHAT_BYTES
from netgame.util.text import printable

#: By place on the keyboard, so that they are under the same fingers in every layout.
WAYS = {
    (0, 1): {pygame.KSCAN_W, pygame.KSCAN_UP},
    (-1, 0): {pygame.KSCAN_A, pygame.KSCAN_LEFT},
    (0, -1): {pygame.KSCAN_S, pygame.KSCAN_DOWN},
    (1, 0): {pygame.KSCAN_D, pygame.KSCAN_RIGHT},
}
SNEAK = {pygame.KSCAN_LSHIFT, pygame.KSCAN_RSHIFT}
ENTER = {pygame.KSCAN_RETURN, pygame.KSCAN_KP_ENTER}


class Controls:
    """What is held down, and whether the menu or the chat line is open. The window owns it."""

    def __init__(self) -> None:
        self.quit = False
        self.inMenu = False
        #: The chat line being typed.
        self.draft: str | None = None
        self.mouse = Vector2()
        self.aim = 0.0
        self._held: set[int] = set()
        self._firing = False

    @property
    def way(self) -> Vector2:
        return sum((Vector2(way) for way, keys in WAYS.items() if keys & self._held), Vector2())

    @property
    def showsScores(self) -> bool:
        return pygame.KSCAN_TAB in self._held

    def handle(self, event: Event, client: Ex0ClientProtocol | None, size: tuple[int, int]) -> None:
        """`client` is None while a notice covers the game."""
        if event.type in (pygame.MOUSEMOTION, pygame.MOUSEBUTTONDOWN):
            self.mouse = Vector2(event.pos)
        if event.type == pygame.QUIT:
            self.quit = True
        elif event.type == pygame.WINDOWFOCUSLOST:
            self._releaseAll()
        elif event.type == pygame.KEYUP:
            self._held.discard(event.scancode)
        elif event.type == pygame.MOUSEBUTTONUP and event.button == pygame.BUTTON_LEFT:
            self._firing = False
        elif client is None:
            self.quit |= event.type == pygame.KEYDOWN and event.scancode == pygame.KSCAN_ESCAPE
        elif self.draft is not None:
            self._type(event, client, self.draft)
        elif event.type == pygame.KEYDOWN and event.scancode not in self._held:
            self._held.add(event.scancode)
            self._press(event.scancode, client)
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            self._click(client, size)
        elif event.type == pygame.MOUSEWHEEL and event.y:
            client.changeWeapon(RIFLE if event.y > 0 else LAUNCHER)

    def steer(self, client: Ex0ClientProtocol, middle: Vector2) -> None:
        """Call once a frame. The player is drawn at `middle`."""
        self.aim = math.atan2(self.mouse.x - middle.x, middle.y - self.mouse.y) % math.tau
        way, sneaks = self.way, bool(SNEAK & self._held)
        client.setInput(walking(math.atan2(*way), self.aim, sneaks) if way else Move(STILL, sneaks, self.aim))
        arsenal = client.soldier().arsenal
        arsenal.finish(client.time)
        if self._firing and not client.fire(self.aim) and not arsenal.rounds[arsenal.held]:
            client.reload()

    def _releaseAll(self) -> None:
        self._held.clear()
        self._firing = False

    def _click(self, client: Ex0ClientProtocol, size: tuple[int, int]) -> None:
        if self.inMenu:
            self._choose(Rect(self.mouse, (1, 1)).collidelist(menuButtons(size)), client)
        else:
            self._firing = True
            # The button may be up again before the frame ends.
            self.steer(client, Vector2(size) / 2)

    def _press(self, key: int, client: Ex0ClientProtocol) -> None:
        number = key - pygame.KSCAN_1
        if key == pygame.KSCAN_ESCAPE:
            self.inMenu, self._firing = not self.inMenu, False
        elif key in ENTER:
            self.draft = ""
            self._releaseAll()
            self._held.add(key)
        elif self.inMenu:
            self._choose(number, client)
        elif key == pygame.KSCAN_R:
            client.reload()
        elif key == pygame.KSCAN_Q:
            client.changeWeapon(1 - client.soldier().arsenal.held)
        elif number in (RIFLE, LAUNCHER):
            client.changeWeapon(number)

    def _choose(self, index: int, client: Ex0ClientProtocol) -> None:
        if index in (0, 1, 2):
            team, self.inMenu = None if index == 2 else index, False
            if team != client.me.team:
                client.joinTeam(team)
        self.quit |= index == 3

    def _type(self, event: Event, client: Ex0ClientProtocol, draft: str) -> None:
        if event.type == pygame.TEXTINPUT:
            self.draft = printable(draft + event.text, MAX_CHAT_BYTES)
        elif event.type != pygame.KEYDOWN or event.scancode in self._held:
            return
        elif event.scancode == pygame.KSCAN_BACKSPACE:
            self.draft = draft[:-1]
        elif event.scancode in (*ENTER, pygame.KSCAN_ESCAPE):
            self.draft = None
            self._held.add(event.scancode)
            if event.scancode in ENTER:
                client.say(draft)
