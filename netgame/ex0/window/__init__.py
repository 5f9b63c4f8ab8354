"""eX0 in a window. Needs pygame-ce, which is the extra `play`."""

from netgame.ex0.window.window import Window

__all__ = ["Window"]
