"""A cluster with the least possible game: a player is a place and a dict."""

import json
from copy import deepcopy
from itertools import count
from uuid import UUID

from twisted.internet.defer import ensureDeferred
from twisted.internet.protocol import Factory, Protocol
from twisted.python.failure import Failure

from netgame.cluster.config import buildConfig
from netgame.cluster.link.operator import OperatorFactory
from netgame.cluster.link.proxy import ProxyFactory, ProxyProtocol
from netgame.cluster.link.shard.arrivals import TicketRefused
from netgame.cluster.link.shard.protocol import ShardFactory, ShardProtocol
from netgame.cluster.reasons import Reason
from netgame.testing.store import Disk
from netgame.util.location import Location
from netgame.zeus.factory import ZeusFactory
from netgame.zeus.protocol import ZeusProtocol

WEST, EAST, CELLAR = Location("over", -10), Location("over", 10), Location("cellar")
PORTAL = Location("over", -55, 5)

DOCUMENT = {
    "zeus": {"address": "127.0.0.1:25040"},
    "worlds": {"over": {}, "cellar": {}, "void": {}},
    "spawn": {"world": "over", "x": -10},
    "shards": {
        "alice": {"address": "127.0.0.1:25101", "region": {"world": "over", "x": [None, 0]}},
        "bob": {"address": "127.0.0.1:25102", "region": {"world": "over", "x": [0, None]}},
        "carol": {"address": "127.0.0.1:25103", "region": {"world": "cellar"}},
        "spare": {"address": "127.0.0.1:25104", "region": {"world": "over"}},
    },
    "portals": [{"from": {"world": "over", "x": [-60, -50], "y": [0, 10]}, "to": {"world": "cellar"}}],
    "proxies": {"gate": {"address": "127.0.0.1:25045"}, "door": {"address": "127.0.0.1:25046"}},
}


class Shard(ShardProtocol):
    def __init__(self):
        self.world = None
        self.rejections = []
        self.drops = []
        self.heard = []

    def playerState(self, resident):
        return {"speed": 3}

    def unfreezePlayer(self, resident, reason):
        self.rejections.append(reason.code)

    def dropPlayer(self, resident, reason):
        self.drops.append((resident.name, reason.code))
        self.lastDrop = reason
        resident.avatar.closedByShard(resident, 10 if reason.code is Reason.TRANSFERRED else 0.001)

    def loadWorld(self, data):
        self.world = data

    def saveWorld(self):
        return self.world

    def broadcastReceived(self, payload):
        self.heard.append(payload)


class Proxy(ProxyProtocol):
    def switchPlayer(self, login, shardName, address, ticket):
        login.avatar.attach(shardName, address, ticket)

    def loginFailed(self, login, reason):
        login.avatar.failure = reason
        login.avatar.detach()


class Player:
    """Stands in for a client, and for its connection from the proxy to a shard."""

    def __init__(self, scene, proxy, uuid, name, guest, client):
        self.scene, self.proxy, self.uuid, self.name = scene, proxy, uuid, name
        self.shard = self.resident = self.failure = self.ticket = self.address = None
        self.dialsShards = True
        self.login = proxy.login(uuid, name, guest, client)
        self.login.avatar = self

    @property
    def on(self):
        isThere = self.resident and self.shard.residents.get(self.uuid) is self.resident
        return self.shard.name if isThere else None

    @property
    def data(self):
        return self.resident.data

    def walk(self, to):
        self.resident.location = to
        return self.shard.transfer(self.resident)

    def leave(self):
        self.proxy.logout(self.login)
        self.detach()

    def attach(self, shardName, address, ticket):
        self.detach()
        self.ticket, self.address, self.shard = ticket, address, self.scene.links[shardName]
        if not self.shard.reactor.alive:
            self.proxy.shardLost(self.login)
        elif self.dialsShards:
            self.shard.reactor.callLater(0.001, lambda: ensureDeferred(self._join(self.shard, ticket)))

    def detach(self):
        if self.resident:
            self.shard.reactor.callLater(0.001, self.shard.release, self.resident)
        self.resident = self.ticket = None

    def loseShard(self):
        self.detach()
        self.proxy.shardLost(self.login)

    def closedByShard(self, resident, delay):
        self.proxy.reactor.callLater(delay, lambda: self.resident is resident and self.loseShard())

    async def _join(self, shard, ticket):
        try:
            resident = await shard.admit(ticket)
        except TicketRefused:
            if ticket == self.ticket:
                self.loseShard()
            return
        resident.avatar = self
        if ticket == self.ticket:
            self.resident = resident
        else:
            shard.release(resident)


