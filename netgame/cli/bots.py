"""netgame bots"""

import json
import math
import sys
import time
from pathlib import Path

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn
from rich.table import Table
from rich.text import Text
from twisted.internet.task import deferLater

from netgame.cli.operating import JSON, progressBar
from netgame.cli.swarm import JOINS_PER_SECOND, Swarm
from netgame.client.factory import ClientOptions
from netgame.client.protocol import GameClientProtocol
from netgame.cluster.config import DEFAULT_GAME
from netgame.run.loading import loadClass, loadGame
from netgame.run.process import globalReactor, runInterruptibly
from netgame.testing.impair import ImpairedReactor
from netgame.testing.network import Conditions
from netgame.util.errors import SetupError
from netgame.util.gamejson import JsonObject
from netgame.util.reactor import Reactor
from netgame.util.sockets import raiseFileLimit

REFRESH_SECONDS = 0.2
MAX_BOTS = 10_000
#: Beside each bot's two sockets.
SPARE_FILES = 64
#: Above this share of a core, the gaps are as much the bots' as the server's.
BUSY = 0.8

_MS = click.IntRange(0, 5000)
_IDLE = "{game} starts in a menu, where these bots will sit idle. To make them play, add {cure}."


@click.command(params=[JSON], context_settings={"show_default": True})
@click.argument("address", default="127.0.0.1:25045")
@click.option("-n", "count", type=click.IntRange(1, MAX_BOTS), default=8, help="How many bots.")
@click.option("--seconds", type=click.FloatRange(0), help="Stop this long after the last has joined.")
@click.option("--latency", type=_MS, default=0, help="Milliseconds added to the round trip.")
@click.option("--jitter", type=_MS, default=0, help="Milliseconds more or less, each way.")
@click.option("--loss", type=click.FloatRange(0, 100), default=0, help="Percent of datagrams lost, each way.")
@click.option("--light", is_flag=True, help="Neither decode the others nor shoot, so that more bots fit.")
@click.option("--rate", type=click.IntRange(1), default=int(JOINS_PER_SECOND), help="Joins a second.")
@click.option("--game", metavar="MODULE:CLASS", default=DEFAULT_GAME, help="The server's game.")
@click.option("--protocol", metavar="MODULE:CLASS", help="Your bot, a subclass of GameClientProtocol.")
@click.option("--match", metavar="KIND", help="Ask for a quick match of this kind whenever in no room.")
@click.option("--password", envvar="NETGAME_PASSWORD", show_envvar=True, help="The server's password.")
@click.option("--levels", type=Path, default=".", help="The folder with an original server's levels.")
def bots(
    address: str,
    count: int,
    seconds: float | None,
    latency: int,
    jitter: int,
    loss: float,
    light: bool,
    rate: int,
    game: str,
    protocol: str | None,
    match: str | None,
    password: str | None,
    levels: Path,
    asJson: bool,
) -> None:
    """Send bots to a server, and report how they fared.

    They play until Ctrl-C, or for --seconds. The exit status is 1 if any was refused or disconnected.
    """
    if count > (fitting := (raiseFileLimit() - SPARE_FILES) // 2):
        raise SetupError(f"-n: the limit of open files leaves room for {fitting} bots; raise ulimit -Hn")
    reactor = globalReactor()
    conditions = Conditions(latency / 2000, jitter / 1000, loss / 100)
    line = ImpairedReactor(reactor, conditions) if latency or jitter or loss else reactor
    rules, bot = loadGame(game), loadClass(protocol, "--protocol", GameClientProtocol) if protocol else None
    options = ClientOptions(password=password or "", levelFolder=levels)
    swarm = Swarm(
        line, rules, address, count, protocol=bot, light=light, match=match, joinsPerSecond=rate, **options
    )
    if rules.menu and not (match or bot):
        cure = f"--match {' or '.join(rules.rooms)}" if rules.rooms else "a --protocol that leaves it"
        click.echo(_IDLE.format(game=rules.__name__, cure=cure), err=True)
    began, cpu = time.perf_counter(), time.process_time()
    runInterruptibly(reactor, _play(reactor, swarm, seconds))
    took = time.perf_counter() - began
    report = swarm.report() | {"seconds": round(took, 1), "cpu": round((time.process_time() - cpu) / took, 2)}
    if asJson:
        click.echo(json.dumps(report, indent=2))
    else:
        Console().print(_table(report))
    sys.exit(bool(report["failures"]))


async def _play(reactor: Reactor, swarm: Swarm, seconds: float | None) -> None:
    end = math.inf
    progress = progressBar(BarColumn(20), MofNCompleteColumn(), TextColumn("{task.description}"))
    # Were the task ever complete, its clock would stop.
    task = progress.add_task("", total=swarm.count + 1e-9)
    swarm.start()
    try:
        with progress:
            while reactor.seconds() < end and len(swarm.gone) < swarm.count:
                rooms = f"{swarm.roomsEntered} rooms entered, " if swarm.roomsEntered else ""
                news = f"playing, {rooms}{swarm.transfers} transfers, {swarm.failures.total()} failures"
                progress.update(task, completed=swarm.playing, description=news, refresh=True)
                await deferLater(reactor, REFRESH_SECONDS)
                if seconds is not None and len(swarm.tried) == swarm.count:
                    end = min(end, reactor.seconds() + seconds)
    finally:
        swarm.stop()


def _table(report: JsonObject) -> Table:
    table = Table(title=f"{report['bots']} bots for {report['seconds']} s", show_header=False, min_width=40)
    table.add_row("Joins", str(report["joins"]))
    _addReasons(table, "Failures", report["failures"])
    table.add_row("Transfers", str(report["transfers"]))
    _addReasons(table, "Rejected transfers", report["rejected_transfers"])
    if "rooms_entered" in report:
        table.add_row(
            "Rooms entered", f"{report['rooms_entered']}, with {report['still_waiting']} bots waiting"
        )
        table.add_row("Waits for a room", _times(report["room_wait_ms"]) or "none ended")
        _addReasons(table, "Refused rooms", report["room_refusals"])
    table.add_row("Update gaps", _times(report["update_gap_ms"]) or "no updates")
    table.add_row("Prediction corrections", str(report["corrections"]))
    advice = "; the gaps are partly its own, so use --light or several" * (report["cpu"] > BUSY)
    table.add_row("This process", f"{report['cpu']:.0%} of a core{advice}")
    return table


def _times(summary: dict[str, int | None]) -> str:
    return ", ".join(f"{name} {ms} ms" for name, ms in summary.items() if ms is not None)


def _addReasons(table: Table, title: str, reasons: dict[str, int]) -> None:
    lines = [f"{count}: {reason}" for reason, count in sorted(reasons.items(), key=lambda each: -each[1])]
    table.add_row(title, Text("\n".join(lines), "red") if lines else "0")
