"""The channels of a server's players, and giving them what they missed in transit."""

from collections.abc import Callable
from itertools import count
from typing import Protocol
from weakref import proxy

import msgspec
from msgspec import Raw, json

from netgame.game.messages import MessageCodec
from netgame.game.records import Message
from netgame.server.services.requests import ServiceLink
from netgame.services import messages as m
from netgame.undo.transaction import onCommit, remember
from netgame.util.errors import LimitReached
from netgame.util.gamejson import JsonObject
from netgame.util.ratelimit import TokenBucket

MAX_CHANNELS = 64
#: To one player, a second and at once, counted as hex. More would get one on a slow line dropped.
BYTES_PER_SECOND, BURST_BYTES = 32 * 1024, 512 * 1024
#: What is recalled for a player is not from before they subscribed, but for this much of the clocks' error.
CLOCK_SECONDS = 0.05
#: The id of a Subscribe for the whole server.
SERVER = 0


class Subscriber(Protocol):
    """A player's session."""

    def published(self, message: Message) -> None: ...


class CarriedChannels(msgspec.Struct):
    """When a player subscribed to each; and they have had every message up to the number `heard`."""

    since: dict[str, float]
    heard: int


class ChannelTable:
    """A server's ServerServices own it. It subscribes to each channel for as long as a player does."""

    def __init__(self, codec: MessageCodec, link: ServiceLink, now: Callable[[], float]) -> None:
        self._codec, self._link, self.now = codec, link, now
        #: The number of the last message that has come.
        self.newest = 0
        self._byChannel: dict[str, dict[Subscriptions, None]] = {}
        #: By the id of their Subscribe.
        self._catchingUp: dict[int, Subscriptions] = {}
        self._ids = count(SERVER + 1)

    def publish(self, channel: str, payload: JsonObject) -> None:
        """With no link it reaches only this server's players."""
        published = m.Publish(channel, Raw(json.encode(payload)))
        if self._link.online:
            self._link.toServices(published)
        else:
            self.received(published)

    def received(self, published: m.Publish, isRecalled: bool = False) -> None:
        self.newest = max(self.newest, published.number)
        listening = [each for each in self._byChannel.get(published.channel, ()) if not each.isPaused]
        self._deliver(published, listening, isRecalled)

    def missed(self, missed: m.Missed) -> None:
        if missed.id == SERVER:
            for each in missed.messages:
                self.received(each, isRecalled=True)
        elif own := self._catchingUp.pop(missed.id, None):
            own.isPaused, own.requestId = False, SERVER
            for each in missed.messages:
                self._deliver(each, [own] if each.channel in own.since else [], isRecalled=True)
                own.heard = each.number

    def linkMade(self) -> None:
        if self._byChannel:
            self._link.toServices(m.Subscribe(list(self._byChannel), self.newest, SERVER))
        for each in list(self._catchingUp.values()):
            self.catchUp(each)

    def update(self, own: "Subscriptions", channel: str) -> None:
        """After a player has subscribed or unsubscribed."""
        if channel in own.since:
            if channel not in self._byChannel:
                self._link.toServices(m.Subscribe([channel]))
            self._byChannel.setdefault(channel, {})[own] = None
        elif own in self._byChannel.get(channel, ()):
            del self._byChannel[channel][own]
            if not self._byChannel[channel]:
                del self._byChannel[channel]
                self._link.toServices(m.Unsubscribe(channel))

    def catchUp(self, own: "Subscriptions") -> None:
        self.cancelCatchUp(own)
        own.requestId = next(self._ids)
        self._catchingUp[own.requestId] = own
        self._link.toServices(m.Subscribe(list(own.since), own.heard, own.requestId))

    def cancelCatchUp(self, own: "Subscriptions") -> None:
        self._catchingUp.pop(own.requestId, None)
        own.requestId = SERVER

    def _deliver(self, published: m.Publish, to: list["Subscriptions"], isRecalled: bool) -> None:
        if to and (message := self._codec.fromPayload(json.decode(published.payload))) is not None:
            for each in to:
                isDue = not isRecalled or each.hasMissed(published)
                if isDue and each.bucket.take(self.now(), len(published.payload)):
                    each.subscriber.published(message)


class Subscriptions:
    """One player's channels. Their session owns it, and closes it."""

    def __init__(self, table: ChannelTable, subscriber: Subscriber) -> None:
        self._table, self.since = table, dict[str, float]()
        self.isPaused, self.heard, self.requestId = False, 0, SERVER
        self.bucket = TokenBucket(BYTES_PER_SECOND, BURST_BYTES)
        self.passTo(subscriber)

    def passTo(self, subscriber: Subscriber) -> None:
        self.subscriber: Subscriber = proxy(subscriber)

    def subscribe(self, channel: str) -> None:
        if m.checkKey(channel) not in self.since:
            if len(self.since) >= MAX_CHANNELS:
                raise LimitReached(f"You can be in at most {MAX_CHANNELS} channels.")
            self._change(channel, self.since | {channel: self._table.now()})

    def unsubscribe(self, channel: str) -> None:
        self._change(channel, {name: time for name, time in self.since.items() if name != channel})

    def hasMissed(self, recalled: m.Publish) -> bool:
        """What a server has missed, a player may have had from their last one."""
        return recalled.number > self.heard and recalled.time >= self.since[recalled.channel] - CLOCK_SECONDS

    def pause(self) -> None:
        """The player is frozen, and gets the rest wherever they are `resume`d."""
        self._table.cancelCatchUp(self)
        if not self.isPaused:
            self.isPaused, self.heard = True, max(self.heard, self._table.newest)

    def resume(self) -> None:
        if self.isPaused and self.since:
            self._table.catchUp(self)
        else:
            self.isPaused = False

    def carried(self) -> CarriedChannels | None:
        return CarriedChannels(self.since, self.heard) if self.since else None

    def restore(self, carried: CarriedChannels) -> None:
        self.since, self.heard, self.isPaused = carried.since, carried.heard, True
        for channel in self.since:
            self._table.update(self, channel)

    def close(self) -> None:
        self._table.cancelCatchUp(self)
        channels, self.since = self.since, {}
        for channel in channels:
            self._table.update(self, channel)

    def _change(self, channel: str, since: dict[str, float]) -> None:
        remember(self, "since")
        self.since = since
        onCommit(self._changed, channel)

    def _changed(self, channel: str) -> None:
        self._table.update(self, channel)
        if self.requestId != SERVER:  # Or what comes on a new channel until the answer would be lost.
            self._table.catchUp(self)
