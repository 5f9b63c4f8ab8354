"""The netgame command."""

import importlib
from typing import Any

import click

from netgame.run.process import escapeOutput
from netgame.util.errors import SetupError
from netgame.wire.record import RecordError

#: Each is a module here with a click command of the same name, imported only when it is wanted.
COMMANDS = ("demo", "serve", "play", "bots", "status", "drain", "player", "store")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f"{__name__}.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (SetupError, RecordError) as error:
            raise SystemExit(str(error)) from None


@click.group(cls=_Commands)
@click.version_option(package_name="netgame")
def main() -> None:
    """Run, play and operate netgame servers."""
    escapeOutput()
