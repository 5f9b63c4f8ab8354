"""cluster.yaml: the one file that describes a cluster."""

import re
from dataclasses import dataclass
from pathlib import Path

from netgame.cluster.configreader import Node, readYaml
from netgame.cluster.region import NOWHERE, Portal
from netgame.lobby.directory import defaultMaxPlayers
from netgame.util.address import Address
from netgame.util.autosave import AUTOSAVE_SECONDS
from netgame.util.box import Box, Range
from netgame.util.location import Location
from netgame.util.trust import Trust, parseOrigin, parseProxy, parsePublicName

OPERATOR = "operator"
DEFAULT_GAME = "netgame.ex0:Ex0"
MAX_ROOMS = 10_000
MIN_AUTOSAVE_SECONDS = 0.05
POSTGRES_SCHEMES = "postgresql://", "postgres://"

_NAME = re.compile(r"\w[\w-]{0,47}")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d")
WILDCARDS = ("0.0.0.0", "::")


@dataclass(frozen=True)
class ServerConfig:
    """Where one process is found: others dial `address`, and it binds `listen`."""

    name: str
    address: Address
    listen: Address
    status: Address | None


@dataclass(frozen=True)
class ShardConfig(ServerConfig):
    """One entry of `shards`."""

    #: It holds no place for a shard that only hosts rooms.
    region: Box
    rooms: int = 0


@dataclass(frozen=True)
class ProxyConfig(ServerConfig):
    """One entry of `proxies`."""

    tunnel: str | None
    websocket: str | None
    trust: Trust
    certificate: Path | None
    key: Path | None


@dataclass(frozen=True)
class ZeusConfig:
    """The `zeus` section."""

    #: One for each Zeus process, of which one at a time is active.
    servers: tuple[ServerConfig, ...]
    #: A SQLite file, or a PostgreSQL URL.
    store: Path | str
    tls: bool
    certificate: Path | None
    key: Path | None
    authority: Path | None

    def usesTls(self, server: ServerConfig) -> bool:
        return self.tls or self.certificate is not None or not server.address.isLoopback


@dataclass(frozen=True)
class WorldConfig:
    """One entry of `worlds`."""

    level: str | None


@dataclass(frozen=True)
class Config:
    """A whole cluster.yaml, checked."""

    #: The file's name, for error messages.
    source: str
    folder: Path
    game: str
    maxPlayers: int
    password: str | None
    autosave: float
    zeus: ZeusConfig
    worlds: dict[str, WorldConfig]
    spawn: Location
    shards: dict[str, ShardConfig]
    portals: tuple[Portal, ...]
    proxies: dict[str, ProxyConfig]

    @property
    def levels(self) -> dict[str, str | None]:
        """By the name of their world."""
        return {name: world.level for name, world in self.worlds.items()}

    def shardsAt(self, loc: Location) -> list[str]:
        """The shards whose region holds `loc`, in file order."""
        return [name for name, shard in self.shards.items() if shard.region.contains(loc)]

    def shard(self, name: str) -> ShardConfig:
        return Node(name, self.source, "shards").lookUp("shard", self.shards)

    def proxy(self, name: str) -> ProxyConfig:
        return Node(name, self.source, "proxies").lookUp("proxy", self.proxies)


def loadConfig(path: Path | str) -> Config:
    """Read and check a cluster's file. Raises SetupError."""
    path = Path(path)
    return buildConfig(readYaml(path), path.parent, str(path))


def buildConfig(document: object, folder: Path | str = ".", source: str = "cluster.yaml") -> Config:
    """Check a dict shaped like cluster.yaml, whose paths are relative to `folder`. Raises SetupError."""
    return _Reader(Path(folder).absolute()).config(Node(document, source))


