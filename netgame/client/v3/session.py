"""Joining a server with version 3."""

from netgame.client.session import ClientSession
from netgame.client.state import ClientState
from netgame.client.v3.replica import V3Replica
from netgame.protocol import identity, v1
from netgame.protocol.packet import MAX_LEVEL_BYTES
from netgame.wire.record import Malformed


class V3Session(ClientSession):
    """Also judges the server, proves who the player is, and lets the channel take levels."""

    VERSION = 3
    SILENCE_SECONDS, PROBES = 10.0, True
    REPLICA = V3Replica
    _hasAnswered = False

    def _request(self) -> None:
        self.connection.handle(identity.Challenge, self._challenged)
        super()._request()

    def _challenged(self, challenge: identity.Challenge) -> None:
        if self.connection.state is not ClientState.REQUESTING:
            return
        context, channel = self._context, self.connection.channel
        binding, hasPassword = channel.binding or context.dialer.publicName, bool(context.secrets.password)
        assert binding, "version 3 is never dialled in clear text"
        if doubt := context.knownServers.judge(
            context.dialer, channel.tls, hasPassword, challenge.wantsPassword
        ):
            channel.distrust(doubt)
            return
        self._hasAnswered, build = True, self.connection.schema.build
        self.connection.send(identity.answer(challenge, binding, build, context.key, context.secrets))

    def _accepted(self, accept: v1.JoinServerAccept) -> None:
        if not self._hasAnswered:  # Or a server could escape being judged.
            raise Malformed("accepted without a challenge")
        super()._accepted(accept)

    def _openLossyChannel(self) -> None:
        self.connection.channel.maxPacketBytes = MAX_LEVEL_BYTES + 1
        self._introduce()
