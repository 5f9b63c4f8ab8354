"""Custom routing: where shards overlap, players whose names start with one [tag] get the same shard."""

import re
from hashlib import sha256

from netgame import Transfer, ZeusProtocol


class ClanRouter(ZeusProtocol):
    def vetoLogin(self, login: Transfer) -> str | None:
        return "That tag is reserved; choose another name." if clanOf(login) == "staff" else None

    def route(self, transfer: Transfer) -> list[str]:
        # Each clan ranks every shard, so when its first choice is down it meets again on the second.
        clan = clanOf(transfer) or transfer.player
        return sorted(super().route(transfer), key=lambda shard: sha256(f"{clan} {shard}".encode()).digest())


def clanOf(transfer: Transfer) -> str | None:
    tag = re.match(r"\[(\w+)\]", transfer.name)
    return tag[1].lower() if tag else None
