"""netgame drain"""

from pathlib import Path

import click
from rich.progress import BarColumn, TextColumn

from netgame.cli.operating import CONFIG, JSON, ask, progressBar, report
from netgame.cluster.config import Config, loadConfig
from netgame.cluster.link.operator import DRAIN_SECONDS, ROOM_SECONDS, OperatorError, OperatorProtocol
from netgame.cluster.region import overlap

_ROOMS = "How long its rooms may play on before they are closed."


@click.command(params=[CONFIG, JSON], context_settings={"show_default": True})
@click.argument("name")
@click.option("--undo", is_flag=True, help="Open the shard to players again.")
@click.option("--force", is_flag=True, help="Close it although it has no spare.")
@click.option("--timeout", type=click.FloatRange(0), default=DRAIN_SECONDS, help="Seconds, after its rooms.")
@click.option("--room-seconds", "roomSeconds", type=click.FloatRange(0), default=ROOM_SECONDS, help=_ROOMS)
def drain(
    name: str, undo: bool, force: bool, timeout: float, roomSeconds: float, path: Path, asJson: bool
) -> None:
    """Move a shard's players to its spares, and send it no more.

    A spare is a shard whose region overlaps, or that hosts rooms. Its own rooms play to their end first.
    The shard stays closed, across restarts, until --undo.
    """
    config = loadConfig(path)
    config.shard(name)
    if undo:
        ask(config, lambda zeus: zeus.undrain(name))
        report(asJson, f"{name} takes players again.", shard=name, draining=False)
        return

    async def run(zeus: OperatorProtocol) -> int:
        if not force:
            await _requireSpare(zeus, config, name)
        return await _empty(zeus, name, timeout, roomSeconds)

    left = ask(config, run)
    if asJson or not left:
        line = f"{name} is empty and can be stopped. Open it again with: netgame drain {name} --undo"
        report(asJson, line, shard=name, draining=True, players=left)
    if left:
        cure = "see netgame status for why, or add --undo"
        raise SystemExit(f"{name} is still draining, with {left} left after {timeout:g} s; {cure}")


async def _requireSpare(zeus: OperatorProtocol, config: Config, name: str) -> None:
    usable = {each.name for each in (await zeus.status()).servers if each.online and not each.draining}
    own, others = config.shards[name], [config.shards[each] for each in usable & {*config.shards} - {name}]
    if own.rooms and not any(each.rooms for each in others):
        raise OperatorError("no other shard that hosts rooms is online; start one, or add --force")
    if own.region.world and not any(overlap(own.region, each.region) for each in others):
        cure = "start a shard whose region overlaps, or add --force"
        raise OperatorError(f"{name} has no spare online; {cure}")


async def _empty(zeus: OperatorProtocol, name: str, timeout: float, roomSeconds: float) -> int:
    most = last = 0
    with progressBar(TextColumn("{task.description}"), BarColumn()) as bar:
        task = bar.add_task(name, total=None)

        def show(left: int) -> None:
            nonlocal most, last
            line = f"{name}: {left} left"
            if left and left != last and bar.disable:
                click.echo(line, err=True)
            most, last = max(most, left), left
            bar.update(task, description=line, total=most, completed=most - left, refresh=True)

        return await zeus.drain(name, show, timeout, roomSeconds)
