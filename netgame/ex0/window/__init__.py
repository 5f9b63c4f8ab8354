"""eX0 in a window: poll the client, read the controls, draw. Needs pygame-ce, which is the extra `play`."""

import os
from contextlib import AbstractContextManager
from math import inf
from typing import cast

import pygame
from pygame import Surface, Vector2

from netgame.ex0.client import Ex0ClientProtocol
from netgame.ex0.level import Level
from netgame.ex0.movement import Move, Pose
from netgame.ex0.window import hud, paint
from netgame.ex0.window.controls import Controls
from netgame.ex0.window.scenery import Camera, Scenery
from netgame.ex0.window.sprites import Effects, drawFigure
from netgame.game import events
from netgame.run.client import Client
from netgame.util.errors import SetupError
from netgame.util.text import printable

SIZE = (1280, 720)
FRAMES_PER_SECOND = 120
PAN_UNITS_PER_SECOND = 400.0
#: A world change takes a few frames, and a screen shown for less than this is only a flicker.
LOADING_SECONDS = 0.3


class Window(AbstractContextManager["Window"]):
    """Shows a client of Ex0, whose server `where` names. Its opener closes it. Raises SetupError."""

    def __init__(self, client: Client[Move, Pose, Level], where: str, size: tuple[int, int] = SIZE) -> None:
        try:
            pygame.display.init()
            pygame.font.init()
            self.screen = pygame.display.set_mode(size, pygame.RESIZABLE)
        except pygame.error as error:
            raise SetupError(f"cannot open a window: {error}; run this on a desktop") from None
        if pygame.display.get_driver() in ("offscreen", "dummy") and "SDL_VIDEODRIVER" not in os.environ:
            pygame.quit()
            raise SetupError("cannot open a window: there is no display; run this on a desktop")
        pygame.display.set_caption(f"eX0: {where}")
        pygame.key.set_repeat(350, 30)
        self.client = client
        self.controls = Controls()
        self.chat = hud.Chat()
        self.effects: Effects | None = None
        #: Why the client has stopped trying, once it has.
        self.failure: str | None = None
        self._scenery: Scenery | None = None
        self._waiting = ("Connecting", where)
        self._loadingUntil, self._menuAt = 0.0, inf
        self._seconds = client.factory.reactor.seconds
        self._now = self._seconds()

    def __exit__(self, *exception: object) -> None:
        paint.fontOf.cache_clear()  # Fonts die with pygame.
        pygame.quit()

    @property
    def notice(self) -> tuple[str, str] | None:
        """The title and text that are shown in place of the game."""
        if self.client.stalled and not self.client.loading:
            return "Waiting for the server", ""
        playing = self.client.inGame and not self.client.loading
        return None if playing and self._now >= self._loadingUntil else self._waiting

    def run(self) -> None:
        clock = pygame.Clock()
        while not self.controls.quit:
            self.frame()
            clock.tick(FRAMES_PER_SECOND)

    def frame(self) -> None:
        before, self._now = self._now, self._seconds()
        for gameEvent in self.client.poll():
            self._handle(gameEvent)
        if self._now >= self._menuAt:
            self.controls.inMenu, self._menuAt = self.client.me.team is None, inf
        notice, connection = self.notice, cast(Ex0ClientProtocol, self.client.connection)
        for event in pygame.event.get():
            self.controls.handle(event, None if notice else connection, self.screen.size)
        pygame.mouse.set_visible(bool(notice) or self.controls.inMenu)
        if self.client.inGame:
            self.controls.steer(connection, Vector2(self.screen.size) / 2)
        if notice:
            hud.drawNotice(self.screen, *notice, self.failure is None, self._now)
        else:
            self._drawGame(self.screen, connection, self._now - before)
        pygame.display.flip()

    def _handle(self, event: object) -> None:
        match event:
            case events.Entered():
                self._scenery, self._waiting = None, ("Loading", "")
                # One who comes back is told their team a round trip later.
                connection = self.client.connection
                self.controls.inMenu, self._menuAt = False, self._now + connection.lead + connection.delay
            case events.TeamChanged(player) if player is self.client.me and player.team is not None:
                self.controls.inMenu = False
            case events.ChatLine():
                self.chat.add(event, self._now)
            case events.WorldChanging(world):
                self._waiting, self._loadingUntil = ("Loading", world), self._now + LOADING_SECONDS
            case events.Disconnected(reason, retrying):
                reason, hadJoined = printable(reason, 400), self.effects is not None
                self.failure = None if retrying else reason
                titles = ("Reconnecting", "Disconnected") if hadJoined else ("Connecting", "Could not join")
                self._waiting = titles[not retrying], reason

    def _drawGame(self, screen: Surface, client: Ex0ClientProtocol, elapsed: float) -> None:
        controls, level, players = self.controls, client.world.level, client.world.players
        if self.effects is None or self._scenery is None or self._scenery.level is not level:
            middle = Vector2(level.bounds[:2]).lerp(level.bounds[2:], 0.5)
            self.effects, self._scenery = Effects(level), Scenery(level, Camera(screen.size, middle))
        if (camera := self._scenery.camera).size != screen.size:
            camera = Camera(screen.size, camera.at)
            self._scenery = Scenery(level, camera)
        figures = [(each, client.soldier(players.get(each.id))) for each in client.players]
        figures.sort(key=lambda figure: (figure[1].alive, figure[0].isMe))
        living = [avatar for avatar, soldier in figures if soldier.alive]
        own = next((avatar.state for avatar, _ in figures if avatar.isMe), None)
        pan = controls.way * PAN_UNITS_PER_SECOND * elapsed
        camera.at = Vector2(own.x, own.y) if own else camera.at + pan
        self.effects.advance(client, [Vector2(each.state.x, each.state.y) for each in living])

        self._scenery.portals = client.world.portals
        self._scenery.draw(screen, own is not None, self._now)
        self.effects.drawShots(screen, camera)
        for avatar, soldier in figures:
            facing = controls.aim if avatar.isMe and soldier.alive else avatar.state.facing
            drawFigure(screen, camera, avatar, soldier, facing)
        self.effects.drawBlasts(screen, camera)

        dots = [(a.state.x, a.state.y, paint.INK if a.isMe else paint.teamColour(a.team)) for a in living]
        self._scenery.drawMap(screen, dots)
        hud.drawStatus(screen, client)
        self.chat.draw(screen, controls.draft, self._now)
        if controls.showsScores:
            hud.drawScores(screen, client)
        elif controls.inMenu:
            hud.drawMenu(screen, client, controls.mouse)
        else:
            hud.drawCrosshair(screen, controls.mouse)
