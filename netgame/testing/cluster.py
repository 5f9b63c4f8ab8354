"""The real Zeus, shards and proxies, on a fake clock, network and store."""

from pathlib import Path
from typing import Any

from twisted.internet.defer import Deferred

from netgame.game.rules import Game
from netgame.game.server.factory import GameServerFactory
from netgame.game.server.protocol import GameServerProtocol
from netgame.proxy.factory import Ex0ProxyFactory
from netgame.shard.factory import ShardServerFactory
from netgame.shard.link import GameShardProtocol
from netgame.testing.network import Conditions, Network, Process
from netgame.testing.simulation import SimulatedPlayer, Simulation
from netgame.testing.store import Disk
from netgame.transport.listen import Listener
from netgame.zeus import (
    Config,
    OperatorFactory,
    OperatorProtocol,
    ZeusFactory,
    ZeusProtocol,
    buildConfig,
    loadConfig,
)
from netgame.zeus.config import OPERATOR

#: Alice holds x < 0 and Bob the rest.
TWO_SHARDS: dict[str, Any] = {
    "zeus": {"address": "127.0.0.1:25040"},
    "worlds": {"overworld": {}},
    "spawn": {"world": "overworld", "x": -100, "y": 0},
    "shards": {
        "alice": {"address": "127.0.0.1:25101", "region": {"world": "overworld", "x": [None, 0]}},
        "bob": {"address": "127.0.0.1:25102", "region": {"world": "overworld", "x": [0, None]}},
    },
    "proxies": {"gate": {"address": "127.0.0.1:25045"}},
}


class SimulatedCluster(Simulation):
    """`config` is a cluster.yaml, or a dict of the keys to change in TWO_SHARDS.

    Each process is named as in the file, and Zeus "zeus". `protocols` are subclasses to run in place of ours.
    With no `game` only Zeus starts: run your own servers on `network.process(name)`, with `secretOf(name)`.
    """

    def __init__(
        self,
        network: Network,
        game: type[Game[Any, Any]] | None,
        config: Config | Path | str | dict[str, Any] | None = None,
        protocols: tuple[type, ...] = (),
        started: bool = True,
    ) -> None:
        super().__init__(network, game or Game)
        if isinstance(config, Path | str):
            config = loadConfig(config)
        self.config = config if isinstance(config, Config) else buildConfig(TWO_SHARDS | (config or {}))
        self.disk = Disk()
        self.processes: dict[str, Process] = {}
        #: The line that a process gets when it is next started, by name.
        self.conditions: dict[str, Conditions] = {}
        self.shards: dict[str, ShardServerFactory] = {}
        self.proxies: dict[str, Ex0ProxyFactory] = {}
        if self.config.proxies:
            self.address = next(iter(self.config.proxies.values())).address
        self._protocols = protocols
        self._operator: OperatorProtocol | None = None
        if started:
            for name in ("zeus", *self.config.shards, *self.config.proxies) if game else ("zeus",):
                self.start(name)
            self.runUntil(self.isReady)

    def isReady(self) -> bool:
        """Whether Zeus is active, and every running shard and proxy is linked to it."""
        shardsReady = all(shard.link.online and shard.link.worldLoaded for shard in self.shards.values())
        return shardsReady and all(proxy.link.online for proxy in self.proxies.values()) and self.zeus.active

    def secretOf(self, name: str) -> str:
        return f"secret of {name}"

    def servers(self) -> list[GameServerFactory]:
        return list(self.shards.values())

    def start(self, name: str) -> None:
        """Start a process, or start it again after `kill` or `stop`."""
        config = self.config
        own = config.zeus.servers[0] if name == "zeus" else config.shards.get(name) or config.proxy(name)
        process = self.network.process(name, own.address.host, self.conditions.get(name))
        self.processes[name] = process
        if name == "zeus":
            secrets = {each: self.secretOf(each) for each in (*config.shards, *config.proxies, OPERATOR)}
            self.zeus = ZeusFactory(process, config, self.disk.store(process), secrets)
            self.zeus.protocol = self._subclassOf(ZeusProtocol) or ZeusProtocol
            self.zeus.listen()
            self.zeus.start()
            return
        server: ShardServerFactory | Ex0ProxyFactory
        if name in config.shards:
            link = self._subclassOf(GameShardProtocol) or GameShardProtocol
            server = self.shards[name] = ShardServerFactory(
                process, self.game, config, name, self.secretOf(name), linkProtocol=link
            )
            server.protocol = self._subclassOf(GameServerProtocol)
            server.world.random.seed(self.network.random.random())
        else:
            server = self.proxies[name] = Ex0ProxyFactory(
                process, self.game, config, name, self.secretOf(name)
            )
        Listener(server).listen(own.listen)
        server.start()

    def kill(self, name: str) -> None:
        """As by SIGKILL."""
        self.processes[name].kill()
        self.shards.pop(name, None)
        self.proxies.pop(name, None)

    def terminate(self, name: str) -> Deferred[None]:
        """As by SIGTERM. The process ends by itself as the clock runs."""
        server = self.zeus if name == "zeus" else self.shards.get(name) or self.proxies[name]
        return server.stop().addCallback(lambda _: self.kill(name))

    def stop(self, name: str) -> None:
        """`terminate`, and run the clock until the process has ended."""
        self.terminate(name)
        self.runUntil(lambda: not self.processes[name].alive)

    def pause(self, name: str) -> None:
        self.processes[name].pause()

    def resume(self, name: str) -> None:
        self.processes[name].resume()

    def cut(self, one: str, other: str) -> None:
        """Let nothing pass between two processes, until `heal`."""
        self.network.cut(self.processes[one], self.processes[other])

    def heal(self, *pair: str) -> None:
        """Undo the cut between two processes, or every cut."""
        self.network.heal(*(self.processes[name] for name in pair))

    def reset(self, one: str, other: str) -> None:
        """Break the connections between two processes, losing what is in flight."""
        self.network.reset(self.processes[one], self.processes[other])

    def ownerOf(self, player: SimulatedPlayer) -> str | None:
        """The shard that the store gives the player to. A guest is found by name."""
        for key, record in self.disk.records.items():
            if key == player.factory.uuid or (record.guest and record.name == player.factory.name):
                return record.owner
        return None

    @property
    def operator(self) -> OperatorProtocol:
        """An operator's link to Zeus, made on first use."""
        if self._operator is None:
            factory = OperatorFactory(
                self.network.process(OPERATOR), self.config, secret=self.secretOf(OPERATOR)
            )
            factory.start()
            self._operator = factory.link
        operator = self._operator
        self.runUntil(lambda: operator.online)
        return operator

    def _subclassOf(self, base: type) -> Any:
        return next((each for each in self._protocols if issubclass(each, base)), None)
