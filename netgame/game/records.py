"""The kinds of record that a game declares, beside its command and its state."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, ClassVar, cast

from msgspec.structs import astuple, force_setattr

from netgame.undo.transaction import onUndo
from netgame.wire.record import Record, fieldsOf

if TYPE_CHECKING:
    from netgame.game.player import Player


class Message(Record):
    """Something to tell the other end, which handles `OpenDoor` in a method `onOpenDoor`.

    `class Aim(Message, reliable=False)` may be lost, and must fit one datagram. With `drawn=True` a client
    gets it when its picture shows that tick. `type=40` is its packet type for the original clients.
    One with `cumulative=True` adds to what `Game.introduce` tells, so a viewer gets none from before that.
    """

    RELIABLE: ClassVar[bool] = True
    DRAWN: ClassVar[bool] = False
    CUMULATIVE: ClassVar[bool] = False
    TYPE: ClassVar[int | None] = None


class Mail(Record):
    """What `world.post` takes to a player or thing on any shard. `Hit` goes to `Game.onHit(target, hit)`.

    With `durable=True` it is stored with its sender's save and taken out with its recipient's: once.
    """

    DURABLE: ClassVar[bool] = False


class RemoteError(Exception):
    """A game tried to change, remove or save a copy of a player or a thing that another shard holds."""

    def __init__(self, subject: object) -> None:
        fault = f"{subject!r:.80} is a read-only copy from across a border"
        super().__init__(f"{fault}; check isRemote, and change it by world.post")


class NotPredicted(RuntimeError):
    """`step` or `simulate` tried to change, add or remove a thing that clients do not simulate."""

    def __init__(self, thing: object) -> None:
        name = type(thing).__name__
        cure = f"write class {name}(Thing, predicted=True), or do it in Game.moved or Game.tick"
        super().__init__(f"step and simulate cannot change, add or remove a {name}; {cure}")


class _Key:
    """Not a property, so that a game may still give its things an attribute of this name."""

    def __get__(self, thing: "Thing | None", kind: type) -> int:
        return 0 if thing is None else keyOf(thing)


class Thing(Record, dict=True, weakref=True):
    """Something that a world holds, and that is not a player.

    Change its fields on the server, and clients follow. Attributes that are not fields stay on the server.
    With `crosses=True` it passes to the shard whose region it enters, and with `saved=True` it is stored.
    With `predicted=True` clients simulate it too, so `step` and `simulate` may change, add and remove it.
    """

    CROSSES: ClassVar[bool] = False
    SAVED: ClassVar[bool] = False
    PREDICTED: ClassVar[bool] = False
    #: What a client knows it by for its whole life: the `id`, but for one that this client's prediction made.
    key: ClassVar[_Key] = _Key()

    if not TYPE_CHECKING:  # A checker that saw it would accept any misspelt attribute.

        def __setattr__(self, name: str, value: object) -> None:
            own = self.__dict__
            if (touched := own.get("_touched")) is not None:
                touched.add(own["_id"])
                if touched.isStepping and not self.PREDICTED and name in self.__struct_fields__:
                    raise NotPredicted(self)
            if own.get("_isRemote"):
                raise RemoteError(self)
            _assign(self, name, value)

    def _closedData(self) -> tuple[object, Exception] | None:
        return ([self, vars(self).get("_former")], RemoteError(self)) if self.isRemote else None

    @property
    def isRemote(self) -> bool:
        """Whether it is a read-only copy of one that another shard holds, or is going to."""
        return bool(self.__dict__.get("_isRemote") or self.__dict__.get("_isCopy"))

    @property
    def id(self) -> int:
        """The same at both ends, and no other thing's or player's in the cluster; 0 until it is added."""
        return int(self.__dict__.get("_id", 0))

    @property
    def owner(self) -> "Player | None":
        """Who sees its private fields. A client knows that only of its own things and predicted ones."""
        return self.__dict__.get("_owner")

    @owner.setter
    def owner(self, player: "Player | None") -> None:
        if not (player is None or hasattr(player, "uuid")):
            raise TypeError(f"a thing's owner is a Player or None, not {player!r:.60}")
        _revise(self, "_owner", self.owner, player)

    def teleport(self, x: float, y: float, z: float = 0.0) -> None:
        """Set the fields `x`, `y` and `z`. Unlike a change to them, it is not smoothed on screen."""
        for name, value in placed(type(self), x, y, z).items():
            setattr(self, name, value)
        jumps = self.__dict__.get("_jumps", 0)
        _revise(self, "_jumps", jumps, jumps + 1)


_assign = Record.__setattr__
_OWN_ATTRIBUTES = "_id", "_owner", "_revision", "_jumps", "_removedAt", "_touched", "_isRemote"


def placed(kind: type[Record], x: float, y: float, z: float) -> dict[str, float]:
    """The values for those of the fields `x`, `y` and `z` that a record has."""
    point = {"x": x, "y": y, "z": z}
    fields = [field for field in fieldsOf(kind) if field.name in point]
    return {f.name: round(point[f.name]) if f.kind is int else point[f.name] for f in fields}


def _revise(thing: Thing, name: str, before: object, value: object) -> None:
    """Change what clients are told of a thing, beside its fields."""
    own = thing.__dict__
    if own.get("_isRemote"):
        raise RemoteError(thing)
    if (touched := own.get("_touched")) is not None:
        touched.add(own["_id"])
        if touched.isStepping and not thing.PREDICTED:
            raise NotPredicted(thing)
    onUndo(own.__setitem__, name, before)
    own[name], own["_revision"] = value, own.get("_revision", 0) + 1


def identify(thing: Thing, id: int, owner: "Player | None") -> None:
    """Not a method, since a game may give its things fields of any name."""
    thing.__dict__.update(_id=id, _owner=owner)
    if owner is not None and not thing.__struct_config__.frozen:
        # msgspec hides a record of numbers from Python's collector, until it is assigned something else.
        _assign(thing, "_owner", owner)


def keyOf(thing: Thing) -> int:
    own = thing.__dict__
    return int(own.get("_key") or own.get("_id", 0))


def overwrite(thing: Thing, value: Thing) -> None:
    """Set all its fields, unwatched."""
    overwriterFor(type(thing))(thing, value)


@cache
def overwriterFor(kind: type[Thing]) -> Callable[[Thing, Thing], object]:
    """Compiled, as a dataclass's methods are: it runs for every predicted thing in every tick of a replay."""
    calls = [f"assign(thing, {name!r}, value.{name})" for name in kind.__struct_fields__]
    return cast(
        Callable[[Thing, Thing], object],
        eval(f"lambda thing, value: [{', '.join(calls)}]", {"assign": force_setattr}),
    )


def dropAttributes(thing: Thing) -> None:
    """Those that the game has given it, which do not follow it to another shard, nor wait for it here."""
    for name in vars(thing).keys() - _OWN_ATTRIBUTES:
        del vars(thing)[name]


def keepFormerValues(thing: Thing) -> None:
    """A copy's lists and dicts get replaced, while a hook that awaits may still hold these."""
    vars(thing)["_former"] = astuple(thing)
