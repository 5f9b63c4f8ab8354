"""Zeus, which decides where each player is and keeps their data, and the three ends of a link to it."""

from netgame.payload import PayloadError
from netgame.zeus.arrivals import TicketRefused
from netgame.zeus.config import Config, buildConfig, loadConfig
from netgame.zeus.factory import ZeusFactory
from netgame.zeus.operator import OperatorError, OperatorFactory, OperatorProtocol
from netgame.zeus.proxy import Login, ProxyFactory, ProxyProtocol
from netgame.zeus.reasons import Reason, Why
from netgame.zeus.region import Box, Portal, portalExit
from netgame.zeus.resident import Resident
from netgame.zeus.secrets import ensureSecrets, readSecret
from netgame.zeus.server import ZeusProtocol
from netgame.zeus.shard import ShardFactory, ShardProtocol
from netgame.zeus.stores import copyToPostgres, openStore
from netgame.zeus.transfer import Transfer

__all__ = [
    "Box",
    "Config",
    "Login",
    "OperatorError",
    "OperatorFactory",
    "OperatorProtocol",
    "PayloadError",
    "Portal",
    "ProxyFactory",
    "ProxyProtocol",
    "Reason",
    "Resident",
    "ShardFactory",
    "ShardProtocol",
    "TicketRefused",
    "Transfer",
    "Why",
    "ZeusFactory",
    "ZeusProtocol",
    "buildConfig",
    "copyToPostgres",
    "ensureSecrets",
    "loadConfig",
    "openStore",
    "portalExit",
    "readSecret",
]
