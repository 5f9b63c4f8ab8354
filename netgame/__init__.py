"""Real-time game networking on Twisted. Importing this installs no reactor."""

from netgame.address import Address
from netgame.errors import SaveUnknown, SetupError
from netgame.ex0 import Ex0ClientFactory, Ex0ClientProtocol, Ex0ServerFactory, Ex0ServerProtocol
from netgame.game import events
from netgame.game.client.factory import GameClientFactory
from netgame.game.client.polled import Client
from netgame.game.client.protocol import Avatar, GameClientProtocol
from netgame.game.player import Player, PlayerAway
from netgame.game.records import Message, Thing
from netgame.game.rules import Game
from netgame.game.saves import Saved, SaveError
from netgame.game.server.factory import GameServerFactory
from netgame.game.server.protocol import GameServerProtocol
from netgame.game.world import Past, World
from netgame.location import Location
from netgame.proxy.factory import Ex0ProxyFactory, GameProxyProtocol
from netgame.proxy.protocol import Ex0ProxyProtocol
from netgame.shard.factory import ShardServerFactory
from netgame.shard.link import GameShardProtocol
from netgame.tap.alone import Host, LoneServer, serve
from netgame.wire.fields import (
    Between,
    Private,
    Rounded,
    Stepped,
    Unsent,
    angle,
    axis,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    moment,
    playerId,
    u8,
    u16,
    u32,
    u64,
)
from netgame.wire.original import Status
from netgame.wire.record import Record, RecordError
from netgame.zeus import (
    Config,
    Login,
    PayloadError,
    ProxyFactory,
    ProxyProtocol,
    Reason,
    Resident,
    ShardFactory,
    ShardProtocol,
    TicketRefused,
    Transfer,
    Why,
    ZeusFactory,
    ZeusProtocol,
    loadConfig,
    openStore,
)

__all__ = [
    "Address",
    "Avatar",
    "Between",
    "Client",
    "Config",
    "Ex0ClientFactory",
    "Ex0ClientProtocol",
    "Ex0ProxyFactory",
    "Ex0ProxyProtocol",
    "Ex0ServerFactory",
    "Ex0ServerProtocol",
    "Game",
    "GameClientFactory",
    "GameClientProtocol",
    "GameProxyProtocol",
    "GameServerFactory",
    "GameServerProtocol",
    "GameShardProtocol",
    "Host",
    "Location",
    "Login",
    "LoneServer",
    "Message",
    "Past",
    "PayloadError",
    "Player",
    "PlayerAway",
    "Private",
    "ProxyFactory",
    "ProxyProtocol",
    "Reason",
    "Record",
    "RecordError",
    "Resident",
    "Rounded",
    "SaveError",
    "SaveUnknown",
    "Saved",
    "SetupError",
    "ShardFactory",
    "ShardProtocol",
    "ShardServerFactory",
    "Status",
    "Stepped",
    "Thing",
    "TicketRefused",
    "Transfer",
    "Unsent",
    "Why",
    "World",
    "ZeusFactory",
    "ZeusProtocol",
    "angle",
    "axis",
    "events",
    "f32",
    "f64",
    "i16",
    "i32",
    "i64",
    "i8",
    "loadConfig",
    "moment",
    "openStore",
    "playerId",
    "serve",
    "u16",
    "u32",
    "u64",
    "u8",
]
