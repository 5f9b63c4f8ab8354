"""A shard's dealings with the others in each tick.

The shards tick together. Each simulates, sends its frames, and waits a moment for those of its neighbours
before it updates its clients, so that they see both sides of a border at the same tick.
"""

import hashlib
from collections.abc import Callable, Iterable
from functools import partial
from math import inf

from netgame.cluster.link.shard.protocol import ShardProtocol
from netgame.cluster.messages import Peer
from netgame.game.rules import Game
from netgame.game.world import indexOf
from netgame.protocol.proxy import ShardGreeting
from netgame.shard.neighbours.crossings import Crossings
from netgame.shard.neighbours.feed import Changes
from netgame.shard.neighbours.frames import Frame
from netgame.shard.neighbours.mesh import ROUND_SECONDS, Mesh, Neighbour
from netgame.shard.neighbours.mirror import Mirror
from netgame.shard.neighbours.routes import MailRoutes
from netgame.shard.neighbours.strips import Strips
from netgame.shard.territory import Territory
from netgame.simulation.notices import Notice
from netgame.simulation.trackedthing import TrackedThing
from netgame.simulation.world import Simulation
from netgame.transport.channel import Channel
from netgame.util.timer import Timer
from netgame.util.traffic import Traffic
from netgame.wire.codec import codecFor

#: How long an update waits for a neighbour: this long, and at most this share of the rest of the tick.
WAIT_SECONDS, WAIT_SHARE = 0.02, 0.5
#: An idle shard runs the game for this long more, so that a shot in flight lands.
IDLE_SECONDS = 10.0


def needsNeighbours(game: type[Game]) -> bool:
    hasMail = not all(kind.DURABLE for kind in game.mail)  # Durable mail goes through Zeus.
    return bool(game.viewRadius or hasMail or any(kind.CROSSES for kind in game.things))


