"""Traders in a simulated cluster, under audit."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import cast

from msgspec.structs import asdict

from netgame.cluster.reasons import Reason
from netgame.game import events
from netgame.game.index import pointOf
from netgame.game.records import Thing
from netgame.testing.audit import Audit, BrokenPromise
from netgame.testing.buggy import BuggyTrading, Bugs
from netgame.testing.building import BORDERS, Building, Cart, miscountCarts
from netgame.testing.cluster import SimulatedCluster
from netgame.testing.faults import Faults
from netgame.testing.network import Conditions, Network
from netgame.testing.posting import Posting
from netgame.testing.server import JoinOptions, SimulatedPlayer
from netgame.testing.trading import EAST, MARKET, PORTAL, WEST, Act, Deed, Go, Trading, miscount
from netgame.util.gamejson import JsonObject
from netgame.util.location import Location
from netgame.util.timer import Timer

NO_LOCKOUT_SECONDS = 30.0
TURN_SECONDS = 0.25
#: A shard's wait for a ticket, and a little more.
CLEAR_SECONDS = 12.0
#: From one shard to the next in a rolling update. Until it ends, most transfers are refused.
RESTART_SECONDS = 0.2, 0.5, 1.0, 5.0
#: Each client has one of these lines.
LINES = JoinOptions(), JoinOptions(roundTrip=0.04), JoinOptions(roundTrip=0.1, jitter=0.02, loss=0.05)


class Trial:
    """One run, which a test owns. Promises 1 to 3 are checked as the clock runs; 4 by `checkRecovery`."""

    def __init__(
        self,
        network: Network,
        config: JsonObject = MARKET,
        buggy: bool = False,
        game: type[BuggyTrading] | None = None,
        building: type[Building] | None = None,
        posting: type[Posting] | None = None,
    ) -> None:
        """If `buggy`, random runs also raise errors in the game's hooks, and update the game.

        With `building`, the game also has that class's saved things, and random runs redraw the border.
        With `posting`, it has that class's mail and banks.
        """
        for part in filter(None, (building, posting)):
            game = type(part.__name__, (part, game or BuggyTrading), {})
        self._config, self._hasThings = config, building is not None
        self.network, self._game, bugs = network, game or BuggyTrading, Bugs(network.random)
        self.bugs, isPlain = bugs if buggy else None, not (buggy or game)
        self.cluster = SimulatedCluster(network, Trading if isPlain else self._game.release(1, bugs), config)
        rule = miscount if isPlain else bugs.miscount
        self.audit = Audit(self.cluster, lambda stored: rule(stored) or miscountCarts(stored))
        #: Each trader's newest client.
        self.traders: dict[str, SimulatedPlayer] = {}
        self._clients: list[SimulatedPlayer] = []
        self._turn = 0
        self._turns, self._restarts = Timer(network.process("traders")), Timer(network.process("updates"))

    def connect(self, name: str, proxy: str = "", line: JoinOptions = LINES[0]) -> SimulatedPlayer:
        """Start a client for a trader, through `proxy` or any. An older client of theirs runs on."""
        proxies = self.cluster.config.proxies
        address = proxies[proxy or self.network.random.choice(list(proxies))].address
        options = line | JoinOptions(address=address, patient=True)
        client = self.traders[name] = self.cluster.connect(name, **options)
        client.factory.listeners.append(partial(self._heard, client))
        self._clients.append(client)
        return client

    def join(self, name: str, proxy: str = "gate") -> SimulatedPlayer:
        client = self.connect(name, proxy)
        self.network.runUntil(lambda: client.inGame and client.state is not None)
        return client

    def act(self, client: SimulatedPlayer, deed: Deed) -> None:
        self._turn += 1
        client.send(Act(deed, self._turn))

    def stored(self, client: SimulatedPlayer) -> JsonObject:
        return self.audit.data.get(client.factory.uuid, {})

    def runAtRandom(self, seconds: float, traders: int = 12) -> Faults:
        """Trade and cross under faults, then `checkRecovery` and `close`."""
        random, cluster = self.network.random, self.cluster
        cluster.disk.writeSeconds = random.choice((0.002, 0.01, 0.04))
        for name, process in cluster.processes.items():
            latency = random.choice((0.0002, 0.002, 0.01))
            process.conditions = cluster.conditions[name] = Conditions(latency, latency / 2)
        for number in range(traders):
            self._connectAtRandom(f"trader{number}")
        faults = Faults(cluster, random.choice((1.0, 2.0, 4.0)))
        self._addKinds(faults)
        if self.bugs:
            self.bugs.rate = random.choice((0.003, 0.01, 0.03))
            faults.kinds["update"] = partial(self._update, self.bugs), 2
        faults.start()
        self._takeTurns(self._playAtRandom)
        self.network.advance(seconds)
        faults.stop()
        self._restarts.cancel()
        if self.bugs:
            self.bugs.rate = 0
            while self._updateOneShard():
                pass
        self.checkRecovery()
        self.close()
        return faults

    def checkRecovery(self) -> None:
        """Call it when the last fault has ended: everyone must soon do something that reaches the store."""
        since, letters = self._turn, self.audit.unhandledMail()

        def lockedOut() -> list[str]:
            return [name for name, each in self.traders.items() if self.stored(each).get("turn", 0) <= since]

        def prove(client: SimulatedPlayer) -> None:
            if client.factory.name in lockedOut():
                self.act(client, Deed.TAKE)

        self._takeTurns(prove)
        self._await(NO_LOCKOUT_SECONDS, "is not playing", lockedOut)
        if self._hasThings:
            self._await(NO_LOCKOUT_SECONDS, "is on a spare, apart from their things,", self._stranded)
        self._await(
            NO_LOCKOUT_SECONDS, "is not delivered", lambda: sorted(letters & self.audit.unhandledMail())
        )
        self._turns.cancel()

    def close(self, seconds: float = CLEAR_SECONDS) -> None:
        """Everyone leaves, and no process may be left holding anyone."""
        for client in self._clients:
            client.process.kill()
        cluster = self.cluster

        def held() -> list[str]:
            names = [record.name for record in cluster.disk.records.values() if record.isActive]
            for shard in cluster.shards.values():
                names += [each.name for each in (*shard.link.residents.values(), *shard.link.arriving)]
                names += [each.player.name for each in shard.simulation.roster.values()]
            return names + [each.name for proxy in cluster.proxies.values() for each in proxy.link.logins]

        self._await(seconds, "has left but is still held", held)
        if self._hasThings:
            self._checkThings()

    def _homeOf(self, place: Location) -> str | None:
        holders, draining = self.cluster.config.shardsAt(place), self.cluster.disk.settings["draining"]
        return next((each for each in holders if each not in draining), None)

    def _stranded(self) -> list[str]:
        return [
            player.name
            for name, shard in self.cluster.shards.items()
            for player in shard.world.playing
            if (at := player.location) and shard.link.region.contains(at) and not player.isBot
            if self._homeOf(at) not in (None, name)
        ]

    def _checkThings(self) -> None:
        """Once they are still, the things in the worlds are those in the store, each on the right shard."""
        cluster = self.cluster
        for shard in cluster.shards.values():
            cast(Building, shard.world.game).isBusy = False

        def isAtHome(name: str, thing: Thing) -> bool:
            point, world = pointOf(thing), cluster.shards[name].world.name
            home = self._homeOf(Location(world, *point)) if point else None
            return name == (home or name) == cluster.ownerOf(thing)

        def astray() -> list[str]:
            stored = {id: each.state for id, each in cluster.storedThings().items()}
            wrong = [
                id
                for name, shard in cluster.shards.items()
                for id, thing in shard.world.things.items()
                if thing.SAVED and not (stored.pop(id, None) == asdict(thing) and isAtHome(name, thing))
            ]
            carts = sum(len(shard.world.all(Cart)) for shard in cluster.shards.values())
            return [f"thing {id}" for id in (*wrong, *stored)] + ["a cart"] * (not carts)

        self._await(NO_LOCKOUT_SECONDS, "is not on its one shard, as it is stored,", astray)

    def _redraw(self) -> bool:
        """With Zeus dead, it is a change across a restart."""
        if self.cluster.processes["zeus"].paused:
            return False
        config, border = deepcopy(self._config), self.network.random.choice(BORDERS)
        config["shards"]["alice"]["region"]["x"][1] = config["shards"]["bob"]["region"]["x"][0] = border
        self.cluster.reload(config)
        return True

    def _addKinds(self, faults: Faults) -> None:
        faults.kinds["client crash"] = lambda: self._anyTrader().process.kill(), 2
        faults.kinds["second login"] = lambda: self._connectAtRandom(self._anyTrader().factory.name), 3
        faults.kinds["login behind a cut"] = partial(self._logInBehindCut, faults), 3
        if self._hasThings:
            faults.kinds["redrawn border"] = self._redraw, 2

    def _await(self, seconds: float, problem: str, offenders: Callable[[], list[str]]) -> None:
        deadline = self.network.now + seconds
        while names := offenders():
            if self.network.now >= deadline:
                raise BrokenPromise(f"no lockout: {names[0]} {problem} after {seconds:g} s")
            self.network.advance(min(TURN_SECONDS / 4, deadline - self.network.now))

    def _takeTurns(self, play: Callable[[SimulatedPlayer], None]) -> None:
        def turn() -> None:
            for name, client in list(self.traders.items()):
                if not client.process.alive:
                    self.connect(name)
                elif client.inGame:
                    play(client)

        self._turns.repeat(TURN_SECONDS, turn)
        turn()

    def _playAtRandom(self, client: SimulatedPlayer) -> None:
        random, state = self.network.random, client.state
        if random.random() < 0.4:
            self.act(client, random.choice((Deed.GIVE, *Deed)))
        if state is not None:
            across = EAST if state.x < 0 else WEST
            inCellar = client.world.name == "cellar"
            client.setInput(Go(PORTAL if random.random() < (0.5 if inCellar else 0.05) else across))

    def _connectAtRandom(self, name: str) -> SimulatedPlayer:
        return self.connect(name, line=self.network.random.choice(LINES))

    def _logInBehindCut(self, faults: Faults) -> bool:
        """The shard trades on with a player who is taken from it. Chance alone seldom arranges that."""
        client = self._anyTrader()
        owner = self.cluster.ownerOf(client)
        return bool(owner and faults.cut("zeus", owner) and self.connect(client.factory.name))

    def _update(self, bugs: Bugs) -> None:
        """A rolling one: the shards restart with the new version in turn, and the first of them now."""
        self.cluster.game = self._game.release(self.cluster.game.saveVersion + 1, bugs)
        self._restarts.repeat(self.network.random.choice(RESTART_SECONDS), self._updateOneShard)
        self._updateOneShard()

    def _updateOneShard(self) -> bool:
        cluster = self.cluster
        for name, shard in cluster.shards.items():
            if type(shard.world.game) is not cluster.game and not cluster.processes[name].paused:
                cluster.kill(name)
                cluster.start(name)
                return True
        return False

    def _anyTrader(self) -> SimulatedPlayer:
        return self.network.random.choice(list(self.traders.values()))

    def _heard(self, client: SimulatedPlayer, event: object) -> None:
        if isinstance(event, events.Disconnected) and not event.retrying:
            name = client.factory.name
            self.audit.require(event.reason != Reason.ERROR.text, "no lockout", f"{name} was thrown out")
            client.process.kill()
