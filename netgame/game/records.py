"""The kinds of record that a game declares, beside its command and its state."""

from typing import TYPE_CHECKING, ClassVar

from netgame.wire.record import Record

if TYPE_CHECKING:
    from netgame.game.player import Player


class Message(Record):
    """Something to tell the other end, which handles `OpenDoor` in a method `onOpenDoor`.

    `class Aim(Message, reliable=False)` may be lost, and must fit one datagram. With `drawn=True` a client
    gets it when its picture shows that tick. `type=40` is its packet type for the original clients.
    """

    RELIABLE: ClassVar[bool] = True
    DRAWN: ClassVar[bool] = False
    TYPE: ClassVar[int | None] = None


class Thing(Record, dict=True):
    """Something that a world holds, and that is not a player.

    Change its fields on the server, and clients follow. Attributes that are not fields stay on the server.
    """

    @property
    def id(self) -> int:
        """The same at both ends, and unique on one server while it runs; 0 until the thing is added."""
        return int(self.__dict__.get("_id", 0))

    @property
    def owner(self) -> "Player | None":
        """Who sees its private fields. A client knows only of its own player's things."""
        return self.__dict__.get("_owner")


def identify(thing: Thing, id: int, owner: "Player | None") -> None:
    """Not a method, since a game may give its things fields of any name."""
    thing.__dict__.update(_id=id, _owner=owner)
