"""netgame describe"""

import json

import click

from netgame.cluster.config import DEFAULT_GAME
from netgame.game.schema import schemaOf
from netgame.run.loading import loadGame


@click.command()
@click.argument("game", default=DEFAULT_GAME)
def describe(game: str) -> None:
    """Print the build and the messages' ids of GAME, as module:Class, for a client of your own."""
    schema = schemaOf(loadGame(game, "GAME"))
    messages = {kind.__name__: shape.id for kind, shape in schema.messages.shapes.items()}
    settings = {"tick_rate": schema.game.tickRate, "teams": list(schema.game.teams)}
    click.echo(json.dumps({"build": schema.build.toText(), **settings, "messages": messages}, indent=2))
