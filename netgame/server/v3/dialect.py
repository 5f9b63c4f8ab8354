"""A version-3 client's connection."""

from netgame.frontend.dialect import Dialect
from netgame.protocol import v1
from netgame.protocol.identity import MAX_IDENTIFY_BYTES, Challenger, Identify
from netgame.protocol.packet import MAX_MESSAGE_BYTES, Reliable
from netgame.protocol.v1 import Refusal, Status


class V3Dialect(Dialect):
    """The client proves who it is, and can be told why it is refused. Its connection owns this."""

    def challenge(self, now: float) -> type[Reliable]:
        self._channel.maxPacketBytes = MAX_IDENTIFY_BYTES
        self._challenger = Challenger(self._authenticator.wantsPassword)
        self._channel.sendReliable(self._challenger.challenge.pack())
        return Identify

    async def identify(self, reply: Reliable | None) -> tuple[str, bool]:
        assert isinstance(reply, Identify)
        self._resume.build = reply.build
        return await self._authenticator.identify(self._challenger, reply, self._resume.host), False

    def admitted(self) -> None:
        self._channel.maxPacketBytes = MAX_MESSAGE_BYTES

    def refusal(self, reason: Refusal, text: str, status: Status) -> Reliable:
        return v1.JoinServerRefuse(reason, text)

    def relay(self, packet: bytes) -> None:
        self._resume.follow(packet)
        super().relay(packet)
