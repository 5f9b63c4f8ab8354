"""What one shard sends another. After the greetings, each packet is a Frame in MessagePack."""

import msgspec

from netgame.game.grid import Point
from netgame.simulation.notices import Notice
from netgame.simulation.postbox import Letter


class PlayerNews(msgspec.Struct, array_like=True, gc=False):
    """A player near the receiver's region. It is in every frame."""

    id: int
    uuid: str
    anchor: Point
    state: bytes | None
    tick: int
    life: int
    isFrozen: bool
    #: The attributes in COPIED.
    details: tuple[str, int | None, bool, float, bool, bool, bool]


class ThingNews(msgspec.Struct, array_like=True, gc=False):
    """A thing near the receiver's region that is new to it or has changed; or one that it is to take over."""

    id: int
    kind: int
    value: bytes
    owner: str | None
    ownerTeam: int | None
    jumps: int
    anchor: Point


class Parcel(msgspec.Struct, array_like=True, gc=False):
    """One of these, which is sent until it is acknowledged and is acted on once."""

    letter: Letter | None = None
    thing: ThingNews | None = None
    #: The id of a player or a saved thing that has come from the receiver through Zeus.
    arrived: int = 0
    #: The id of one for whom the sender has mail. Whoever has them answers as if they had arrived.
    sought: int = 0
    number: int = 0


class Frame(msgspec.Struct, array_like=True):
    """What is new since the last, as of `tick`. The lists are acted on in this order."""

    tick: int
    #: Whether the sender has just simulated that tick; and whether it will send a frame for the next.
    isTick: bool
    isSteady: bool = False
    #: The number of the last parcel that it has acted on.
    acknowledged: int = 0
    players: list[PlayerNews] = []
    things: list[ThingNews] = []
    parcels: list[Parcel] = []
    notices: list[Notice] = []
    #: The ids that it reports no longer; and those of which another shard may be about to.
    gone: list[int] = []
    handedOver: list[int] = []

    @property
    def isEmpty(self) -> bool:
        return not (
            self.players or self.things or self.parcels or self.notices or self.gone or self.handedOver
        )


encodeFrame = msgspec.msgpack.Encoder().encode
decodeFrame = msgspec.msgpack.Decoder(Frame).decode
