"""A player as a shard's subclass knows them."""

from typing import Generic, cast

from netgame.cluster.link.shard.leases import WriteLease
from netgame.cluster.messages import ReceivePlayerRequest
from netgame.util.gamejson import AvatarT, JsonObject
from netgame.util.location import Location
from netgame.util.payload import SaveData


class Resident(Generic[AvatarT]):
    """One player's time on one shard, whose ShardProtocol owns it. Coming back makes a new Resident."""

    def __init__(self, request: ReceivePlayerRequest, lease: WriteLease) -> None:
        #: The player's UUID.
        self.player = request.player
        self.name = request.name
        self.guest = request.guest
        #: What the proxy passed to `login`, to describe their client.
        self.client = request.client
        #: The shard they came from, or None after a login.
        self.source = request.source
        self.byLogin = request.source is None
        #: The code of the room that they are in, or "menu"; None in the shard's own world.
        self.room = request.room
        #: Where they arrived, or were last saved.
        self.location = request.loc
        #: Their saved data, loaded by the time `admit` returns.
        self.data: JsonObject = {}
        #: What the source's `playerState` returned; empty after a login.
        self.state: JsonObject = {}
        #: Where they are going, while frozen.
        self.destination: Location | None = None
        #: Yours, and None until you set it: the connection or game object that stands for this player.
        self.avatar = cast(AvatarT, None)
        self._lease = lease

    @property
    def frozen(self) -> bool:
        return self.destination is not None

    @property
    def epoch(self) -> int:
        return self._lease.epoch

    @property
    def lastSave(self) -> SaveData:
        """What was last loaded or queued."""
        return self._lease.latest

    def __repr__(self) -> str:
        return f"<Resident {self.name} {self.player}>"