class Peer(Protocol):
    """A server that knows only the wire."""

    def __init__(self):
        self.buffer, self.messages, self.closed = b"", [], False

    def send(self, type, **fields):
        self.transport.write(json.dumps({"type": type, **fields}).encode() + b"\n")

    def dataReceived(self, data):
        *lines, self.buffer = (self.buffer + data).split(b"\n")
        for message in map(json.loads, lines):
            if message["type"] == "ping":
                self.send("pong", id=message["id"])
            else:
                self.messages.append(message)

    def connectionLost(self, reason):
        self.closed = True

    def expect(self, type, timeout=1):
        self.network.runUntil(lambda: self.got(type), timeout)
        message = self.got(type)[0]
        self.messages.remove(message)
        return message

    def got(self, type):
        return [message for message in self.messages if message["type"] == type]


class Scene:
    def __init__(self, network, **changes):
        self.network = network
        self.advance, self.until = network.advance, network.runUntil
        self.document = deepcopy(DOCUMENT) | changes
        self.config = buildConfig(self.document)
        self.disk = Disk()
        self.shardProtocol, self.proxyProtocol = Shard, Proxy
        self.processes, self.links, self.players = {}, {}, []
        self._numbers = count(1)

    def __getattr__(self, name):
        return self.links[name]

    @property
    def secrets(self):
        return {name: f"hush-{name}" for name in [*self.config.shards, *self.config.proxies, "operator"]}

    def startZeus(self, protocol=ZeusProtocol, index=0, name="zeus"):
        process = self.processes[name] = self.network.process(name)
        zeus = self.links[name] = ZeusFactory(process, self.config, self.disk.store(process), self.secrets)
        zeus.protocol = protocol
        zeus.listen(self.config.zeus.servers[index])
        zeus.start()
        self.advance(0.01)
        return zeus

    def start(self, *names, wait=True):
        for name in names:
            process = self.processes[name] = self.network.process(name)
            if name == "operator":
                factory = OperatorFactory(process, self.config, name, f"hush-{name}")
            else:
                isShard = name in self.config.shards
                kind = ShardFactory if isShard else ProxyFactory
                protocol = self.shardProtocol if isShard else self.proxyProtocol
                factory = kind(process, self.config, name, f"hush-{name}", protocol=protocol)
            self.links[name] = factory.link
            factory.start()
        if wait:
            self.until(lambda: all(self.links[name].online for name in names))
            self.advance(0.05)

    def peer(self, name=None, secret=None):
        process, peer = self.network.process(name or "stranger"), Peer()
        peer.network = self.network
        self.result(
            self.config.zeus.servers[0].address.endpoint(process).connect(Factory.forProtocol(lambda: peer))
        )
        if name:
            peer.send("hello", name=name, secret=secret or f"hush-{name}")
            self.advance(0.01)
        return peer

    def kill(self, name):
        self.processes[name].kill()
        for player in self.players:
            if player.proxy.reactor is self.processes[name]:
                player.detach()
            elif player.shard and player.shard.reactor is self.processes[name]:
                player.loseShard()

    def pause(self, name):
        self.processes[name].pause()

    def resume(self, name):
        self.processes[name].resume()

    def cut(self, name):
        self.network.cut(self.processes[name], self.processes["zeus"])

    def reset(self, name):
        self.network.reset(self.processes[name], self.processes["zeus"])

    def before(self, type, action):
        """Call `action` once, just before the next message of this type is delivered."""

        def tap(sender, receiver, channel, data):
            if data.startswith(b'{"type":"%s"' % type.encode()):
                self.network.taps.remove(tap)
                action()

        self.network.taps.append(tap)

    def record(self):
        """A list that grows by (sender, receiver, message) from now on."""
        seen = []
        self.network.taps.append(
            lambda sender, receiver, _, data: seen.append((sender.name, receiver.name, json.loads(data)))
        )
        return seen

    def login(self, name="ann", like=None, via="gate", guest=False, client=""):
        uuid = like.uuid if like else str(UUID(int=next(self._numbers)))
        self.players.append(Player(self, self.links[via], uuid, name, guest, client))
        return self.players[-1]

    def join(self, *args, **kwargs):
        player = self.login(*args, **kwargs)
        self.until(lambda: player.on)
        self.advance(0.01)
        return player

    def stored(self, player):
        return json.loads(self.disk.records[getattr(player, "uuid", player)].data)

    def ownerOf(self, player):
        return self.disk.records[player.uuid].owner

    def result(self, awaitable, timeout=70):
        results = []
        ensureDeferred(awaitable).addBoth(results.append)
        self.until(lambda: results, timeout)
        if isinstance(results[0], Failure):
            results[0].raiseException()
        return results[0]
