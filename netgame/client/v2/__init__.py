"""Everything in the client that is particular to version 2 of the protocol."""

from netgame.client.session import ClientVersion
from netgame.client.v2.handshake import V2Handshake
from netgame.client.v2.localplayer import V2LocalPlayer
from netgame.client.v2.probe import V2Timeouts
from netgame.client.v2.replica import V2Replica

V2 = ClientVersion(V2Handshake, V2Timeouts, V2LocalPlayer, V2Replica)
