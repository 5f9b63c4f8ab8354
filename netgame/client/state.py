"""The life of a client's connection: its states, and every way from one to another."""

from enum import Enum, auto

from netgame.protocol.v1 import Status


class ClientState(Enum):
    """Where one connection is in its life, with the `status` and `loading` that a game sees."""

    DIALLING = "opening the connection", Status.DISCONNECTED
    REQUESTING = "waiting to be accepted", Status.TCP_CONNECTED
    ACCEPTED = "waiting for the lossy channel to work", Status.ACCEPTED
    JOINING = "waiting to be told the level", Status.PUBLIC_CLIENT
    DOWNLOADING = "waiting for the level, and for permission to enter", Status.PUBLIC_CLIENT, True
    AWAITING_PERMISSION = "waiting only for permission", Status.PUBLIC_CLIENT
    AWAITING_LEVEL = "waiting only for the level", Status.PUBLIC_CLIENT, True
    SYNCING = "waiting for enough samples of the server's clock", Status.PUBLIC_CLIENT
    PLAYING = "in the game", Status.IN_GAME
    CHANGING_WORLD = "in the game, between two worlds", Status.IN_GAME, True
    CHANGING_LEVEL = "in the game, waiting for the next world's level", Status.IN_GAME, True
    CLOSED = "ended; the client may try again", Status.DISCONNECTED
    GAVE_UP = "ended; the client does not try again", Status.DISCONNECTED

    def __init__(self, meaning: str, status: Status, loading: bool = False) -> None:
        self.status = status
        self.loading = loading
        self.inGame = status is Status.IN_GAME


class Trigger(Enum):
    """Something that may change a connection's state."""

    OPENED = auto()
    ACCEPTED = auto()
    UDP_ESTABLISHED = auto()
    LEVEL_MISSING = auto()
    LEVEL_READY = auto()
    PERMITTED = auto()
    CLOCK_SYNCED = auto()
    WORLD_CHANGING = auto()
    WORLD_READY = auto()
    LOST = auto()
    GIVEN_UP = auto()


_S, _T = ClientState, Trigger
ENDED = (_S.CLOSED, _S.GAVE_UP)

#: A trigger that is not listed for a state is ignored there, as when a server repeats a packet.
TRANSITIONS = {
    (_S.DIALLING, _T.OPENED): _S.REQUESTING,
    (_S.REQUESTING, _T.ACCEPTED): _S.ACCEPTED,
    (_S.ACCEPTED, _T.UDP_ESTABLISHED): _S.JOINING,
    (_S.JOINING, _T.LEVEL_MISSING): _S.DOWNLOADING,
    (_S.JOINING, _T.LEVEL_READY): _S.AWAITING_PERMISSION,
    (_S.JOINING, _T.PERMITTED): _S.AWAITING_LEVEL,
    (_S.DOWNLOADING, _T.LEVEL_READY): _S.AWAITING_PERMISSION,
    (_S.DOWNLOADING, _T.PERMITTED): _S.AWAITING_LEVEL,
    (_S.AWAITING_PERMISSION, _T.LEVEL_MISSING): _S.DOWNLOADING,
    (_S.AWAITING_PERMISSION, _T.PERMITTED): _S.SYNCING,
    (_S.AWAITING_LEVEL, _T.LEVEL_READY): _S.SYNCING,
    (_S.SYNCING, _T.LEVEL_MISSING): _S.AWAITING_LEVEL,
    (_S.SYNCING, _T.CLOCK_SYNCED): _S.PLAYING,
    (_S.PLAYING, _T.WORLD_CHANGING): _S.CHANGING_WORLD,
    (_S.PLAYING, _T.LEVEL_MISSING): _S.CHANGING_LEVEL,
    (_S.CHANGING_WORLD, _T.LEVEL_MISSING): _S.CHANGING_LEVEL,
    (_S.CHANGING_WORLD, _T.WORLD_READY): _S.PLAYING,
    (_S.CHANGING_LEVEL, _T.LEVEL_READY): _S.CHANGING_WORLD,
    **{(state, _T.LOST): _S.CLOSED for state in _S if state not in ENDED},
    **{(state, _T.GIVEN_UP): _S.GAVE_UP for state in _S if state not in ENDED},
}
