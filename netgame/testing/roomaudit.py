"""The audit's checks of rooms and parties.

It reads each `lobby` line as it is written and as it is read, so it knows what either end had heard when it
spoke. The disk says who owns a player, and only a room's own world can say who is in it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from netgame.testing.cluster import SimulatedCluster
from netgame.testing.sockets import StreamEnd
from netgame.util.gamejson import JsonObject

#: A shard has had time to hear of a player's loss once it has read this many later pings on one link.
PINGS_TO_HEAR = 6


@dataclass
class _ToldRoom:
    """One room, as the lines at one end of a link tell of it. The RoomAudit owns it."""

    private: bool
    #: By player, as in `seat_state`.
    seats: dict[str, JsonObject] = field(default_factory=dict)


class RoomAudit:
    """The Audit owns it, and gives it its `require` and its `counts`."""

    def __init__(
        self, cluster: SimulatedCluster, require: Callable[[object, str, str], None], counts: Counter[str]
    ) -> None:
        self._cluster, self._require, self._counts = cluster, require, counts
        #: By each end of a link, and then by code: the rooms that it has spoken or heard of, less the closed.
        self._told: dict[StreamEnd, dict[str, _ToldRoom]] = defaultdict(dict)
        #: By code: what the room was opened as, and all for whom Zeus has ever asked a seat in it.
        self._specs: dict[str, JsonObject] = {}
        self._invited: dict[str, set[str]] = defaultdict(set)
        #: By player: the members of their party, as Zeus last told them.
        self._parties: dict[str, list[JsonObject]] = {}
        #: By search: the room that it has led somebody into.
        self._entered: dict[str, str] = {}
        #: By a shard's end of a link: the pings since it lost each player whom it still has in a room.
        self._stale: dict[StreamEnd, dict[str, int]] = {}
        #: By each ping on its way to a shard: those players as it was sent, for it may be read much later.
        self._lostAtPing: dict[str, list[str]] = {}
        cluster.network.streamTaps.append(self._passed)
        cluster.network.checks.append(self._checkWorlds)

    def _passed(self, end: StreamEnd, isWritten: bool, data: bytes) -> None:
        if "zeus" not in (end.process.name, end.peer.process.name):
            return
        line, isZeus = msgspec.json.decode(data), end.process.name == "zeus"
        if line["type"] == "ping" and isZeus and isWritten:
            if lost := self._lostBy(end.peer.process.name):
                self._lostAtPing[line["id"]] = lost
        elif line["type"] == "ping" and not (isZeus or isWritten):
            self._checkShard(end, self._lostAtPing.pop(line["id"], []))
        elif line["type"] == "lobby" and isZeus and isWritten:
            self._zeusSaid(end, line["body"])
        elif line["type"] == "lobby" and (isZeus or isWritten):
            self._shardSaid(self._told[end], line["body"])
            if isWritten and line["body"]["type"] == "seat_state":
                self._checkSeat(self._told[end], line["body"])

    # What a room's shard says

    def _shardSaid(self, rooms: dict[str, _ToldRoom], body: JsonObject) -> None:
        code = body.get("code", "")
        match body["type"]:
            case "room_state":
                rooms.setdefault(code, _ToldRoom(False)).private = body.get("private", False)
            case "room_closed":
                rooms.pop(code, None)
            case "seat_state" if code in rooms and body["state"] != "free":
                rooms[code].seats[body["player"]] = body
            case "seat_state" | "seats_refused" | "free_seat" if code in rooms:
                for player in body.get("players") or [body["player"]]:
                    if rooms[code].seats.get(player, {}).get("search") == body["search"]:
                        del rooms[code].seats[player]

    def _checkSeat(self, rooms: dict[str, _ToldRoom], seat: JsonObject) -> None:
        code = seat["code"]
        if code in rooms:
            self._checkSize(code, [each.get("watch", False) for each in rooms[code].seats.values()])
        if seat["state"] == "taken":
            self._counts["searches"] += seat["search"] not in self._entered
            first = self._entered.setdefault(seat["search"], code)
            self._require(first == code, "one room a party", f"one request led into {first} and into {code}")

    # What Zeus says

    def _zeusSaid(self, end: StreamEnd, body: JsonObject) -> None:
        match body["type"]:
            case "standing":
                self._parties[body["player"]] = body.get("party", {}).get("members", [])
            case "free_seat":
                self._shardSaid(self._told[end], body)
            case "reserve_seats":
                self._checkParties(end, body["code"], [each["player"] for each in body["seats"]])
                self._reserved(self._told[end], body)
            case "room_listing":
                known = self._knownAt(end)
                for code in (each["code"] for each in body["rooms"]):
                    self._counts["rooms listed"] += 1
                    self._require(code in known, "no dead room", f"{code} was listed after its end")
                    isPrivate = code in known and known[code].private
                    self._require(not isPrivate, "no dead room", f"{code} was listed though it is private")

    def _knownAt(self, zeus: StreamEnd) -> dict[str, _ToldRoom]:
        """The rooms on the links that this Zeus has open."""
        for end in [each for each in self._told if not each.connected or each.disconnecting]:
            del self._told[end]
        ours = (rooms for end, rooms in self._told.items() if end.process is zeus.process)
        return {code: room for rooms in ours for code, room in rooms.items()}

    def _reserved(self, rooms: dict[str, _ToldRoom], order: JsonObject) -> None:
        code = order["code"]
        if "spec" in order:
            self._counts["rooms"] += 1
            self._specs[code], rooms[code] = order["spec"], _ToldRoom(order.get("private", False))
        for seat in order["seats"]:
            self._invited[code].add(seat["player"])
            if code in rooms:
                rooms[code].seats[seat["player"]] = seat | {"state": "reserved"}

    def _checkParties(self, zeus: StreamEnd, code: str, players: list[str]) -> None:
        rooms = self._knownAt(zeus)
        for party in (self._parties.get(each, []) for each in players):
            # Whoever follows their party into its room goes alone.
            if not any(each["player"] in self._invited[code] for each in party):
                self._counts["party seats"] += len(party) > 1
                for member in party:
                    player, name = member["player"], member["name"]
                    isWhole = player in players or not member["online"]
                    self._require(
                        isWhole, "whole parties", f"{name}'s party got seats in {code} without them"
                    )
                    for other, room in rooms.items():
                        isFree = room.seats.get(player, {}).get("state") != "reserved"
                        self._require(isFree, "one room a party", f"{name}'s was given {other} and {code}")

    # The worlds

    def _occupants(self, shard: str) -> dict[str, dict[str, bool]]:
        """By code, who is in each of a shard's rooms, and whether they only watch."""
        return {
            code: {
                each.player.uuid: each.player.isWatcher
                for each in room.simulation.roster.values()
                if not each.player.isBot
            }
            for code, room in self._cluster.shards[shard].rooms.byCode.items()
        }

    def _checkWorlds(self) -> None:
        for shard, server in self._cluster.shards.items():
            if server.rooms.byCode:
                found: dict[str, str] = {}
                for code, players in self._occupants(shard).items():
                    self._checkSize(code, list(players.values()))
                    for player in players:
                        if found.setdefault(player, code) != code:
                            self._require(False, "one room", f"{player} is in {found[player]} and in {code}")

    def _checkSize(self, code: str, watching: list[bool]) -> None:
        spec, watchers = self._specs[code], sum(watching)
        if len(watching) - watchers > spec["size"] or watchers > spec["spectators"]:
            problem = f"{code} has {len(watching) - watchers} players and {watchers} spectators"
            self._require(False, "no room over its size", problem)

    def _lostBy(self, shard: str) -> list[str]:
        """Those in its rooms whom the disk does not give to it."""
        rooms = self._occupants(shard) if shard in self._cluster.shards else {}
        players, records = (player for each in rooms.values() for player in each), self._cluster.disk.records
        return [each for each in players if each not in records or records[each].owner != shard]

    def _checkShard(self, end: StreamEnd, lostAtPing: list[str]) -> None:
        shard = end.process.name
        if shard not in self._cluster.shards:
            return
        rooms, before = self._occupants(shard), self._stale.get(end, {})
        for code in self._told[end]:
            self._require(code in rooms, "no dead room", f"{shard} has not said that {code} has ended")
        lost = [each for each in self._lostBy(shard) if each in lostAtPing]
        self._stale[end] = {each: before.get(each, 0) + 1 for each in lost}
        for player, pings in self._stale[end].items():
            problem = f"{shard} has lost {player}, and keeps them in a room"
            self._require(pings < PINGS_TO_HEAR, "one room", problem)
