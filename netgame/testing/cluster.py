"""The real Zeus, shards and proxies, on a fake clock, network and store."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec
from twisted.internet.defer import Deferred

from netgame.cluster.config import OPERATOR, Config, ServerConfig, ZeusConfig, buildConfig, loadConfig
from netgame.cluster.link.operator import OperatorFactory, OperatorProtocol
from netgame.game.player import Player
from netgame.game.protocol import GameServerProtocol
from netgame.game.records import Thing
from netgame.game.rules import Game, Saved
from netgame.game.schema import schemaOf
from netgame.lobby.directory import DEFAULT_MAX_ROOMS
from netgame.proxy.factory import Ex0ProxyFactory, Ex0ProxyProtocol, GameProxyProtocol
from netgame.run.loading import loadLevels, subclassOf
from netgame.services.records import THING, StoredRecord, splitKey, thingKey, worldKey
from netgame.shard.factory import ShardServerFactory
from netgame.shard.link import GameShardProtocol
from netgame.simulation.saves import readWorld
from netgame.testing.network import Conditions, Network, Process
from netgame.testing.server import SimulatedPlayer, SimulatedService, playersOn
from netgame.testing.store import Disk
from netgame.transport.listen import Listener
from netgame.util.gamejson import JsonObject
from netgame.util.payload import EMPTY, SaveData
from netgame.zeus.factory import ZeusFactory
from netgame.zeus.protocol import ZeusProtocol

#: Alice holds x < 0 and Bob the rest. For a game with rooms, both host some.
TWO_SHARDS: JsonObject = {
    "zeus": {"address": "127.0.0.1:25040"},
    "worlds": {"overworld": {}},
    "spawn": {"world": "overworld", "x": -100, "y": 0},
    "shards": {
        "alice": {"address": "127.0.0.1:25101", "region": {"world": "overworld", "x": [None, 0]}},
        "bob": {"address": "127.0.0.1:25102", "region": {"world": "overworld", "x": [0, None]}},
    },
    "proxies": {"gate": {"address": "127.0.0.1:25045"}},
}

T = TypeVar("T")

_PROTOCOLS = ZeusProtocol, GameServerProtocol, GameShardProtocol, Ex0ProxyProtocol, GameProxyProtocol


class _ClearZeus(ZeusConfig):
    """The audit reads Zeus's links, and a test must leave no key in the user's folder."""

    def usesTls(self, server: ServerConfig) -> bool:
        return False


class SimulatedCluster(SimulatedService):
    """A whole cluster, which a test owns. `config` is a cluster.yaml, or a dict of changes to TWO_SHARDS.

    Each process is named as in the file, and Zeus "zeus". `protocols` are subclasses to run in place of ours.
    With no `game` only Zeus starts: run your own servers on `network.process(name)`, with `secretOf(name)`.
    """

    def __init__(
        self,
        network: Network,
        game: type[Game] | None,
        config: Config | Path | str | JsonObject | None = None,
        protocols: tuple[type, ...] = (),
        started: bool = True,
    ) -> None:
        super().__init__(network, game or Game)
        self._runsGame = game is not None
        self.config, self._given = self._load(config), config
        self.disk = Disk()
        self.processes: dict[str, Process] = {}
        #: The conditions that a process gets when it is next started, by name.
        self.conditions: dict[str, Conditions] = {}
        self.shards: dict[str, ShardServerFactory] = {}
        self.proxies: dict[str, Ex0ProxyFactory] = {}
        if self.config.proxies:
            self.address = next(iter(self.config.proxies.values())).address
        _checkProtocols(protocols, _PROTOCOLS if game else (ZeusProtocol,))
        self._protocols = protocols
        if started:
            for name in ("zeus", *self.config.shards, *self.config.proxies) if game else ("zeus",):
                self.start(name)
            self.runUntil(self.isReady)

    def isReady(self) -> bool:
        """Whether Zeus is active, and every running shard and proxy is linked to it."""
        shardsReady = all(shard.link.online and shard.link.worldLoaded for shard in self.shards.values())
        isLinked = shardsReady and all(proxy.link.online for proxy in self.proxies.values())
        return isLinked and self.processes["zeus"].alive and self.zeus.active

    def secretOf(self, name: str) -> str:
        return f"secret of {name}"

    def servers(self) -> list[ShardServerFactory]:
        return list(self.shards.values())

    def start(self, name: str) -> None:
        """Start a process, or start it again after `kill` or `stop`."""
        config, secret = self.config, self.secretOf(name)
        own = config.zeus.servers[0] if name == "zeus" else config.shards.get(name) or config.proxy(name)
        process = self.network.process(
            name, own.address.host, self.conditions.get(name), self.processes.get(name)
        )
        self.processes[name] = process
        if name == "zeus":
            self.zeus = ZeusFactory(process, config, self.disk.store(process), self._secrets(config))
            self.zeus.protocol = self._protocol(ZeusProtocol)
            if self.game.rooms:
                self.zeus.matchmakerFor = schemaOf(self.game).rooms.matchmakerFor
            self.zeus.listen()
            self.zeus.start()
            return
        server: ShardServerFactory | Ex0ProxyFactory
        if name in config.shards:
            link = self._protocol(GameShardProtocol)
            server = ShardServerFactory(process, self.game, config, name, secret, linkProtocol=link)
            self.shards[name] = server
            server.protocol = subclassOf(GameServerProtocol, self._protocols)
            self._seed(server)
        else:
            proxyLink = self._protocol(GameProxyProtocol)
            server = Ex0ProxyFactory(process, self.game, config, name, secret, linkProtocol=proxyLink)
            self.proxies[name] = server
            server.protocol = self._protocol(Ex0ProxyProtocol)
        Listener(server).listen(own.listen)
        server.start()

    def kill(self, name: str) -> None:
        """As by SIGKILL."""
        self.processes[name].kill()
        self.shards.pop(name, None)
        self.proxies.pop(name, None)

    def terminate(self, name: str) -> Deferred[None]:
        """As by SIGTERM. The process ends by itself as the clock runs."""
        stop = self.zeus.shutDown if name == "zeus" else (self.shards.get(name) or self.proxies[name]).stop
        return stop().addCallback(lambda _: self.kill(name))

    def stop(self, name: str) -> None:
        """`terminate`, and run the clock until the process has ended."""
        self.terminate(name)
        self.runUntil(lambda: not self.processes[name].alive)

    def update(self, game: type[Game]) -> None:
        names = [*self.proxies, *self.shards]
        with self._clientsReturning():
            for name in names:
                self.terminate(name)
            self.runUntil(lambda: not any(self.processes[name].alive for name in names))
            hadRooms, self.game = bool(self.game.rooms), game
            if game.rooms and not hadRooms:
                self.reload(self._given)
            for name in names:
                self.start(name)

    def reload(self, config: Config | Path | str | JsonObject | None) -> None:
        """As by changing the file and sending Zeus SIGHUP. Raises SetupError if Zeus keeps the old one."""
        loaded = self._load(config)
        if self.processes["zeus"].alive:
            self.zeus.reload(loaded, self._secrets(loaded))
        self.config, self._given = loaded, config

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

    def ownerOf(self, subject: SimulatedPlayer | Thing) -> str | None:
        """The shard that the store gives a player or a saved thing to. A guest is found by name."""
        if isinstance(subject, Thing):
            return self.disk.records.get(thingKey(subject.id), StoredRecord("")).owner
        for key, record in self.disk.records.items():
            if key == subject.uuid or (record.guest and record.name == subject.factory.name):
                return record.owner
        return None

    def storedWorld(self, shard: str) -> Saved:
        record = self.disk.records.get(worldKey(self.config.shard(shard).name))
        return readWorld(msgspec.json.decode(record.data if record else EMPTY))

    @property
    def operator(self) -> OperatorProtocol:
        """An operator's link to Zeus, made on first use."""
        self.runUntil(lambda: self._operator.online)
        return self._operator

    @cached_property
    def _operator(self) -> OperatorProtocol:
        factory = OperatorFactory(self.network.process(OPERATOR), self.config, secret=self.secretOf(OPERATOR))
        factory.start()
        return factory.link

    def players(self) -> list[Player]:
        """Last come those whom a paused or cut-off shard still holds, after they were taken from it."""
        records = self.disk.records
        held = [(name, each) for name, shard in self.shards.items() for each in playersOn(shard)]
        held.sort(key=lambda it: records.get(it[1].uuid, StoredRecord("")).owner != it[0])
        return [player for _, player in held]

    def _storedThings(self) -> dict[int, bytes]:
        things = (each for each in self.disk.records.values() if each.kind == THING)
        return {int(splitKey(each.key)[1]): each.data for each in things}

    def _storedPlayer(self, uuid: str) -> SaveData:
        record = self.disk.records.get(uuid)
        return SaveData(record.loc, record.data) if record else SaveData()

    def _load(self, given: Config | Path | str | JsonObject | None) -> Config:
        config = _configOf(given, self.game)
        if self._runsGame and isinstance(given, Path | str):
            loadLevels(config, self.game)
        return replace(config, zeus=_ClearZeus(**vars(config.zeus)))

    def _protocol(self, base: type[T]) -> type[T]:
        return subclassOf(base, self._protocols) or base

    def _secrets(self, config: Config) -> dict[str, str]:
        return {each: self.secretOf(each) for each in (*config.shards, *config.proxies, OPERATOR)}


def _configOf(config: Config | Path | str | JsonObject | None, game: type[Game]) -> Config:
    if isinstance(config, Path | str):
        return loadConfig(config)
    shards = {
        name: each | {"rooms": DEFAULT_MAX_ROOMS * bool(game.rooms)}
        for name, each in TWO_SHARDS["shards"].items()
    }
    return (
        config
        if isinstance(config, Config)
        else buildConfig(TWO_SHARDS | {"shards": shards} | (config or {}))
    )


def _checkProtocols(protocols: tuple[type, ...], bases: tuple[type, ...]) -> None:
    found = set()
    for protocol in protocols:
        base = next((each for each in bases if issubclass(protocol, each)), None)
        if base is None or base in found:
            cure = f"give at most one subclass each of {', '.join(each.__name__ for each in bases)}"
            raise TypeError(f"{protocol.__name__} would not be run; {cure}")
        found.add(base)
