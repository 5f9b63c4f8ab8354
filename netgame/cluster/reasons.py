"""Why something was refused or ended."""

from typing import NamedTuple

from netgame.util.textenum import TextEnum


class Reason(TextEnum):
    """Why a login, a transfer or a save did not go on."""

    INVALID_SOURCE = "INVALID_SOURCE", "Only a game server can move a player."
    NOT_OWNER = "NOT_OWNER", "This server no longer holds you."
    OUT_OF_ORDER = "OUT_OF_ORDER", "An earlier save was refused."
    TRANSFER_IN_PROGRESS = "TRANSFER_IN_PROGRESS", "You are already on your way to another server."
    VETOED = "VETOED", "You are not allowed there."
    NO_TARGET_FOUND = "NO_TARGET_FOUND", "No server runs that part of the world."
    TARGET_DOWN = "TARGET_DOWN", "The server for that part of the world is down. Try again soon."
    TARGET_TIMEOUT = "TARGET_TIMEOUT", "The server for that part of the world did not answer. Try again soon."
    TARGET_REJECT = "TARGET_REJECT", "The server for that part of the world is full or closed to you."
    OUTDATED = "OUTDATED", "Your version of the game cannot play on that server. Please update it."
    PLAYER_LOGOFF = "PLAYER_LOGOFF", "You left, or logged in again."
    REPLACED = "REPLACED", "Your session has ended: you logged in somewhere else, or were removed."
    KICKED = "KICKED", "An operator removed you from the game."
    BANNED = "BANNED", "You are banned from this game."

    # The rest arise in a shard or a proxy.
    TRANSFERRED = "TRANSFERRED", "You have moved to another server."
    LEFT = "LEFT", "You left."
    RELEASED = "RELEASED", "You left, or logged in again."
    SAVE_REFUSED = "SAVE_REFUSED", "Your progress could not be saved. You continue from your last save."
    SAVE_FAILED = "SAVE_FAILED", "Your progress cannot be saved at the moment, so you stay on this server."
    SAVE_TIMEOUT = "SAVE_TIMEOUT", "Your progress could not be saved in time. Try again soon."
    DEADLINE = "DEADLINE", "The move to another server took too long."
    SHUTDOWN = "SHUTDOWN", "The server is shutting down."
    ERROR = "ERROR", "The server had a problem with your player."
    ZEUS_DOWN = "ZEUS_DOWN", "Logging in is not possible at the moment. Try again soon."
    NO_SHARD = "NO_SHARD", "Your game server has been gone for a minute. Try again later."


class Why(NamedTuple):
    """A reason for code to test, with the text to show, which may be an operator's own words."""

    code: Reason
    text: str

    @classmethod
    def of(cls, code: Reason, text: str | None = None) -> "Why":
        return cls(code, text or code.text)

    def __str__(self) -> str:
        return self.text
