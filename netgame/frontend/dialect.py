"""What differs between the protocol's versions on a client's connection."""

from netgame.frontend.authenticator import Authenticator
from netgame.protocol import v1
from netgame.protocol.packet import Reliable
from netgame.protocol.proxy import ResumeState
from netgame.protocol.v1 import Refusal, Status
from netgame.transport.channel import Channel


class Dialect:
    """A ClientConnection owns one. Each version has a subclass; this serves until the version is known."""

    #: Whether the client must send a Handshake datagram before it gives its name.
    AWAITS_DATAGRAM = True

    def __init__(self, channel: Channel, resume: ResumeState, authenticator: Authenticator) -> None:
        self._channel, self._resume, self._authenticator = channel, resume, authenticator

    def challenge(self, now: float) -> type[Reliable] | None:
        """Answer the client's first packet, at the game time `now`. Returns the packet to wait for.

        Raises Refused.
        """

    async def identify(self, reply: Reliable | None) -> tuple[str, bool]:
        """The player's UUID, and whether they are a guest. Raises Refused."""
        raise NotImplementedError

    def admitted(self) -> None:
        """The client has given its name."""

    def refusal(self, reason: Refusal, text: str, status: Status) -> Reliable:
        """By default, one that every version can read, unless the client is known to be no original."""
        if self._channel.tls or reason is Refusal.UPDATE:
            return v1.JoinServerRefuse(reason, text)
        return v1.JoinServerRefuse(Refusal.VERSION if reason is Refusal.VERSION else Refusal.FULL)

    def sendUpdate(self, packet: bytes) -> None:
        self._channel.sendLossy(packet)

    def pingTable(self, latencies: bytes) -> bytes:
        return latencies

    def housekeep(self, sincePong: float) -> None:
        """Called twice a second in the game, and after each pong. Until the first, `sincePong` is 0."""

    # The rest is for a proxy.

    def relay(self, packet: bytes) -> None:
        """Pass a shard's reliable packet on, and keep the resume state in step with it."""
        self._resume.introduced |= packet[0] == v1.EnterGamePermission.TYPE
        self._channel.sendReliable(packet)

    def upstreamOpened(self) -> None:
        """A new shard has been sent the resume state."""

    def watchUpstream(self, isServing: bool) -> Reliable | None:
        """Called twice a second while the client is in the game. Returns a packet for the shard, if any."""
