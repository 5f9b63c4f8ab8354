"""Who may join, and as whom."""

import hmac
import uuid
from collections.abc import Callable
from dataclasses import dataclass

from twisted.cred.credentials import UsernamePassword
from twisted.cred.error import LoginFailed
from twisted.internet.defer import maybeDeferred

from netgame.game.schema import Schema
from netgame.protocol.identity import Challenger, uuidOfAccount, uuidOfKey
from netgame.protocol.v1 import Refusal
from netgame.protocol.v2 import Identify


class Refused(Exception):
    def __init__(self, reason: Refusal, text: str) -> None:
        self.reason = reason
        self.text = text


@dataclass
class Authenticator:
    schema: Schema
    slots: int
    password: str | None
    #: Given a player's UUID, the id to give their client. Raises Refused when the server is full.
    offerId: Callable[[str], int]
    #: While this is true, those who join wait.
    isStarting: Callable[[], bool] = lambda: False

    @property
    def wantsPassword(self) -> bool:
        return self.password is not None or self.schema.game.accounts is not None

    def guest(self) -> str:
        """The UUID for a version-1 client, which has no way to give a password."""
        if self.wantsPassword or not self.schema.game.originalClients:
            raise Refused(Refusal.VERSION, "this server needs a version-2 client")
        return str(uuid.uuid4())

    async def member(self, examiner: Challenger, reply: Identify) -> str:
        """The UUID for a version-2 client."""
        secrets = examiner.examine(reply)
        if reply.schema != self.schema.fingerprint:
            game = self.schema.game.__name__
            raise Refused(Refusal.UPDATE, f"the server runs {game}, with other records; update your client")
        accounts = self.schema.game.accounts
        if accounts is None:
            if self.password is not None and not hmac.compare_digest(
                secrets.password.encode(), self.password.encode()
            ):
                raise Refused(Refusal.PASSWORD, "the password is missing or wrong")
            return uuidOfKey(reply.publicKey)
        credentials = UsernamePassword(secrets.username.encode(), secrets.password.encode())
        try:
            avatarId = await maybeDeferred(accounts.requestAvatarId, credentials)
        except LoginFailed:
            raise Refused(Refusal.PASSWORD, "the username or password is wrong") from None
        if not avatarId:  # An anonymous login is known by its key.
            return uuidOfKey(reply.publicKey)
        return uuidOfAccount(avatarId.encode() if isinstance(avatarId, str) else avatarId)
