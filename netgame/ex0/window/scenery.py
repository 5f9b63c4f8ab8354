"""The level as the camera sees it: its floor, the light and shadow on it, its walls, and its small map."""

import math
from collections.abc import Sequence
from itertools import product

import pygame
from pygame import FRect, Surface, Vector2

from netgame.ex0.level import Contour, Level, edgesOf, surround
from netgame.ex0.window import paint
from netgame.game.grid import Point

#: A window of any shape shows this much of the world along its diagonal.
VIEW_UNITS = 860.0
FLOOR, TILE, SEAM = (68, 85, 116), (73, 91, 123), (92, 112, 148)
WALL, RIM = (13, 17, 28), (120, 160, 214)
LIT, UNLIT, SHADOW = (255, 250, 240), (140, 146, 166), (108, 114, 136)
PORTAL = (178, 120, 255)
TILE_UNITS = 40
MAP_PIXELS, RING_PIXELS = 170, 36
_CLEAR = (255, 0, 255)


class Camera:
    """The part of the level that is on the screen. In the level, y grows northwards. A Scenery owns it."""

    def __init__(self, size: tuple[int, int], at: Vector2) -> None:
        self.size, self.at = size, at
        self.middle = Vector2(size) / 2
        self.scale = Vector2(size).length() / VIEW_UNITS

    def toScreen(self, x: float, y: float) -> Vector2:
        return self.middle + ((x - self.at.x) * self.scale, (self.at.y - y) * self.scale)


