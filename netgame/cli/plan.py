"""Which processes of a cluster to run here, and with what options."""

import socket
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from netgame.cluster.config import Config, ServerConfig
from netgame.game.protocol import GameServerProtocol
from netgame.proxy.factory import Ex0ProxyProtocol, GameProxyProtocol
from netgame.run.loading import loadClass, loadCluster, mistakesInOneLine
from netgame.shard.link import GameShardProtocol
from netgame.util.address import Address
from netgame.util.errors import SetupError
from netgame.zeus.protocol import ZeusProtocol

ZEUS, SHARD, PROXY = "zeus", "ex0server", "ex0proxy"
#: What each plugin's `--protocol` takes.
BASES: dict[str, tuple[type, ...]] = {
    ZEUS: (ZeusProtocol,),
    SHARD: (GameServerProtocol, GameShardProtocol),
    PROXY: (Ex0ProxyProtocol, GameProxyProtocol),
}


@dataclass(frozen=True)
class PlannedProcess:
    """One process of a cluster, in a Plan. If two are equal, a reload leaves the process running."""

    name: str
    plugin: str
    options: tuple[str, ...]
    address: Address
    listen: Address


@dataclass(frozen=True)
class Plan:
    """One reading of the file, which a Supervisor owns: the members to run, and those left to others."""

    config: Config
    here: list[PlannedProcess]
    others: list[PlannedProcess]


@dataclass(frozen=True)
class Planner:
    """Reads a Plan for the Supervisor that owns it. With no `names`, it picks all that are this machine's."""

    path: Path
    names: Collection[str] = ()
    protocols: Sequence[str] = ()

    def read(self, running: Plan | None = None) -> Plan:
        """Read and check the file, the game and the protocols. Raises SetupError."""
        with mistakesInOneLine():
            config = loadCluster(self.path)[0]
            members = list(self._members(config))
        if running and config.zeus != running.config.zeus:
            raise SetupError(f"{config.source}: zeus: cannot change while running; undo that, or restart")
        known = {ZEUS: None} | dict.fromkeys(each.name for each in members)
        if not running and (unknown := [name for name in self.names if name not in known]):
            there = ", ".join(known)
            raise SetupError(f'{config.source}: no process named "{unknown[0]}" (there are: {there})')
        # What runs is not looked up again, so that a name server's bad moment stops nothing.
        here = [each for each in members if (running and each in running.here) or self._wants(each)]
        if not here:
            where = ", ".join(f"{each.name} is at {each.address}" for each in members)
            fault = "none of those named is" if self.names else "no address is"
            cure = "correct the file, or name those to run here"
            raise SetupError(f"{config.source}: {fault} this machine's ({where}); {cure}")
        return Plan(config, here, [each for each in members if each not in here])

    def _wants(self, member: PlannedProcess) -> bool:
        if member.name in self.names:
            return True
        if self.names and not (member.plugin == ZEUS and ZEUS in self.names):
            return False
        # Every machine has a loopback and a wildcard, so a `listen` on one of those tells nothing.
        listen = member.listen
        isTelling = (
            listen != member.address and not listen.isLoopback and listen.host not in ("0.0.0.0", "::")
        )
        return isThisMachine(member.address) or (isTelling and isThisMachine(listen))

    def _members(self, config: Config) -> Iterator[PlannedProcess]:
        bases = [base for each in BASES.values() for base in each]
        classes: dict[str, type] = {
            name: loadClass(name, "--protocol", *bases, folder=config.folder) for name in self.protocols
        }

        def member(name: str, plugin: str, which: str, server: ServerConfig) -> PlannedProcess:
            named = (f"--protocol={each}" for each in classes if issubclass(classes[each], BASES[plugin]))
            return PlannedProcess(
                name, plugin, (f"--config={self.path}", which, *named), server.address, server.listen
            )

        for number, server in enumerate(config.zeus.servers, 1):
            # No server's name has a dot.
            name = f"zeus.{number}" if len(config.zeus.servers) > 1 else "zeus"
            yield member(name, ZEUS, f"--address={server.address}", server)
        for plugin, servers in ((SHARD, config.shards), (PROXY, config.proxies)):
            for name, server in servers.items():
                yield member(name, plugin, f"--name={name}", server)


def isThisMachine(address: Address) -> bool:
    """Whether its host is loopback, or is or stands for an address that can be bound here."""
    if address.isLoopback:
        return True
    with suppress(OSError, UnicodeError):
        for family, kind, _, _, found in socket.getaddrinfo(address.host, 0, type=socket.SOCK_STREAM):
            with suppress(OSError), socket.socket(family, kind) as probe:
                probe.bind(found)
                return True
    return False
