"""Joining in version 2."""

from netgame.client.handshake import ClientHandshake
from netgame.client.state import ClientState
from netgame.protocol import identity, v2
from netgame.protocol.packet import MAX_LEVEL_BYTES


class V2Handshake(ClientHandshake):
    """Also proves who the player is, and lets the channel take levels and play without UDP."""

    VERSION = 2
    REPEAT_SECONDS = 0.1

    def start(self) -> None:
        self._connection.handle(v2.Challenge, self._challenged)
        super().start()

    def _challenged(self, challenge: v2.Challenge) -> None:
        if self._connection.state is ClientState.REQUESTING:
            schema, key, secrets = self._context.schema, self._context.key, self._context.secrets
            self._connection.send(identity.answer(challenge, schema.fingerprint, key, secrets))

    def _accepted(self) -> None:
        super()._accepted()
        channel = self._connection.channel
        channel.maxPacketBytes = MAX_LEVEL_BYTES + 1
        channel.watchPath(self._signature, working=True)
