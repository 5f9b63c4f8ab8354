"""A version-3 client's connection."""

from netgame.cluster.reasons import Reason
from netgame.frontend.authenticator import Refused
from netgame.frontend.dialect import Dialect
from netgame.protocol import v1
from netgame.protocol.identity import MAX_IDENTIFY_BYTES, Identify, newChallenge, verify
from netgame.protocol.packet import MAX_MESSAGE_BYTES, Reliable
from netgame.protocol.v1 import Refusal, Status
from netgame.transport.serverkey import standInKey


class V3Dialect(Dialect):
    """The client proves who it is, and can be told why it is refused. Its connection owns this."""

    AWAITS_DATAGRAM = False

    def challenge(self, now: float) -> type[Reliable]:
        channel = self._channel
        if not channel.binding and not channel.publicNames:
            raise Refused(Refusal.ENCRYPT, "version 3 is spoken only under TLS")
        if channel.key is standInKey():  # Before the challenge, at which a client judges the key.
            raise Refused(Refusal.UNAVAILABLE, Reason.ZEUS_DOWN.text)
        channel.maxPacketBytes = MAX_IDENTIFY_BYTES
        self._challenge = newChallenge(self._authenticator.wantsPassword)
        channel.sendReliable(self._challenge.pack())
        return Identify

    async def identify(self, reply: Reliable | None) -> tuple[str, bool]:
        assert isinstance(reply, Identify)
        if not self._channel.binding and reply.publicName not in self._channel.publicNames:
            raise Refused(Refusal.ENCRYPT, f"{reply.publicName[:128]!r} is no public name of the server")
        verify(self._challenge, self._channel.binding or reply.publicName, reply)
        self._resume.build = reply.build
        return await self._authenticator.identify(reply, self._resume.host), False

    def admitted(self) -> None:
        self._channel.maxPacketBytes = MAX_MESSAGE_BYTES

    def refusal(self, reason: Refusal, text: str, status: Status) -> Reliable:
        return v1.JoinServerRefuse(reason, text)

    def relay(self, packet: bytes) -> None:
        self._resume.follow(packet)
        super().relay(packet)
