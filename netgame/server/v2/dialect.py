"""A version-2 client's connection."""

from netgame.frontend.dialect import Dialect
from netgame.protocol import v1, v2
from netgame.protocol.identity import Challenger
from netgame.protocol.packet import MAX_MESSAGE_BYTES, Reliable
from netgame.protocol.v1 import Refusal, Status


class V2Dialect(Dialect):
    """The client proves who it is, and can be told why it is refused. Its connection owns this."""

    def challenge(self, now: float) -> type[Reliable]:
        self._challenger = Challenger(self._authenticator.wantsPassword)
        self._channel.sendReliable(self._challenger.challenge.pack())
        return v2.Identify

    async def identify(self, reply: Reliable | None) -> tuple[str, bool]:
        assert isinstance(reply, v2.Identify)
        return await self._authenticator.identify(self._challenger, reply, self._resume.host), False

    def admitted(self) -> None:
        self._channel.maxPacketBytes = MAX_MESSAGE_BYTES

    def refusal(self, reason: Refusal, text: str, status: Status) -> Reliable:
        return v1.JoinServerRefuse(reason, text)

    def relay(self, packet: bytes) -> None:
        if packet[0] == v2.EnterWorld.TYPE:
            self._resume.visit = v2.EnterWorld.unpack(packet).visit
        elif packet[0] == v2.Spawn.TYPE:
            self._resume.series = v2.Spawn.unpack(packet).series
        super().relay(packet)
