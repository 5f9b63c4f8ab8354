"""Real-time game networking on Twisted. Importing this installs no reactor, and loads no server."""

from typing import TYPE_CHECKING

from netgame.client.factory import GameClientFactory
from netgame.client.protocol import Avatar, GameClientProtocol
from netgame.ex0 import Ex0ClientFactory, Ex0ClientProtocol, Ex0ServerProtocol
from netgame.game import events
from netgame.game.player import Player, PlayerAway
from netgame.game.protocol import GameServerProtocol
from netgame.game.records import Message, Thing
from netgame.game.rules import Game
from netgame.game.saved import Saved, SaveError
from netgame.game.world import Past, World
from netgame.protocol.v1 import Status
from netgame.run.client import Client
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

if TYPE_CHECKING:  # A checker that saw __getattr__ would accept any misspelt import.
    from netgame.servernames import *  # noqa: F403
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'netgame' has no attribute {name!r}")
        from netgame import servernames

        return getattr(servernames, name)

    def __dir__():
        return {*globals(), *__all__}


# ruff: noqa: F405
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
