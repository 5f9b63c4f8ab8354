"""Mail: delivering it here, holding it while its target changes shard, and passing it on."""

from collections import OrderedDict
from collections.abc import Callable
from enum import IntEnum

import msgspec

from netgame.game.player import Player
from netgame.game.records import Mail, Message, Thing
from netgame.game.schema import Schema
from netgame.game.world import World, indexOf
from netgame.protocol.v1 import MAX_CHAT_BYTES
from netgame.undo.transaction import onCommit
from netgame.util.text import printable
from netgame.wire.codec import codecFor
from netgame.wire.record import RecordError

MAX_MAIL_BYTES = 64 * 1024
#: Longer than any transfer. A letter whose target has not turned up by then is dropped.
LETTER_SECONDS = 45.0
MAX_HELD_BYTES, ENVELOPE_BYTES = 16 * 1024 * 1024, 256
#: A letter that has been passed on this often is following stale news, and waits for fresh.
MAX_HOPS = 8


class Enclosure(IntEnum):
    """What a letter holds."""

    MAIL = 0  # The index of its class, and its fields.
    MESSAGE = 1  # For the target's client.
    LOSSY_MESSAGE = 2
    CHAT = 3
    INTRODUCTION = 4  # The id of a viewer who has just sighted the target.


class Letter(msgspec.Struct, array_like=True, gc=False):
    """Something for one player or thing, wherever they are."""

    target: int
    enclosure: Enclosure
    body: bytes
    time: float
    hops: int = 0


class Postbox:
    """A Simulation owns it. `run` calls a hook of the world's; `introduce` takes a viewer's id."""

    def __init__(
        self,
        world: World,
        schema: Schema,
        run: Callable[[str, Callable[[World], object]], None],
        introduce: Callable[[int, Player], None],
    ) -> None:
        self._world, self._index, self._schema = world, indexOf(world), schema
        self._run, self._introduce = run, introduce
        #: A shard sets it, and it returns whether a way is known. With none, letters go no further.
        self.forward: Callable[[Letter], bool] | None = None
        #: By target, oldest first.
        self._held: OrderedDict[int, list[Letter]] = OrderedDict()
        self._heldBytes = 0

    def post(self, target: int, mail: Mail) -> None:
        """The handler gets a copy, as it would on another shard."""
        self._schema.checkMail(mail)
        if len(body := codecFor(type(mail)).encode(mail)) > MAX_MAIL_BYTES:
            raise RecordError(f"{type(mail).__name__} takes {len(body)} bytes; the limit is {MAX_MAIL_BYTES}")
        self.enclose(target, Enclosure.MAIL, bytes([self._schema.mailIndex[type(mail)]]) + body)

    def send(self, player: Player, message: Message) -> None:
        enclosure = Enclosure.MESSAGE if message.RELIABLE else Enclosure.LOSSY_MESSAGE
        self.enclose(player.id, enclosure, self._schema.messages.pack(message))

    def tell(self, player: Player, text: str) -> None:
        self.enclose(player.id, Enclosure.CHAT, printable(text, MAX_CHAT_BYTES).encode())

    def enclose(self, target: int, enclosure: Enclosure, body: bytes) -> None:
        letter = Letter(target, enclosure, body, self._world.time)
        if not self._deliver(letter):
            onCommit(self.route, letter)

    def route(self, letter: Letter) -> None:
        stale = self._world.time - LETTER_SECONDS
        if self.forward is None or letter.time < stale or self._deliver(letter):
            return
        if letter.hops >= MAX_HOPS or not self.forward(letter):
            letter.hops = 0
            self._held.setdefault(letter.target, []).append(letter)
            self._heldBytes += len(letter.body) + ENVELOPE_BYTES
            while self._held and (self._heldBytes > MAX_HELD_BYTES or self._oldest()[-1].time < stale):
                self._take(self._oldest()[-1].target)

    def retry(self, target: int) -> None:
        """There is news of where they are."""
        for letter in self._take(target) if target in self._held else ():
            self.route(letter)

    def _oldest(self) -> list[Letter]:
        return next(iter(self._held.values()))

    def _take(self, target: int) -> list[Letter]:
        letters = self._held.pop(target)
        self._heldBytes -= sum(len(each.body) + ENVELOPE_BYTES for each in letters)
        return letters

    def _deliver(self, letter: Letter) -> bool:
        id, body = letter.target, letter.body
        target: Player | Thing | None = self._index.players.get(id) or self._index.things.get(id)
        if target is None:
            return False
        if letter.enclosure is Enclosure.MAIL:
            kind = self._schema.game.mail[body[0]]
            mail, name = codecFor(kind).decode(body, 1), "on" + kind.__name__
            # An error drops nobody, or one player could have another dropped.
            self._run(name, lambda world: getattr(world.game, name)(target, mail))
        elif not isinstance(target, Player):
            pass
        elif letter.enclosure is Enclosure.CHAT:
            target.tell(body.decode())
        elif letter.enclosure is Enclosure.INTRODUCTION:
            self._introduce(int.from_bytes(body), target)
        elif (message := self._schema.messages.read(body, letter.enclosure is Enclosure.MESSAGE)) is not None:
            target.send(message)
        return True
