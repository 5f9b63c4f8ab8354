"""Real-time game networking on Twisted. Importing this installs no reactor."""

from netgame.client.factory import GameClientFactory
from netgame.client.protocol import Avatar, GameClientProtocol
from netgame.cluster.config import Config, loadConfig
from netgame.cluster.link.proxy import Login, ProxyFactory, ProxyProtocol
from netgame.cluster.link.shard.arrivals import TicketRefused
from netgame.cluster.link.shard.protocol import ShardFactory, ShardProtocol
from netgame.cluster.link.shard.resident import Resident
from netgame.cluster.reasons import Reason, Why
from netgame.ex0 import Ex0ClientFactory, Ex0ClientProtocol, Ex0ServerFactory, Ex0ServerProtocol
from netgame.game import events
from netgame.game.player import Player, PlayerAway
from netgame.game.protocol import GameServerProtocol
from netgame.game.records import Message, Thing
from netgame.game.rules import Game
from netgame.game.saved import Saved, SaveError
from netgame.game.world import Past, World
from netgame.protocol.v1 import Status
from netgame.proxy.factory import Ex0ProxyFactory, GameProxyProtocol
from netgame.proxy.protocol import Ex0ProxyProtocol
from netgame.run.client import Client
from netgame.run.loneserver import Host, LoneServer, serve
from netgame.server.factory import GameServerFactory
from netgame.shard.factory import ShardServerFactory
from netgame.shard.link import GameShardProtocol
from netgame.util.address import Address
from netgame.util.errors import SaveUnknown, SetupError
from netgame.util.location import Location
from netgame.util.payload import PayloadError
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
from netgame.wire.record import Record, RecordError
from netgame.zeus.factory import ZeusFactory
from netgame.zeus.protocol import ZeusProtocol
from netgame.zeus.stores import openStore
from netgame.zeus.transfer import Transfer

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
