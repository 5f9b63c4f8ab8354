"""Who is linked to the active Zeus, and telling them what has changed."""

from collections.abc import Callable, Iterable, Sequence

from netgame.cluster import messages as m
from netgame.cluster.codec import encode
from netgame.cluster.config import OPERATOR, Config
from netgame.cluster.reports import ServerReport
from netgame.cluster.stream import MessageStream
from netgame.services.records import StoredRecord
from netgame.util.gamejson import JsonObject
from netgame.util.hooks import MaybeAsync
from netgame.util.reactor import Reactor
from netgame.util.text import printable
from netgame.util.timer import Timer
from netgame.zeus.recordcache import RecordCache
from netgame.zeus.transfer import RELEASE_SECONDS, Transfer

MAX_OPERATORS = 16
WATCH_SECONDS = 5.0


class PeerLink(MessageStream):
    """What the Leader and its parts see of a ZeusProtocol. Its transport owns it."""

    #: Both empty until the peer has proved its name. The role is "shard", "proxy" or "operator".
    name = ""
    role = ""
    #: What the peer last said of how busy it is, and of what is wrong with it.
    health = m.Pong("none")
    #: Whether a shard has asked for its saved things.
    holdsThings = False
    #: Where a shard's players stand, while somebody watches.
    positions: Sequence[m.Position] = ()
    vetoLogin: Callable[[Transfer], MaybeAsync[str | None]]
    vetoTransfer: Callable[[Transfer], MaybeAsync[str | None]]
    route: Callable[[Transfer], MaybeAsync[Iterable[str]]]


