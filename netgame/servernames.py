"""The public names that only a server needs. `netgame` imports them when the first is asked for."""

from netgame.cluster.config import Config as Config
from netgame.cluster.config import loadConfig as loadConfig
from netgame.cluster.link.proxy import Login as Login
from netgame.cluster.link.proxy import ProxyFactory as ProxyFactory
from netgame.cluster.link.proxy import ProxyProtocol as ProxyProtocol
from netgame.cluster.link.shard.arrivals import TicketRefused as TicketRefused
from netgame.cluster.link.shard.protocol import ShardFactory as ShardFactory
from netgame.cluster.link.shard.protocol import ShardProtocol as ShardProtocol
from netgame.cluster.link.shard.resident import Resident as Resident
from netgame.cluster.reasons import Reason as Reason
from netgame.cluster.reasons import Why as Why
from netgame.ex0.serverfactory import Ex0ServerFactory as Ex0ServerFactory
from netgame.proxy.factory import Ex0ProxyFactory as Ex0ProxyFactory
from netgame.proxy.factory import Ex0ProxyProtocol as Ex0ProxyProtocol
from netgame.proxy.factory import GameProxyProtocol as GameProxyProtocol
from netgame.run.loneserver import Host as Host
from netgame.run.loneserver import LoneServer as LoneServer
from netgame.run.loneserver import serve as serve
from netgame.server.factory import GameServerFactory as GameServerFactory
from netgame.shard.factory import ShardServerFactory as ShardServerFactory
from netgame.shard.link import GameShardProtocol as GameShardProtocol
from netgame.zeus.factory import ZeusFactory as ZeusFactory
from netgame.zeus.protocol import ZeusProtocol as ZeusProtocol
from netgame.zeus.stores import openStore as openStore
from netgame.zeus.transfer import Transfer as Transfer