class Scenery:
    """The pictures of one level and its portals, at one size of window. The window owns it."""

    def __init__(self, level: Level, camera: Camera) -> None:
        self.level, self.camera = level, camera
        #: As in `world.portals`.
        self.portals: Sequence[tuple[Point, Point]] = ()
        outlines = [(contour, edgesOf(contour)) for contour in level.contours]
        depths = [sum(surround(edges, *c[0]) for o, edges in outlines if o is not c) for c in level.contours]
        byDepth = sorted(zip(depths, level.contours, strict=True))
        #: Outermost first, each with whether it holds floor.
        self._shapes = [(contour, depth % 2 == 0) for depth, contour in byDepth]
        self._boxes = [_box(contour) for contour, _ in self._shapes]
        self._tile = max(2, round(TILE_UNITS * camera.scale))
        self._floor = self._layFloor()
        self._lamp = paint.gradient(round(camera.middle.length()), LIT, UNLIT, 1.2)
        self._light, self._walls = Surface(camera.size), Surface(camera.size)
        self._walls.set_colorkey(_CLEAR)
        left, bottom, right, top = level.bounds
        self._mapScale = MAP_PIXELS / max(right - left, top - bottom, 1)
        self._map = self._drawMap()

    def draw(self, screen: Surface, shadows: bool, now: float) -> None:
        """It is lit from the middle of the screen."""
        camera, period = self.camera, 2 * self._tile
        screen.blit(self._floor, [offset % period - period for offset in camera.toScreen(0, 0)])
        self._light.blit(self._lamp, self._lamp.get_rect(center=camera.middle))
        reach = camera.middle / camera.scale + (2, 2)
        seen = [self._shapes[n] for n in FRect(camera.at - reach, 2 * reach).collidelistall(self._boxes)]
        shapes = [([camera.toScreen(*at) for at in contour], isFloor) for contour, isFloor in seen]
        for points, _ in shapes if shadows else ():
            for start, end in zip(points, points[1:] + points[:1], strict=True):
                self._castShadow(start, end)
        screen.blit(self._light, (0, 0), special_flags=pygame.BLEND_RGB_MULT)
        for box in self._portalBoxes():
            corner = camera.toScreen(box.left, box.bottom)
            _drawPortal(screen, FRect(corner, Vector2(box.size) * camera.scale), now)
        self._walls.fill(WALL)
        for points, isFloor in shapes:
            pygame.draw.polygon(self._walls, _CLEAR if isFloor else WALL, points)
        screen.blit(self._walls, (0, 0))
        for points, _ in shapes:
            pygame.draw.lines(screen, paint.mix(WALL, RIM, 0.25), True, points, 5)
            pygame.draw.aalines(screen, RIM, True, points)

    def drawMap(self, screen: Surface, dots: Sequence[tuple[float, float, paint.Rgb]]) -> None:
        box = self._map.get_rect(topright=(screen.width - 26, 26))
        paint.panel(screen, box.inflate(20, 20))
        screen.blit(self._map, box)
        for portal in self._portalBoxes():
            corner = box.topleft + self._onMap(portal.left, portal.bottom)
            screen.fill(
                paint.mix(FLOOR, PORTAL, 0.7), (corner, Vector2(portal.size) * self._mapScale + (1, 1))
            )
        for x, y, colour in dots:
            pygame.draw.aacircle(screen, colour, box.topleft + self._onMap(x, y), 3)

    def _portalBoxes(self) -> list[FRect]:
        """In the level's units, and cut to it, since an entrance may have no bound."""
        left, bottom, right, top = self.level.bounds
        corners = [
            (max(low[0], left), max(low[1], bottom), min(high[0], right), min(high[1], top))
            for low, high in self.portals
        ]
        return [FRect(x, y, toX - x, toY - y) for x, y, toX, toY in corners if x < toX and y < toY]

    def _castShadow(self, start: Vector2, end: Vector2) -> None:
        middle, seen = self.camera.middle, self._light.get_frect().clipline(start, end)
        if seen and (one := seen[0] - middle).cross(other := seen[1] - middle):
            one, other = one.normalize(), other.normalize()
            # Without the third point, a close wall's shadow would end on the screen.
            ways = [way for way in (other, one + other, one) if way]
            beyond = [middle + way.normalize() * 1.5 * middle.length() for way in ways]
            pygame.draw.polygon(self._light, SHADOW, [*seen, *beyond])

    def _layFloor(self) -> Surface:
        tile, (width, height) = self._tile, self.camera.size
        floor = Surface((width + 2 * tile, height + 2 * tile))
        floor.fill(SEAM)
        for column, row in product(range(floor.width // tile + 1), range(floor.height // tile + 1)):
            floor.fill(TILE if (column + row) % 2 else FLOOR, (column * tile, row * tile, tile - 1, tile - 1))
        return floor

    def _onMap(self, x: float, y: float) -> Vector2:
        return Vector2(x - self.level.bounds[0], self.level.bounds[3] - y) * self._mapScale

    def _drawMap(self) -> Surface:
        size = self._onMap(self.level.bounds[2], self.level.bounds[1]) + (1, 1)
        large = Surface(size * 3, pygame.SRCALPHA)
        for contour, isFloor in self._shapes:
            pygame.draw.polygon(large, (*FLOOR, 220 * isFloor), [self._onMap(*at) * 3 for at in contour])
        return pygame.transform.smoothscale(large, size)


def _drawPortal(screen: Surface, box: FRect, now: float) -> None:
    """A pulsing patch, with rings that sink into it."""
    box = box.clip(screen.get_rect().inflate(2 * RING_PIXELS, 2 * RING_PIXELS))
    if not box:
        return
    tint = paint.mix((0, 0, 0), PORTAL, 0.3 + 0.05 * math.sin(3 * now))
    screen.fill(tint, box.clip(screen.get_rect()), pygame.BLEND_RGB_ADD)
    pygame.draw.rect(screen, PORTAL, box, 2)
    for ring in range(3):
        sunk = (now / 2 + ring / 3) % 1
        inset = -sunk * min(2 * RING_PIXELS, *box.size)
        pygame.draw.rect(screen, paint.mix(PORTAL, (124, 115, 190), sunk), box.inflate(inset, inset), 1)


def _box(contour: Contour) -> FRect:
    xs, ys = zip(*contour, strict=True)
    return FRect(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))
