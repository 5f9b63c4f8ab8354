"""Between the world, where y grows northwards, and the screen."""

from pygame import Vector2

#: A window of any shape shows this much of the world along its diagonal.
VIEW_UNITS = 860.0


class Camera:
    """The part of the level that is on the screen. The window owns it."""

    def __init__(self) -> None:
        self.at = Vector2()
        self.resize((1, 1))

    def resize(self, size: tuple[int, int]) -> None:
        self.middle = Vector2(size) / 2
        self.scale = Vector2(size).length() / VIEW_UNITS

    def toScreen(self, x: float, y: float) -> Vector2:
        return self.middle + ((x - self.at.x) * self.scale, (self.at.y - y) * self.scale)
