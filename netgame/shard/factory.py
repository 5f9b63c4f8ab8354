"""A game server that holds one region, and hands on whoever walks out of it."""

from collections.abc import Callable
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IStreamClientEndpoint

from netgame.cluster.config import Config
from netgame.cluster.link.shard.protocol import ShardFactory
from netgame.cluster.region import portalExit
from netgame.game.level import LevelFile
from netgame.game.records import Message
from netgame.game.rules import Game
from netgame.server.factory import GameServerFactory
from netgame.shard.connection import ProxiedConnection
from netgame.shard.link import GameShardProtocol
from netgame.shard.session import ShardSession
from netgame.util.errors import SetupError
from netgame.util.location import Location
from netgame.util.reactor import Reactor


class ShardServerFactory(GameServerFactory):
    """`secret` and `endpoint` are the link's, as for ShardFactory."""

    #: Whether a new player starts at the configuration's `spawn`, or where `Game.spawn` puts them.
    placesNewPlayers = True

    def __init__(
        self,
        reactor: Reactor,
        game: type[Game],
        config: Config,
        name: str,
        secret: str | None = None,
        *,
        level: LevelFile | None = None,
        endpoint: IStreamClientEndpoint | None = None,
        linkProtocol: type[GameShardProtocol] = GameShardProtocol,
    ) -> None:
        world = config.shard(name).region.world
        level = level or LevelFile.load(game, config.worlds[world].level, config.folder)
        super().__init__(reactor, game, level, config.maxPlayers, worldName=world)
        fields = self.schema.state.fields
        bounded = [axis for axis in "xyz" if getattr(config.shard(name).region, axis) != (None, None)]
        if game.locate is Game.locate and (missing := [axis for axis in bounded if axis not in fields]):
            raise SetupError(
                f"{config.source}: shards.{name}.region.{missing[0]}: the game's state has no such field, so"
                " nobody would cross; rename the field, or write Game.locate and Game.place"
            )
        self.linkFactory = ShardFactory(
            reactor, config, name, secret, endpoint=endpoint, protocol=linkProtocol
        )
        assert isinstance(self.linkFactory.link, GameShardProtocol)
        self.link = self.linkFactory.link
        self.link.server = self

    def now(self) -> float:
        return self.link.clock.now()

    def start(self) -> None:
        """The world starts once Zeus has sent its saved data."""
        self.linkFactory.start()

    def _stop(self) -> Deferred[Any]:
        return self.linkFactory.stop().addCallback(lambda _: GameServerFactory._stop(self))

    def buildConnection(self) -> ProxiedConnection:
        return ProxiedConnection(self, self._seat(ShardSession))

    def departed(self, seat: Any, reason: str) -> None:
        self.link.release(seat.resident)

    def ticked(self) -> None:
        for player in list(self.world.players.values()):
            seat: Any = player._seat
            try:
                if player.present:
                    seat.ticked()
            except Exception:
                seat.hooks.failed()

    def holds(self, x: float, y: float, z: float) -> bool:
        point = Location(self.world.name, x, y, z)
        return self.link.region.contains(point) and portalExit(self.link.portals, point) is None

    def send(self, seat: Any, location: Location) -> None:
        seat.sendTo(location)

    def broadcast(self, message: Message) -> None:
        packet = self.schema.packMessage(message).hex()
        payload = {"schema": self.schema.fingerprint.hex(), "packet": packet, "reliable": message.RELIABLE}
        if not self.link.broadcast(payload):
            self.world.send(message)

    def prepareSave(self, seats: list[Any], world: bool) -> Callable[[Deferred[bool]], None]:
        return self.link.prepareSave([seat.resident for seat in seats], world)