class _Reader:
    """Reads the sections in order, remembering what later ones must agree with. `buildConfig` owns it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.worlds: dict[str, WorldConfig] = {}
        self.shards: dict[str, ShardConfig] = {}
        self.names = {OPERATOR: "the operator's commands", "zeus": "Zeus"}
        self.addresses: dict[tuple[str, Address], str] = {}

    def config(self, root: Node) -> Config:
        settings = "game", "max_players", "password", "autosave"
        root.fields(*settings, "zeus", "worlds", "spawn", "shards", "portals", "proxies")
        zeus = self.zeus(root["zeus"])
        shards = root["shards"].entries() if root["shards"] else {}
        hasOnlyRooms = shards and all(each["rooms"] and not each["region"] for each in shards.values())
        if root["worlds"] or root["spawn"] or not hasOnlyRooms:
            self.worlds = {name: self.world(name, node) for name, node in root["worlds"].entries().items()}
        self.shards = {name: self.shard(name, node) for name, node in root["shards"].entries().items()}
        proxies = root["proxies"].entries() if root["proxies"].value else {}
        maxPlayers = root["max_players"].number(
            defaultMaxPlayers(any(each.rooms for each in self.shards.values()))
        )
        if maxPlayers < 1 or not maxPlayers.is_integer():
            root["max_players"].expected("a whole number, 1 or more")
        if (autosave := root["autosave"].number(AUTOSAVE_SECONDS)) < MIN_AUTOSAVE_SECONDS:
            root["autosave"].expected(f"a number of seconds, {MIN_AUTOSAVE_SECONDS} or more")
        return Config(
            source=root.source,
            folder=self.folder,
            game=root["game"].optionalText() or DEFAULT_GAME,
            maxPlayers=int(maxPlayers),
            password=root["password"].optionalText(),
            autosave=autosave,
            zeus=zeus,
            worlds=self.worlds,
            spawn=self.destination(root["spawn"]) if self.worlds else Location(""),
            shards=self.shards,
            portals=tuple(map(self.portal, root["portals"].items())) if root["portals"] else (),
            proxies={name: self.proxy(name, node) for name, node in proxies.items()},
        )

    def zeus(self, node: Node) -> ZeusConfig:
        node.fields("address", "listen", "status", "store", "tls", "certificate", "key", "authority")
        addresses = node["address"].oneOrMore()
        listens, statuses = (self.eachZeus(node[key], len(addresses)) for key in ("listen", "status"))
        files = node["certificate"], node["key"], node["authority"]
        certificate, key, authority = (self.folder / file.text() if file else None for file in files)
        if (certificate is None) != (key is None):
            node["key" if certificate else "certificate"].fail("missing; certificate and key go together")
        if authority and not certificate:
            node["authority"].fail("has no use without certificate and key; add them or remove it")
        servers = tuple(ServerConfig("zeus", *site) for site in map(self.site, addresses, listens, statuses))
        store, tls = self.store(node["store"]), bool(node["tls"]) and node["tls"].flag()
        config = ZeusConfig(servers, store, tls, certificate, key, authority)
        if len(addresses) > 1 and isinstance(store, Path):
            node["store"].fail("standbys cannot share a SQLite file; give a postgresql:// URL or one address")
        for server, listen in zip(servers, listens, strict=True):
            if not server.listen.isLoopback and not config.usesTls(server):
                listen.fail("would take secrets in plain text from other hosts; add tls: true")
        return config

    def eachZeus(self, node: Node, count: int) -> list[Node]:
        nodes = node.oneOrMore() if node else [node] * count
        if len(nodes) != count:
            node.expected(f"as many addresses as zeus.address has ({count})")
        return nodes

    def store(self, node: Node) -> Path | str:
        store = node.optionalText() or "zeus.db"
        if store.startswith(POSTGRES_SCHEMES):
            return store
        if "://" in store:
            node.fail("unknown kind of store; give a file name or a postgresql:// URL")
        return self.folder / store

    def site(self, address: Node, listen: Node, status: Node) -> tuple[Address, Address, Address | None]:
        dialled = address.address()
        if dialled.host in WILDCARDS:
            address.fail(f"nobody can dial {dialled.host}; put it in listen, and the host's own address here")
        self.reserve(address, dialled)
        if status:
            self.reserve(status, dialled)
        return dialled, listen.address() if listen else dialled, status.address() if status else None

    def reserve(self, node: Node, server: Address) -> None:
        address = node.address()
        # Every host has its own loopback and wildcard, so those clash only between servers on one host.
        local = address.isLoopback or address.host in WILDCARDS
        key = (server.host if local else "", address)
        if self.addresses.setdefault(key, node.place) != node.place:
            node.fail(f"{address} is also {self.addresses[key]}; choose another port")

    def checkName(self, name: str, node: Node) -> None:
        if not _NAME.fullmatch(name) or _WINDOWS_DEVICE.fullmatch(name.casefold()):
            node.fail("not safe as a file name; choose another, of up to 48 letters, digits, - and _")

    def server(self, name: str, node: Node, *extra: str) -> tuple[str, Address, Address, Address | None]:
        self.checkName(name, node)
        # Secrets are files named after servers, and some file systems ignore case.
        if self.names.setdefault(name.casefold(), node.place) != node.place:
            node.fail(f"the name is taken by {self.names[name.casefold()]}; choose another")
        node.fields("address", "listen", "status", *extra)
        return name, *self.site(node["address"], node["listen"], node["status"])

    def shard(self, name: str, node: Node) -> ShardConfig:
        server, rooms = self.server(name, node, "region", "rooms"), node["rooms"].number(0)
        if not (0 <= rooms <= MAX_ROOMS and rooms.is_integer()):
            node["rooms"].expected(f"a whole number from 0 to {MAX_ROOMS}")
        if not (rooms or node["region"]):
            node["region"].fail("missing; give one such as {world: overworld}, or `rooms: 100`, or both")
        return ShardConfig(*server, self.box(node["region"]) if node["region"] else NOWHERE, int(rooms))

    def proxy(self, name: str, node: Node) -> ProxyConfig:
        lists, files = ("trusted_proxies", "allowed_origins", "public_names"), ("certificate", "key")
        server = self.server(name, node, "tunnel", "websocket", *lists, *files)
        proxies, origins = node["trusted_proxies"].each(parseProxy), node["allowed_origins"].each(parseOrigin)
        trust = Trust(
            proxies, origins, node["address"].address().host, node["public_names"].each(parsePublicName)
        )
        endpoints = node["tunnel"].optionalText(), node["websocket"].optionalText()
        certificate, key = (self.folder / node[file].text() if node[file] else None for file in files)
        return ProxyConfig(*server, *endpoints, trust, certificate, key)

    def world(self, name: str, node: Node) -> WorldConfig:
        self.checkName(name, node)
        if node:
            node.fields("level")
        return WorldConfig(node["level"].optionalText())

    def worldOf(self, node: Node) -> str:
        node.fields("world", "x", "y", "z")
        name = node["world"].text()
        node["world"].lookUp("world", self.worlds)
        return name

    def box(self, node: Node) -> Box:
        return Box(self.worldOf(node), *(self.range(node[axis]) for axis in "xyz"))

    def range(self, node: Node) -> Range:
        if not node:
            return None, None
        if not isinstance(node.value, list | tuple) or len(node.value) != 2:
            node.expected("[lower, upper], with null for no bound")
        low, high = (bound.number() if bound else None for bound in node.items())
        if low is not None and high is not None and low >= high:
            node.fail(f"nothing lies from {low:g} up to {high:g}; put the lower bound first")
        return low, high

    def destination(self, node: Node) -> Location:
        loc = Location(self.worldOf(node), *(node[axis].number(default=0) for axis in "xyz"))
        if not any(shard.region.contains(loc) for shard in self.shards.values()):
            node.fail("lies outside every shard's region; move it, or widen a region")
        return loc

    def portal(self, node: Node) -> Portal:
        node.fields("from", "to")
        portal = Portal(self.box(node["from"]), self.destination(node["to"]))
        if portal.entrance.contains(portal.exit):
            node["to"].fail("lies inside the portal's own entrance; move it out")
        return portal
