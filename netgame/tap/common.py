"""The options that the four plugins share."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from twisted.python import usage

from netgame.run.loading import loadClass
from netgame.util.user import User


class PluginOptions(usage.Options):
    """Takes `--protocol`, and lets several plugins run from one folder. twistd's own options own it."""

    parent: usage.Options | None

    def __init__(self) -> None:
        super().__init__()
        self["protocols"] = []

    def opt_protocol(self, name: str) -> None:
        """A subclass, as module:Class, to run in place of the plugin's own."""
        self["protocols"].append(name)

    def postOptions(self) -> None:
        twistd = self.parent
        if twistd is None or "pidfile" not in twistd:
            return
        which = self.get("name") or self.get("port")
        stem = f"{twistd.subCommand}-{which}" if which else twistd.subCommand
        if twistd["pidfile"] == "twistd.pid":
            twistd["pidfile"] = "" if twistd["nodaemon"] else f"{stem}.pid"
        if twistd["logfile"] is None and not twistd["nodaemon"]:
            twistd["logfile"] = f"{stem}.log"

    def protocols(self, *bases: type, folder: Path | None = None) -> list[type]:
        """The classes that were named, each a subclass of one of `bases`."""
        return [loadClass(name, "--protocol", *bases, folder=folder) for name in self["protocols"]]

    def user(self) -> User | None:
        """Whom the plugin will run as, if that is not who runs it now."""
        twistd = self.parent
        if sys.platform == "win32" or twistd is None or not twistd.get("uid") or os.geteuid() != 0:
            return None
        import pwd

        uid, gid = twistd["uid"], twistd["gid"]
        return User(uid, pwd.getpwuid(uid).pw_gid if gid is None else gid)


def between(low: int, high: int) -> Callable[[str], int]:
    """An option's coercer."""

    def coerce(text: str) -> int:
        if not (text.isdecimal() and low <= int(text) <= high):
            raise SystemExit(f"{text!r} is not a whole number from {low} to {high}")
        return int(text)

    return coerce
