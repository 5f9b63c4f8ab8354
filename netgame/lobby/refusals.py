"""Why a player did not get a room, a party or a list."""

from netgame.util.textenum import TextEnum

MAX_PARTY_SIZE = 16
MAX_WAIT_SECONDS = 600
#: Each is how many may come at once, and the seconds until one more may.
REQUESTS, GUESSES, NEW_ROOMS = (10, 1), (10, 5), (5, 10)


class RefusalCode(TextEnum):
    """The `code` of a RoomRefused."""

    VETOED = "VETOED", "You are not allowed there."
    GAME_ONLY = "GAME_ONLY", "Only the game can take you there."
    UNKNOWN_KIND = "UNKNOWN_KIND", "This server has no such kind of room."
    BAD_OPTIONS = "BAD_OPTIONS", "Those options are not valid."
    OUTDATED = "OUTDATED", "That room runs another version of the game."

    NO_SUCH_ROOM = "NO_SUCH_ROOM", "No room has that code."
    ALREADY_THERE = "ALREADY_THERE", "You are in that room already."
    ROOM_FULL = "ROOM_FULL", "That room has too few free seats."
    TOO_MANY_WATCHERS = "TOO_MANY_WATCHERS", "That room takes no more spectators."
    ROOM_LOCKED = "ROOM_LOCKED", "That room is locked."
    DRAINING = "DRAINING", "That room's server is closing, and takes nobody new."
    ROOM_CLOSED = "ROOM_CLOSED", "The room closed before you got there."
    ROOM_FAILED = "ROOM_FAILED", "The room could not be opened, because of an error in the game."
    ROOM_LOST = "ROOM_LOST", "The room's server was lost."
    SEAT_EXPIRED = "SEAT_EXPIRED", "You did not reach the room in time, and your seat was given up."

    BUSY = "BUSY", "You are looking for a room already. Cancel that first."
    CANCELLED = "CANCELLED", "The search was cancelled."
    LINE_SILENT = "LINE_SILENT", "The search has ended, because a player's connection went silent."
    NO_MATCH = "NO_MATCH", f"No match was found in {MAX_WAIT_SECONDS // 60} minutes."
    INTERRUPTED = "INTERRUPTED", "The search was interrupted. Try again."
    UNAVAILABLE = "UNAVAILABLE", "Rooms and parties cannot be reached at the moment. Try again soon."

    NO_SUCH_PARTY = "NO_SUCH_PARTY", "No party has that code."
    PARTY_FULL = "PARTY_FULL", f"That party is full: the limit is {MAX_PARTY_SIZE} players."
    PARTY_TOO_LARGE = "PARTY_TOO_LARGE", "Your party is too large for that kind of room."
    PARTY_CHANGED = "PARTY_CHANGED", "The search has ended, because your party has changed."
    NOT_LEADER = "NOT_LEADER", "Only your party's leader can choose a room."
    MEMBER_BUSY = "MEMBER_BUSY", "A member of your party is still in another room."
    MEMBER_SILENT = "MEMBER_SILENT", "The server of a member of your party did not answer. Try again soon."

    TOO_MANY_REQUESTS = (
        "TOO_MANY_REQUESTS",
        "Too many requests: the limit is {}, then one every {} s.".format(*REQUESTS),
    )
    TOO_MANY_GUESSES = (
        "TOO_MANY_GUESSES",
        "Too many wrong codes: the limit is {}, then one every {} s.".format(*GUESSES),
    )
    TOO_MANY_ROOMS = (
        "TOO_MANY_ROOMS",
        "Too many new rooms: the limit is {}, then one every {} s.".format(*NEW_ROOMS),
    )
    SERVERS_FULL = "SERVERS_FULL", "No server can open another room. Try again soon."


class LobbyRefusal(Exception):
    """Ends a request. `detail` is a sentence in place of the code's own."""

    def __init__(self, code: RefusalCode, detail: str = "") -> None:
        super().__init__(detail or code.text)
        self.code, self.detail = code, detail
