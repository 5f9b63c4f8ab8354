"""Boards: an index, in SQL, of the scores in the players' saves.

A rank far down a board is estimated from a sample, so that its cost does not grow with the board. Each entry
is in one sample, by a hash, and each sample is an eighth of the last.
"""

import hashlib
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Annotated, Protocol, cast

import msgspec

from netgame.services.messages import MAX_SCORE, BoardEntry, BoardQuery, Key

EXACT_RANKS = 1000
SAMPLES, THINNING = 6, 8
#: A sample is used once this many of it are ahead, which gives an error of a tenth at most, as a rule.
ENOUGH = 100

SCHEMA = (
    """CREATE TABLE netgame_scores (
        board TEXT NOT NULL, player TEXT NOT NULL, name TEXT NOT NULL,
        score DOUBLE PRECISION NOT NULL, sample TEXT, PRIMARY KEY (board, player))""",
    "CREATE INDEX netgame_ranks ON netgame_scores (board, score, player)",
    "CREATE INDEX netgame_samples ON netgame_scores (sample, score, player) WHERE sample IS NOT NULL",
)
_PUT = (
    "INSERT INTO netgame_scores VALUES (?, ?, ?, ?, ?)"
    " ON CONFLICT (board, player) DO UPDATE SET name = excluded.name, score = excluded.score"
)
_FROM = "FROM netgame_scores WHERE board = ?"
_AHEAD = "AND (score, player) > (?, ?) ORDER BY score, player LIMIT ?"
_BEHIND = "AND (score, player) < (?, ?) ORDER BY score DESC, player DESC LIMIT ?"

_IN_RANGE = msgspec.Meta(ge=-MAX_SCORE, le=MAX_SCORE)

Row = Sequence[object]


class Sql(Protocol):
    """A blocking connection. Parameters are written `?`; `size` is the bytes that a statement may move."""

    def execute(self, query: str, values: Row = (), size: int = 0) -> list[Row]: ...

    def executeMany(self, query: str, rows: Sequence[Row], size: int = 0) -> None: ...

    def text(self, value: object) -> object:
        """What was written, given what a column of any type but bytes returned."""
        return value


class Sqlite(Sql):
    """The Sql of a SQLite connection."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection, self.close = connection, connection.close

    def execute(self, query: str, values: Row = (), size: int = 0) -> list[Row]:
        return self.connection.execute(query, values).fetchall()

    def executeMany(self, query: str, rows: Sequence[Row], size: int = 0) -> None:
        self.connection.executemany(query, rows)


class BoardsInMemory(Sqlite):
    """For a lone server with no store, and for a simulated disk."""

    def __init__(self) -> None:
        super().__init__(sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False))
        for statement in SCHEMA:
            self.execute(statement)

    def __del__(self) -> None:
        self.close()


class Scores(msgspec.Struct):
    """In a player's save: by board, and the name under which they are listed."""

    name: str = ""
    boards: dict[Key, Annotated[int, _IN_RANGE] | Annotated[float, _IN_RANGE]] = {}


class _Own(msgspec.Struct):
    """What netgame keeps in a player's save."""

    scores: Scores = msgspec.field(default_factory=Scores)


class _PlayerSave(msgspec.Struct):
    """All else in it is skipped."""

    netgame: _Own = msgspec.field(default_factory=_Own)


def scoresIn(data: bytes) -> Scores:
    try:
        return msgspec.json.decode(data, type=_PlayerSave).netgame.scores if b'"boards"' in data else Scores()
    except (msgspec.MsgspecError, RecursionError, UnicodeError):
        return Scores()


def problemWithScores(data: bytes) -> str | None:
    """For an edit, in which one bad score would make `scoresIn` find none."""
    try:
        msgspec.json.decode(data, type=_PlayerSave)
    except msgspec.ValidationError as error:
        return f"{error}; to take a player off a board, delete its line in the editor"
    return None


def update(database: Sql, saves: Iterable[tuple[str, bytes, bytes]]) -> None:
    """Follow some players' saves. Each has the UUID, and the data before and after."""
    puts: list[Row] = []
    deletions: list[Row] = []
    for player, before, after in saves:
        old, new = scoresIn(before), scoresIn(after)
        deletions += [(board, player) for board in old.boards if board not in new.boards]
        for board, score in new.boards.items():
            if (old.name, old.boards.get(board)) != (new.name, score):
                puts.append((board, player, new.name, float(score), _sampleOf(board, player)))
    for statement, rows in ((_PUT, puts), (f"DELETE {_FROM} AND player = ?", deletions)):
        if rows:
            database.executeMany(statement, rows)


def entries(database: Sql, query: BoardQuery) -> list[BoardEntry]:
    board, count, select, first = query.board, query.count, f"SELECT score, player, name {_FROM}", 1
    if query.player is None:
        rows = database.execute(f"{select} ORDER BY score DESC, player DESC LIMIT ?", (board, count))
    elif rows := database.execute(f"{select} AND player = ?", (board, query.player)):
        place = board, rows[0][0], query.player
        ahead = database.execute(f"{select} {_AHEAD}", (*place, count))[::-1]
        rows = ahead + rows + database.execute(f"{select} {_BEHIND}", (*place, count))
        first = 1 + _countAhead(database, board, (rows[0][0], database.text(rows[0][1])))
    return [
        BoardEntry(rank, str(database.text(player)), str(database.text(name)), _plain(cast(float, score)))
        for rank, (score, player, name) in enumerate(rows, first)
    ]


def _countAhead(database: Sql, board: str, place: Row) -> int:
    def count(column: str, value: str, most: int) -> int:
        query = f"SELECT count(*) FROM (SELECT 1 FROM netgame_scores WHERE {column} = ? {_AHEAD}) ahead"
        return cast(int, database.execute(query, (value, *place, most))[0][0])

    estimate = 0
    for sample in range(SAMPLES, 0, -1):
        found = count("sample", f"{sample} {board}", 2 * THINNING * ENOUGH)
        estimate = found * THINNING ** (sample + 1) // (THINNING - 1)
        if found >= ENOUGH:
            break
    if estimate > 2 * EXACT_RANKS:
        return estimate
    return exact if (exact := count("board", board, EXACT_RANKS)) < EXACT_RANKS else max(exact, estimate)


def _sampleOf(board: str, player: str) -> str | None:
    """It names the board too, so that a query of a sample can use no other index."""
    digest = hashlib.blake2b(f"{board} {player}".encode(), digest_size=8).digest()
    number = (64 - int.from_bytes(digest).bit_length()) // 3
    return f"{number} {board}" if number else None


def _plain(score: float) -> int | float:
    return int(score) if score.is_integer() and abs(score) < MAX_SCORE else score