class LinkTable:
    """The links whose peers have proved their names. The Leader owns it."""

    def __init__(
        self, reactor: Reactor, cache: RecordCache, config: Callable[[], Config], settings: JsonObject
    ) -> None:
        #: The shards and proxies that are online, by name.
        self.servers: dict[str, PeerLink] = {}
        self.draining: list[str] = settings.get("draining", [])
        #: The offline shards whose regions others have taken over.
        self.away = set[str](settings.get("away", ()))
        self._operators: list[PeerLink] = []
        #: The process that each server last linked from, if it said.
        self._instances: dict[str, str | None] = {}
        #: When each server that has gone was last heard.
        self._lastHeard: dict[str, float] = {}
        self._seconds = reactor.seconds
        self._startedAt = reactor.seconds()
        self._cache = cache
        self._config = config
        self._isWatched = False
        self._watchEnd = Timer(reactor)

    def all(self) -> list[PeerLink]:
        return [*self.servers.values(), *self._operators]

    def withRole(self, role: str) -> list[PeerLink]:
        return [link for link in self.all() if link.role == role]

    def rivalOf(self, hello: m.Hello) -> PeerLink | None:
        """The link of another process that runs under the same name."""
        isAnother = hello.instance and hello.instance != self._instances.get(hello.name)
        return self.servers.get(hello.name) if isAnother else None

    def isOpenToPlayers(self, shard: str) -> bool:
        return shard in self.servers and shard in self._config().shards and shard not in self.draining

    def isOnline(self, player: StoredRecord) -> bool:
        """One who left while their shard was away is not, though it owns them until its last save."""
        return player.isActive and (player.login is not None or player.owner in self.servers)

    def fillIn(self, server: ServerReport) -> None:
        server.draining, link = server.name in self.draining, self.servers.get(server.name)
        if (heardAt := link.heardAt if link else self._lastHeard.get(server.name)) is not None:
            server.silentSeconds = self._seconds() - heardAt
        if link is None:
            return
        health = link.health
        # Both ends must miss a link, so a shard that is dead, stalled or starting makes no other look ill.
        unlinked = [
            f"no link to {name}: {why}"
            for name, why in health.unlinked.items()
            if name in self.servers and link.name in self.servers[name].health.unlinked
        ]
        counts = ", ".join(f"{count} {kind}" for kind, count in health.unloaded.items())
        problems = health.problem, counts and f"cannot load saved things: {counts}", *unlinked
        server.problem = printable("; ".join(filter(None, problems)), 1024) or None
        server.online, server.load = True, health.load
        server.unlinked, server.unloaded = len(unlinked), sum(health.unloaded.values())
        server.linked, server.missingLinks, server.crossing = health.linked, health.unlinked, health.crossing

    def pongReceived(self, link: PeerLink, pong: m.Pong) -> None:
        wasUnfit, link.health = link.health.unfit, pong
        if pong.unfit != wasUnfit:
            self.sendSettings()

    def mayAnswer(self, shard: str) -> bool:
        """Whether a shard is online, or has not had time to find this Zeus yet."""
        isNew = self._seconds() < self._startedAt + RELEASE_SECONDS
        return shard in self.servers or (isNew and shard not in self._instances)

    def add(self, link: PeerLink, instance: str | None) -> None:
        if link.role != OPERATOR:
            self.servers[link.name], self._instances[link.name] = link, instance
            return
        self._operators.append(link)
        if len(self._operators) > MAX_OPERATORS:
            self._operators[0].abort("too many operators are connected")

    def remove(self, link: PeerLink) -> None:
        if link.role == OPERATOR:
            self._operators.remove(link)
        else:
            self._lastHeard[link.name] = self.servers.pop(link.name).heardAt

    def close(self) -> None:
        self._watchEnd.cancel()
        self.servers.clear()

    def send(self, server: str, message: m.ZeusMessage) -> None:
        if link := self.servers.get(server):
            link.send(message)

    def sendWhenDurable(self, server: str | None, message: m.ZeusMessage) -> None:
        """Send news of a change, once that is durable."""
        if server in self.servers:
            self._cache.whenDurable(self.servers[server].send, message)

    def relay(self, role: str, message: m.ZeusMessage) -> None:
        line = encode(message)
        for link in self.withRole(role):
            link.sendLine(line)

    def announce(self, record: StoredRecord, only: PeerLink | None = None) -> None:
        """Tell the source, the target and the proxies of a player's last commit."""
        shard = self._config().shards.get(record.owner or "")
        id, player, ticket, epoch = record.transfer, record.key, record.ticket, record.epoch
        if shard is None or id is None or ticket is None:
            return
        links = [only] if only else self.servers.values()
        commit = encode(m.CommitTransfer(id, player, epoch))
        lines = [(link, commit) for link in links if link.name in (record.source, record.owner)]
        if record.login is not None:
            login, address = record.login, str(shard.address)
            switch = encode(m.TransferPlayerBungee(id, player, login, shard.name, ticket, address, epoch))
            lines += [(link, switch) for link in links if link.role == "proxy"]
        for link, line in lines:
            self._cache.whenDurable(link.sendLine, line)

    def sendSettings(self, only: PeerLink | None = None) -> None:
        config, watched = self._config(), self._isWatched
        holders = {link.name for link in self.withRole("shard") if link.holdsThings}
        unfit = {link.name for link in self.withRole("shard") if link.health.unfit}
        draining, away = self.draining, self.away | unfit
        peers = tuple(
            m.Peer(name, str(each.address), each.region, name in draining, name in holders, name in away)
            for name, each in config.shards.items()
            if each.region.world
        )
        # During a reload, a shard that has left the configuration may not be closed yet.
        for link in [only] if only else [each for each in self.all() if each.name in config.shards]:
            own = config.shards[link.name].region, config.portals, config.levels, config.maxPlayers
            link.send(m.ShardSettings(*own, link.name in self.draining, watched, peers))

    def watch(self) -> dict[str, list[m.Position]]:
        self._setWatched(True)
        self._watchEnd.start(WATCH_SECONDS, self._setWatched, False)
        return {link.name: list(link.positions) for link in self.withRole("shard")}

    def _setWatched(self, isWatched: bool) -> None:
        if isWatched != self._isWatched:
            self._isWatched = isWatched
            for link in self.withRole("shard"):
                link.positions = ()
            self.sendSettings()
