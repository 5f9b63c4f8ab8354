"""What the four plugins share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from twisted.python import usage

from netgame.run.loading import loadClass


class PluginOptions(usage.Options):
    """Takes `--protocol`, and lets several plugins run from one folder."""

    def __init__(self) -> None:
        super().__init__()
        self["protocols"] = []

    def opt_protocol(self, name: str) -> None:
        """A subclass, as module:Class, to run in place of the plugin's own."""
        self["protocols"].append(name)

    def postOptions(self) -> None:
        twistd: Any = self.parent
        if twistd is None or "pidfile" not in twistd:
            return
        stem = "-".join(
            str(part) for part in (twistd.subCommand, self.get("name") or self.get("port")) if part
        )
        if twistd["pidfile"] == "twistd.pid":
            twistd["pidfile"] = "" if twistd["nodaemon"] else f"{stem}.pid"
        if twistd["logfile"] is None and not twistd["nodaemon"]:
            twistd["logfile"] = f"{stem}.log"

    def protocols(self, *bases: type, folder: Path | None = None) -> list[Any]:
        """For each of `bases`, the subclass that was named, or None."""
        classes: list[type] = [loadClass(name, bases, "--protocol", folder) for name in self["protocols"]]
        return [next((each for each in classes if issubclass(each, base)), None) for base in bases]


def between(low: int, high: int) -> Callable[[str], int]:
    """An option's coercer."""

    def coerce(text: str) -> int:
        if not (text.isdecimal() and low <= int(text) <= high):
            raise SystemExit(f"{text!r} is not a whole number from {low} to {high}")
        return int(text)

    return coerce
