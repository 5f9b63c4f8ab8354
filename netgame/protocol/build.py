"""Which release of a game a program runs, and whether a client of one can play on a server of another."""

from typing import Annotated

from netgame.wire.codec import codecFor
from netgame.wire.record import Format, Record, u32

MAX_MESSAGE_CLASSES = 256


class MessageShape(Record):
    """One class of message: a hash of its name, and a hash of its fields."""

    id: u32
    fields: u32


class GameBuild(Record):
    """What a client tells of its game when it joins. The game's Schema makes it."""

    #: A hash of the tick rate, the teams, the command, the state and the things.
    records: Annotated[bytes, Format("16s")]
    version: u32
    oldestClient: u32
    messages: list[MessageShape]

    def toText(self) -> str:
        return codecFor(GameBuild).encode(self).hex()

    @staticmethod
    def fromText(text: str) -> "GameBuild":
        return codecFor(GameBuild).decode(bytes.fromhex(text))

    def objectionTo(self, client: "GameBuild") -> str | None:
        """On a server: why that client cannot play here, in words for the player."""
        if client.version < self.oldestClient:
            return f"this is version {client.version} of the game; update to {self.oldestClient} or later"
        if self.version < client.oldestClient:
            return f"the server runs version {self.version} of the game, which is too old for this client"
        own = {each.id: each.fields for each in self.messages}
        if client.records != self.records or any(
            own.get(m.id, m.fields) != m.fields for m in client.messages
        ):
            return "the server runs another game, or this one with other records; update your client"
        return None
