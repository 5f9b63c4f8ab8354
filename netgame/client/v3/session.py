"""Joining a server with version 3."""

from netgame.client.session import ClientSession
from netgame.client.state import ClientState
from netgame.client.v3.replica import V3Replica
from netgame.protocol import identity
from netgame.protocol.packet import MAX_LEVEL_BYTES


class V3Session(ClientSession):
    """Also proves who the player is, and lets the channel take levels and play without UDP."""

    VERSION, REPEAT_SECONDS = 3, 0.1
    SILENCE_SECONDS, PROBES = 10.0, True
    REPLICA = V3Replica

    def _request(self) -> None:
        self.connection.handle(identity.Challenge, self._challenged)
        super()._request()

    def _challenged(self, challenge: identity.Challenge) -> None:
        if self.connection.state is ClientState.REQUESTING:
            schema, key, secrets = self.connection.schema, self._context.key, self._context.secrets
            self.connection.send(identity.answer(challenge, schema.build, key, secrets))

    def _openLossyChannel(self) -> None:
        super()._openLossyChannel()
        channel = self.connection.channel
        channel.maxPacketBytes = MAX_LEVEL_BYTES + 1
        channel.watchPath(self._signature, working=True)