class NeighbourExchange:
    """The Exchange of a shard's world. The shard's factory owns it."""

    def __init__(
        self, simulation: Simulation, link: ShardProtocol, territory: Territory, traffic: Traffic
    ) -> None:
        self._simulation, self._link, self._world = simulation, link, simulation.world
        roster, schema, reactor = simulation.roster, simulation.schema, simulation.reactor
        mail = [codecFor(kind).description for kind in schema.game.mail]
        digest = hashlib.sha256(repr((schema.build.records, schema.build.messages, mail)).encode()).digest()
        seed = lambda: link.factory.welcome.keySeed  # noqa: E731
        self.mesh = Mesh(reactor, link.name, seed, digest, self, traffic, simulation.log)
        self.routes = MailRoutes(simulation, self.mesh, simulation.flushSoon)
        self._crossings = Crossings(simulation, link, territory, self.routes.learn)
        self._territory, self.started = territory, self._crossings.started
        placed = (kind for kind in schema.game.things if {*"xyz"} & {*kind.__struct_fields__})
        self._travellers = [kind for kind in placed if kind.SAVED or kind.CROSSES]
        self._interest = roster.sightings.interest if roster.sightings and roster.surroundings else None
        self._mirror = Mirror(simulation, self._interest, ()) if self._interest else None
        self._strips = Strips(simulation, link, self._interest) if self._interest else None
        self._changes = Changes()
        #: While the update of a tick waits: what makes it.
        self._publish: Callable[[], None] | None = None
        self._deadline, self._waiting, self._rounds = 0.0, Timer(reactor), Timer(reactor)
        self._isStopped, self._awakeUntil = False, -inf
        simulation.exchange, simulation.handover.adopted = self, self._adopted
        roster.lingers = simulation.handover.lingers = self._lingers
        if self._interest and roster.surroundings:
            self._interest.reported, notices = self._changes.moved, roster.surroundings.notices
            simulation.things.listeners.append(self._thingChanged)
            notices.origin, notices.relay = link.name, self._relay

    def configure(self, peers: tuple[Peer, ...]) -> None:
        if self._isStopped:
            return
        self.mesh.configure(peers)
        self._crossings.configured()
        if self._mirror:
            self._mirror.neighbours = self.mesh.neighbours.values()
        for neighbour in self._linked():
            self.linkMade(neighbour)
        self._rounds.repeat(ROUND_SECONDS, self._housekeep, first=0)

    def stop(self) -> None:
        self._isStopped = True
        self._rounds.cancel()
        self._finishTick()
        self.flush()
        self.mesh.configure(())

    def accept(self, channel: Channel, greeting: ShardGreeting) -> bool:
        return self._link.worldLoaded and self.mesh.accept(channel, greeting)

    def unlinked(self) -> dict[str, str]:
        """By name, the shards to which there has been no link for some seconds, and why."""
        return {
            e.name: e.problem or "it has not dialled" for e in self.mesh.neighbours.values() if e.isOverdue
        }

    def idsInUse(self) -> Iterable[int]:
        """Those that have left lately too, which their next shard may not have had when it was asked."""
        return [*self.routes.addresses, *self._unacknowledgedThings()]

    def crossingCount(self) -> int:
        return len(self._crossings.own()) + len(self._unacknowledgedThings())

    def playerArrived(self, id: int, source: str | None) -> None:
        self._changes.moved.add(id)
        self.routes.arrived(id, source)

    # Exchange

    def isAsleep(self) -> bool:
        if not self._isIdle():
            self._awakeUntil = self._world.time + IDLE_SECONDS
        return self._world.time >= self._awakeUntil

    def changed(self, ids: list[int]) -> None:
        self._changes.changed.update(ids)

    def ticked(self, publish: Callable[[], None]) -> None:
        simulation, world = self._simulation, self._world
        if self._crossings.send(self.mesh.neighbours.values()):
            simulation.capture(world.tick)
        self._send(world.tick, True)
        now = simulation.now()
        wait = min(WAIT_SECONDS, WAIT_SHARE * ((world.tick + 1) / world.tickRate - now))
        self._publish, self._deadline = publish, now + wait
        for neighbour in self._linked():
            self._applyDue(neighbour)
        if wait > 0 and self._isAwaiting():
            self._waiting.start(wait, simulation.loop.charge, self._finishTick)
        else:
            self._finishTick()

    def flush(self) -> None:
        self._simulation.capture(self._simulation.things.nextTick)
        self._send(self._simulation.things.nextTick, False)

    # MeshListener

    def linkMade(self, neighbour: Neighbour) -> None:
        if self._strips is not None:
            self._strips.draw(neighbour)

    def linkLost(self, neighbour: Neighbour) -> None:
        if self._strips:
            self._strips.pop(neighbour, None)
        neighbour.early.clear()
        neighbour.isSteady = neighbour.expectsFrame = False
        if self._mirror:
            self._mirror.linkLost(neighbour)

    def frameReceived(self, neighbour: Neighbour, frame: Frame) -> None:
        neighbour.early.append(frame)
        if frame.isTick:
            ahead = frame.tick - self._world.tick
            neighbour.isPrompt = ahead > 0 or (ahead == 0 and self._simulation.now() <= self._deadline)
        self._simulation.loop.charge(partial(self._take, neighbour))

    def _take(self, neighbour: Neighbour) -> None:
        self._applyDue(neighbour)
        if not self._isAwaiting():
            self._finishTick()

    def _unacknowledgedThings(self) -> list[int]:
        parcels = (parcel for each in self.mesh.neighbours.values() for parcel in each.courier.unacknowledged)
        return [parcel.thing.id for parcel in parcels if parcel.thing]

    def _isIdle(self) -> bool:
        """A spare that stands by, or a drained shard, would double what the shard in charge does."""
        things = indexOf(self._world).things
        return (
            self._strips is not None
            and self._territory.isEmpty
            and all(each.player.isBot for each in self._simulation.roster.values())
            and not any(map(things.ofKind, self._travellers))
        )

    def _linked(self) -> list[Neighbour]:
        return [each for each in self.mesh.neighbours.values() if each.isUp]

    def _isAwaiting(self) -> bool:
        tick = self._world.tick
        return any(
            each.isSteady and each.isPrompt and each.tick < tick for each in self.mesh.neighbours.values()
        )

    def _finishTick(self) -> None:
        publish, self._publish = self._publish, None
        if publish:
            self._waiting.cancel()
            if self._mirror:
                self._mirror.tidy()
            publish()

    def _send(self, tick: int, isTick: bool, isDue: bool = False) -> None:
        """With `isDue`, one that has been sent nothing in this round gets a sign of life."""
        if self._strips is not None and self._strips.isIdle != self._isIdle():
            self._strips.isIdle = not self._strips.isIdle
            for neighbour in self._linked():
                self._strips.draw(neighbour)
        changes, self._changes = self._changes, Changes()
        if self._interest:
            self._interest.reported = self._changes.moved
        for neighbour in self._linked():
            frame = Frame(tick, isTick)
            if self._strips and (feed := self._strips.get(neighbour)) and neighbour.link:
                feed.fill(frame, changes, not neighbour.link.channel.isBackedUp)
            neighbour.courier.fill(frame)
            if (
                not frame.isEmpty
                or (isDue and not neighbour.hasSent)
                or (isTick and (frame.isSteady or neighbour.expectsFrame))
            ):
                neighbour.send(frame)
            if isTick:
                neighbour.expectsFrame = frame.isSteady

    def _applyDue(self, neighbour: Neighbour) -> None:
        """A frame waits for its tick here, or a thing that crosses would take that tick's step twice."""
        early, world = neighbour.early, self._world
        while early and (
            not early[0].isTick or early[0].tick <= world.tick or len(early) > world.tickRate + 4
        ):
            self._apply(neighbour, early.popleft())

    def _apply(self, neighbour: Neighbour, frame: Frame) -> None:
        roster, routes = self._simulation.roster, self.routes
        if frame.isTick:
            neighbour.tick, neighbour.isSteady = frame.tick, frame.isSteady
        for id in self._mirror.show(neighbour, frame) if self._mirror else ():
            roster.postbox.retry(id)
        for parcel in neighbour.courier.open(frame):
            if parcel.letter:
                roster.postbox.route(parcel.letter)
            elif parcel.thing:
                self._crossings.receive(parcel.thing)
            elif parcel.sought:
                routes.answer(parcel.sought, neighbour)
            else:
                routes.learn(parcel.arrived, neighbour)
        if roster.surroundings:
            for notice in frame.notices:
                roster.surroundings.notices.received(neighbour.name, notice)
        left = [id for id in frame.gone if id in roster.copies] + frame.handedOver
        if self._mirror:
            self._mirror.hide(neighbour, frame)
        for id in left:
            if not routes.isHere(id):
                routes.learn(id, neighbour)

    def _housekeep(self) -> None:
        if not (self._link.worldLoaded or self._linked()):
            return
        self.mesh.housekeep()
        self.routes.forgetOld()
        if self._mirror:
            self._mirror.tidy()
        if self._strips:
            self._strips.findStrays()
        if not all(each.hasSent for each in self._linked()):
            self._send(self._simulation.things.nextTick, False, isDue=True)
        for neighbour in self._linked():
            neighbour.hasSent = False

    def _relay(self, notice: Notice) -> None:
        self._changes.notices.append(notice)
        self._simulation.flushSoon()

    def _thingChanged(self, tracked: TrackedThing, isRemoval: bool) -> None:
        if isRemoval:
            self._changes.removed.append(tracked)
            self._changes.moved.add(tracked.id)

    def _adopted(self, id: int, source: str | None) -> None:
        tracked = self._simulation.things.tracked.get(id)
        if self._mirror and self._interest and tracked and tracked.isPlaced:
            self._mirror.adopted(tracked)
            self._interest.moved(id, tracked.point)
            self._changes.changed.add(id)
        self.playerArrived(id, source)

    def _lingers(self, id: int) -> bool:
        if self._mirror:
            self._mirror.linger(id)
            self._changes.moved.add(id)
        self._simulation.roster.postbox.retry(id)
        return self._mirror is not None
