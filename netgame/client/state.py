"""The life of a client's connection: its states, and every way from one to another."""

from enum import Enum

from netgame.protocol.v1 import Status


class ClientState(Enum):
    """Where one connection is in its life, with the `status` that a game sees."""

    DIALLING = "opening the connection", Status.DISCONNECTED
    REQUESTING = "waiting to be accepted", Status.TCP_CONNECTED
    ACCEPTED = "waiting for the lossy channel to work", Status.ACCEPTED
    JOINING = "waiting for permission to enter", Status.PUBLIC_CLIENT
    SYNCING = "waiting for the level, and for enough samples of the server's clock", Status.PUBLIC_CLIENT
    PLAYING = "in the game", Status.IN_GAME
    CHANGING_WORLD = "in the game, waiting for the next world or its level", Status.IN_GAME
    GIVING_UP = "closing, and the client will not try again", Status.DISCONNECTED
    CLOSED = "ended", Status.DISCONNECTED

    def __init__(self, meaning: str, status: Status) -> None:
        self.status = status
        self.inGame = status is Status.IN_GAME


_ENDS = (ClientState.GIVING_UP, ClientState.CLOSED)

#: The states that may follow each. Any other step is ignored, as when a server repeats a packet.
TRANSITIONS = {
    ClientState.DIALLING: (ClientState.REQUESTING, *_ENDS),
    ClientState.REQUESTING: (ClientState.ACCEPTED, *_ENDS),
    ClientState.ACCEPTED: (ClientState.JOINING, *_ENDS),
    ClientState.JOINING: (ClientState.SYNCING, *_ENDS),
    ClientState.SYNCING: (ClientState.PLAYING, *_ENDS),
    ClientState.PLAYING: (ClientState.CHANGING_WORLD, *_ENDS),
    ClientState.CHANGING_WORLD: (ClientState.PLAYING, *_ENDS),
    ClientState.GIVING_UP: (ClientState.CLOSED,),
    ClientState.CLOSED: (),
}
