"""What is wrong with a server, and why a transfer failed, in an operator's words."""

from collections.abc import Callable, Iterator

from netgame.cluster.config import Config, ShardConfig
from netgame.cluster.reasons import Reason
from netgame.cluster.region import overlap
from netgame.cluster.reports import ServerReport
from netgame.cluster.stream import PING_SECONDS
from netgame.zeus.transfer import Transfer

#: By then a server has missed a ping, though its link lasts longer.
SILENT_SECONDS = PING_SECONDS + 1.0

_OF_A_SERVER = {
    Reason.TARGET_DOWN: "is offline",
    Reason.TARGET_TIMEOUT: "did not answer",
    Reason.TARGET_REJECT: "refused the player",
    Reason.OUTDATED: "needs a newer client",
}
#: A Reason's own text speaks to the player.
_OTHERWISE = {
    Reason.INVALID_SOURCE: "not asked for by a shard",
    Reason.NOT_OWNER: "the shard no longer holds the player",
    Reason.TRANSFER_IN_PROGRESS: "another transfer was under way",
    Reason.VETOED: "vetoed",
    Reason.NO_TARGET_FOUND: "no other shard runs that place",
    Reason.TARGET_DOWN: "Zeus stopped being active",
    Reason.TARGET_TIMEOUT: "a hook or the store took too long",
    Reason.PLAYER_LOGOFF: "the player left",
    Reason.REPLACED: "a newer login replaced it",
    Reason.KICKED: "the player was kicked",
    Reason.BANNED: "the player is banned",
}


def explain(
    transfer: Transfer, reason: Reason, config: Config, isDraining: Callable[[str], bool]
) -> tuple[str, str | None]:
    """Why a transfer failed, and the shard that it was meant for."""

    def fault(server: str, refusal: Reason) -> str:
        if server in transfer.fullShards:
            return f"{server} is full ({config.maxPlayers} of {config.maxPlayers})"
        if refusal is Reason.TARGET_DOWN and isDraining(server):
            return f"{server} is draining"
        return f"{server} {_OF_A_SERVER[refusal]}"

    wanted = transfer.target or next((e for e in transfer.refusals if e != transfer.requester), None)
    if reason in transfer.refusals.values():
        return "; ".join(fault(*each) for each in transfer.refusals.items()), wanted
    if reason is Reason.NO_TARGET_FOUND and transfer.source and isDraining(transfer.source):
        return f"{transfer.source} is draining, and has no spare", None
    return _OTHERWISE.get(reason, reason.text), wanted


def diagnose(servers: list[ServerReport], config: Config) -> None:
    """Give each server its capacity, state and notes."""
    takers = [config.shards[e.name] for e in servers if e.role == "shard" and e.online and not e.draining]
    for server in servers:
        shard = config.shards.get(server.name)
        server.capacity = config.maxPlayers if shard else None
        findings = list(_findings(server, shard, takers))
        server.state = findings[0][0] if findings else "online"
        server.notes = [note for _, note in findings]


def _findings(
    server: ServerReport, shard: ShardConfig | None, takers: list[ShardConfig]
) -> Iterator[tuple[str, str]]:
    """The worst first."""
    name, silence = server.name, server.silentSeconds
    if not server.online:
        heard = (
            "this Zeus has never heard from it" if silence is None else f"last heard {_duration(silence)} ago"
        )
        yield "offline", f"{name} is offline: {heard}"
    elif silence is not None and silence > SILENT_SECONDS:
        yield "silent", f"{name} has not answered for {_duration(silence)}"
    if server.problem:
        yield "unwell", f"{name}: {server.problem}"
    if shard and server.draining:
        left = f"{server.players} left" if server.players else "empty"
        yield "draining", f"{name} is draining ({left}): {_spares(shard, takers)}"
    elif shard and server.online:
        if server.capacity and server.players >= server.capacity:
            yield "full", f"{name} is full ({server.players} of {server.capacity})"
        if shard.rooms and server.rooms >= shard.rooms:
            yield "full", f"{name} can open no more rooms ({server.rooms} of {shard.rooms})"


def _spares(shard: ShardConfig, takers: list[ShardConfig]) -> str:
    names = [e.name for e in takers if (overlap(shard.region, e.region) if shard.region.world else e.rooms)]
    return f"players go to {', '.join(names)}" if names else "it has no spare"


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
