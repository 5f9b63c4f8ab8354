"""netgame up"""

import os
import sys
from pathlib import Path

import click
from twisted.internet.defer import Deferred

from netgame.cli.mergedlog import MergedLog
from netgame.cli.operating import CONFIG
from netgame.cli.plan import PROXY, ZEUS, Plan, Planner
from netgame.cli.supervisor import Supervisor
from netgame.run.process import globalReactor
from netgame.util.errors import SetupError

_PROTOCOL = "Your subclass of a protocol, for the processes that have its base. May be repeated."


@click.command(params=[CONFIG])
@click.argument("names", nargs=-1)
@click.option("--protocol", "protocols", metavar="MODULE:CLASS", multiple=True, help=_PROTOCOL)
def up(path: Path, names: tuple[str, ...], protocols: tuple[str, ...]) -> None:
    """Run this machine's processes of a cluster, until Ctrl-C.

    One that dies is started again, and SIGHUP reloads the file. Given NAMES (zeus, shards or proxies), it
    runs just those, whatever their addresses.
    """
    # A file of its own: Python cannot exit while a thread is stuck writing to sys.stdout.
    encoding = sys.stdout.encoding
    with MergedLog(open(os.dup(1), "w", encoding=encoding, errors="backslashreplace")) as log:
        supervisor = Supervisor(globalReactor(), Planner(path, names, protocols), log, log.write)

        async def announce() -> None:
            log.write(_readyLine(supervisor.plan))
            await Deferred[None]()

        if others := supervisor.plan.others:
            log.write(f"Not started here: {', '.join(f'{each.name} ({each.address})' for each in others)}")
        supervisor.run(announce)
        if log.isBroken:
            raise SetupError("stopped, because the log could not be written")
        log.write("Stopped")


def _readyLine(plan: Plan) -> str:
    line = f"Ready: {', '.join(each.name for each in plan.here)}."
    proxies = [each for each in plan.here if each.plugin == PROXY] or plan.config.proxies.values()
    if proxies:
        line += f" Players connect to {' or '.join(str(each.address) for each in proxies)}."
    zeuses = [each.address for each in plan.here if each.plugin == ZEUS]
    if maps := [each.status for each in plan.config.zeus.servers if each.status and each.address in zeuses]:
        line += f" The map is at {' or '.join(f'http://{each}/' for each in maps)}"
    return line
