"""The client's climb up the status ladder, and the clock and ping that go on afterwards."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from netgame.client.v2.probe import Probe
from netgame.protocol import identity, v1, v2
from netgame.protocol.packet import MAX_LEVEL_BYTES, Packet
from netgame.protocol.v1 import Refusal, Status
from netgame.util.clock import WINDOW, SyncedClock
from netgame.util.text import printable
from netgame.wire.record import Malformed

if TYPE_CHECKING:
    from netgame.client.session import ClientSession

#: The Go server takes a repeated handshake as a new one, so version 1 repeats it late.
HANDSHAKE_SECONDS = {1: 0.5, 2: 0.1}
SAMPLES_TO_JOIN = 6
JOINING_SYNC_SECONDS, EARLY_SYNC_SECONDS, SYNC_SECONDS = 0.05, 0.25, 1.0
JOIN_SECONDS = 35.0
#: A guest cannot come back as the same player, so it waits as long as the server does.
SILENCE_SECONDS = {1: 90.0, 2: 10.0}
#: Halfway through that silence the client.v2.probes. It waits this long for a server that is only frozen.
FROZEN_SECONDS = 60.0

_REFUSALS = {Refusal.VERSION: "the server wants another protocol version", Refusal.FULL: "the server is full"}


class Joining:
    def __init__(self, session: ClientSession) -> None:
        self._session = session
        self._factory = session.factory
        self._seconds = session.factory.reactor.seconds
        self.version = session.factory.version
        self.clock = SyncedClock()
        self.refusal: int | None = None
        self.silence = 0.0
        self._probe: Probe | None = None
        self._frozen = 0.0
        self._age = 0.0
        self._permitted = False
        self._signature = os.urandom(8)
        self._requests: dict[int, float] = {}
        self._number = 0

    def start(self) -> None:
        self._session.status = Status.TCP_CONNECTED
        self._timer = self._factory.reactor.callLater(
            JOINING_SYNC_SECONDS, self._repeat, JOINING_SYNC_SECONDS
        )
        self._session.sendPacket(v1.JoinServerRequest(self.version, v1.PASSPHRASE, self._signature))

    def stop(self) -> None:
        self._session.status = Status.DISCONNECTED
        self._endProbe()
        if self._timer.active():
            self._timer.cancel()

    def enterIfReady(self) -> None:
        ready = self._permitted and self.clock.count >= SAMPLES_TO_JOIN and self._session.replica.hasLevel
        if ready and self._session.status is Status.PUBLIC_CLIENT:
            self._session.status = Status.IN_GAME
            self._session.sendPacket(v1.EnteredGameNotification())
            self._session.entered()

    def _repeat(self, waited: float) -> None:
        """Time is counted by timer, so that a long frame is not taken for a silent server."""
        self._countSilence(waited)
        self._age += waited
        wait = JOINING_SYNC_SECONDS
        if self._session.status is Status.IN_GAME:
            wait = SYNC_SECONDS if self.clock.count >= WINDOW else EARLY_SYNC_SECONDS
        elif self._age > JOIN_SECONDS:
            self._session.channel.close("the join took too long")
            return
        if self.silence > SILENCE_SECONDS[self.version]:
            self._session.channel.close("the server has gone silent")
            return
        if self._session.status is Status.ACCEPTED:
            wait = HANDSHAKE_SECONDS[self.version]
            self._session.sendPacket(v1.Handshake(self._signature))
        elif self._session.status > Status.ACCEPTED:
            self._number = (self._number + 1) % 256
            self._requests[self._number] = self._seconds()
            self._session.sendPacket(v1.TimeRequest(self._number))
        self._timer = self._factory.reactor.callLater(wait, self._repeat, wait)

    def _countSilence(self, waited: float) -> None:
        if not self.silence:
            self._endProbe()
        if self._probe and self._probe.isUnanswered and self._frozen < FROZEN_SECONDS - SILENCE_SECONDS[2]:
            self._frozen += waited
        else:
            self.silence += waited
        if self.version == 2 and self.silence > SILENCE_SECONDS[2] / 2 and not self._probe:
            self._probe = Probe(self._factory.dialer)

    def _endProbe(self) -> None:
        if self._probe:
            self._probe.close()
        self._probe, self._frozen = None, 0.0

    def _challenged(self, challenge: v2.Challenge) -> None:
        if self._session.status is Status.TCP_CONNECTED and self.version == 2:
            factory = self._factory
            self._session.sendPacket(
                identity.answer(challenge, factory.schema.fingerprint, factory.key, factory.secrets)
            )

    def _accepted(self, accept: v1.JoinServerAccept) -> None:
        if self._session.status is Status.TCP_CONNECTED:
            self._session.status = Status.ACCEPTED
            self._session.replica.accepted(accept.playerId)
            self._timer.reset(0)
            if self.version == 2:
                self._session.channel.maxPacketBytes = MAX_LEVEL_BYTES + 1
                self._session.channel.watchPath(self._signature, working=True)

    def _refused(self, refuse: v1.JoinServerRefuse) -> None:
        self.refusal = refuse.reason
        fallback = _REFUSALS.get(refuse.reason, f"the server refused, with reason {refuse.reason}")  # type: ignore[call-overload]
        self._session.channel.close(printable(refuse.detail, 512) or fallback)

    def _established(self, packet: v1.UdpConnectionEstablished) -> None:
        if self._session.status is Status.ACCEPTED:
            self._session.status = Status.UDP_CONNECTED
            self._timer.reset(0)
            rate = self._factory.game.tickRate
            self._session.sendPacket(v1.LocalPlayerInfo(self._factory.name, rate, rate))
            self._session.status = Status.PUBLIC_CLIENT

    def _permission(self, packet: v1.EnterGamePermission) -> None:
        self._permitted = True
        self.enterIfReady()

    def _timed(self, response: v1.TimeResponse) -> None:
        sent = self._requests.pop(response.number, None)
        if sent is not None:
            if response.time < 0:
                raise Malformed("a negative time")
            now, inGame = self._seconds(), self._session.status is Status.IN_GAME
            # After a stall many old answers come at once. Of those, only the last says anything new.
            if inGame and response.number != self._number and now - sent > 2 * self.clock.roundTrip + 0.1:
                return
            self.clock.sample(sent, now, response.time, atOnce=not inGame)
            self._session.me.latency = self.clock.roundTrip
            self.enterIfReady()

    def _pinged(self, ping: v1.Ping) -> None:
        if self._session.status is Status.IN_GAME:
            self._session.sendPacket(v1.Pong(ping.token))
            for id, seconds in enumerate(ping.seconds()):
                if id in self._session.world.players and id != self._session.me.id:
                    self._session.world.players[id].latency = seconds

    def _punged(self, pung: v1.Pung) -> None:
        """Time requests keep the clock in step, so this adds nothing."""

    HANDLERS: ClassVar[dict[type[Packet], Callable[[Any, Any], None]]] = {
        v2.Challenge: _challenged,
        v1.JoinServerAccept: _accepted,
        v1.JoinServerRefuse: _refused,
        v1.UdpConnectionEstablished: _established,
        v1.EnterGamePermission: _permission,
        v1.TimeResponse: _timed,
        v1.Ping: _pinged,
        v1.Pung: _punged,
    }
