"""netgame demo"""

import math
import random
import socket
import sys
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory

import click
from rich.console import Console
from rich.text import Text
from twisted.internet.task import deferLater

from netgame.cli.mergedlog import MergedLog
from netgame.cli.plan import Planner
from netgame.cli.supervisor import Supervisor
from netgame.cli.swarm import Swarm
from netgame.cluster.link.operator import OperatorError, OperatorFactory
from netgame.cluster.reports import TransferReport
from netgame.ex0 import Ex0
from netgame.run.process import globalReactor
from netgame.transport.dial import DEFAULT_PORT
from netgame.util.errors import SetupError
from netgame.util.reactor import Reactor
from netgame.util.text import printable

STATUS_PORT = 25080
START_SECONDS = 60.0
POLL_SECONDS = 0.2
COLOURS = {"alice": "cyan", "bob": "yellow", "carol": "magenta"}

#: Below the range from which systems give out ports, so that none is taken before its process binds it.
SPARE_PORTS = range(26_000, 32_000)

CLUSTER = """\
max_players: 64
zeus: {{address: "127.0.0.1:{zeus}", status: "127.0.0.1:{status}"}}
worlds:
  overworld: {{level: arena}}
  cellar: {{level: cellar}}
spawn: {{world: overworld, x: -40, y: 0}}
shards:
  alice: {{address: "127.0.0.1:{alice}", region: {{world: overworld, x: [null, 0]}}}}
  bob: {{address: "127.0.0.1:{bob}", region: {{world: overworld, x: [0, null]}}}}
  carol: {{address: "127.0.0.1:{carol}", region: {{world: cellar}}}}
portals:
  - from: {{world: overworld, x: [360, 420], y: [-90, 90]}}
    to: {{world: cellar, x: 0, y: -100}}
  - from: {{world: cellar, x: [-60, 60], y: [120, 200]}}
    to: {{world: overworld, x: -370, y: 0}}
proxies:
  gate: {{address: "127.0.0.1:{gate}"}}
"""

_PORT = click.IntRange(0, 65535)
_say = Console(highlight=False, soft_wrap=True).print


@click.command(context_settings={"show_default": True})
@click.option("--bots", type=click.IntRange(0, 48), default=12, help="How many bots play.")
@click.option("--seconds", type=click.FloatRange(0), help="Stop this long after the cluster is up.")
@click.option("--port", type=_PORT, default=DEFAULT_PORT, help="For players, if it is free.")
@click.option("--status-port", "statusPort", type=_PORT, default=STATUS_PORT, help="For the map, likewise.")
def demo(bots: int, seconds: float | None, port: int, statusPort: int) -> None:
    """Run a whole cluster with bots, until Ctrl-C."""
    reactor = globalReactor()
    _say("Starting Zeus, three shards and a proxy...")
    with TemporaryDirectory(prefix="netgame-", ignore_cleanup_errors=True) as folder:
        ports = _freePorts(gate=port, status=statusPort, zeus=0, alice=0, bob=0, carol=0)
        path = Path(folder, "cluster.yaml")
        path.write_text(CLUSTER.format(**ports), "utf-8")
        with MergedLog(path.with_name("cluster.log").open("w", encoding="utf-8")) as log:
            supervisor = Supervisor(reactor, Planner(path), log, say=_note, scratch=path.parent)
            running = _Demo(reactor, supervisor, ports)
            supervisor.run(
                partial(running.run, bots, math.inf if seconds is None else seconds), START_SECONDS
            )
    _say(f"Stopped, after {running.crossings} crossings.")


def _note(text: str) -> None:
    _say(Text(text, "dim"))


class _Demo:
    """Runs the bots and prints their crossings, for the `demo` command, which owns it."""

    def __init__(self, reactor: Reactor, supervisor: Supervisor, ports: dict[str, int]) -> None:
        self._reactor, self._supervisor, self._ports = reactor, supervisor, ports
        self._shown: set[str] = set()
        self.crossings = 0

    async def run(self, bots: int, seconds: float) -> None:
        swarm = Swarm(self._reactor, Ex0, f"127.0.0.1:{self._ports['gate']}", bots, patient=True)
        operator = OperatorFactory(self._reactor, self._supervisor.plan.config)
        operator.start()
        try:
            self._introduce()
            swarm.start()
            end = self._reactor.seconds() + seconds
            while self._reactor.seconds() < end:
                await deferLater(self._reactor, POLL_SECONDS)
                with suppress(OperatorError):
                    if operator.link.online:
                        self._showNew((await operator.link.status()).transfers)
        finally:
            swarm.stop()
            operator.stop()

    def _introduce(self) -> None:
        jobs = {
            "zeus": "keeps players' data and moves them between shards",
            "alice": "runs the west of the arena; players see and shoot across the border",
            "bob": "runs the east; a portal at its far end leads to the cellar",
            "carol": "runs the cellar; a portal in its north alcove leads back",
            "gate": "is the proxy that players stay connected to",
        }
        _say()
        for name, child in self._supervisor.children.items():
            label, pid = (f"  {name:6}", COLOURS.get(name, "bold")), (f"pid {child.pid:<8}", "dim")
            _say(Text.assemble(label, pid, jobs[name]))
        # Under `make demo` the command is in a virtual environment that nobody has activated.
        command = "netgame" if which("netgame") else str(Path(sys.executable).with_name("netgame"))
        _say()
        _say(Text.assemble("  Watch  ", (f"http://127.0.0.1:{self._ports['status']}/", "bold green")))
        _say(Text.assemble("  Join   ", (f"{command} play 127.0.0.1:{self._ports['gate']}", "bold green")))
        _say(Text(f"  Files  {self._supervisor.plan.config.folder} (cluster.yaml and cluster.log)"))
        _say("  Stop   Ctrl-C\n")

    def _showNew(self, transfers: list[TransferReport]) -> None:
        for transfer in transfers:
            if transfer.id in self._shown or transfer.source is None:
                continue
            self.crossings += transfer.reason is None
            source, target = transfer.source, transfer.target or "?"
            line = Text(f"  {printable(transfer.name, 32):12} ")
            line.append(f"{source:>5}", COLOURS.get(source)).append(" -> ")
            line.append(f"{target:7}", COLOURS.get(target))
            took = Text(f"{transfer.seconds * 1000:.0f} ms", "dim")
            _say(line + (Text(transfer.reason, "red") if transfer.reason else took))
        self._shown = {transfer.id for transfer in transfers}


def _freePorts(**preferred: int) -> dict[str, int]:
    """For each name a different port, free for both TCP and UDP: the preferred one if it is."""
    ports: dict[str, int] = {}
    with ExitStack() as held:
        for name, wish in preferred.items():
            for port in filter(None, (wish, *random.sample(SPARE_PORTS, 20))):
                with suppress(OSError):
                    held.enter_context(socket.create_server(("127.0.0.1", port)))
                    held.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
                    ports[name] = port
                    break
            else:
                cure = "check the firewall and the loopback device"
                raise SetupError(f"127.0.0.1: no port can be bound; {cure}")
    return ports
