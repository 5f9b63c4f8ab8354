import os
import signal
import sqlite3
from contextlib import closing

import pytest
import pytest_twisted
from twisted.internet import reactor
from twisted.internet.task import deferLater

from netgame.errors import SetupError
from netgame.location import Location
from netgame.testing.store import MemoryStore
from netgame.zeus import copyToPostgres, openStore
from netgame.zeus.stores import Changes, Record, Standby, StoreError, sql

PLAYING = Record(
    "a",
    "Zoë",
    "alice",
    2**40,
    3,
    True,
    None,
    "l2",
    "l1",
    "gate",
    "t",
    "bob",
    "k",
    Location("w", 0.1),
    b'{"a":"\\u0000"}',
)
OFFLINE = Record("b", "Zoë", banned="")


@pytest_twisted.async_yield_fixture()
async def opened():
    """Opens a store, and closes it when the test ends."""

    async def opened(store):
        stores.append(store)
        await store.open()
        return store

    stores = []
    yield opened
    for store in stores:
        await store.close()


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def newStore(request, tmp_path):
    if request.param == "memory":
        return MemoryStore(reactor).disk.store
    place = tmp_path / "zeus.db" if request.param == "sqlite" else request.getfixturevalue("postgres")
    return lambda reactor: openStore(reactor, place)


async def test_next_zeus_gets_the_settings_and_only_the_active_records(newStore, opened):
    first = newStore(reactor)
    assert await first.open() == ([], {})
    await first.write(Changes([PLAYING, OFFLINE], settings={"draining": ["alice"]}))
    await first.write(Changes())
    await first.close()

    second = await opened(newStore(reactor))

    assert await second.open() == ([PLAYING], {"draining": ["alice"]})
    assert await second.load(["b", "unknown"]) == [OFFLINE]


async def test_records_are_replaced_and_deleted_in_the_order_asked(newStore, opened):
    store = await opened(newStore(reactor))

    store.write(Changes([PLAYING, OFFLINE]))
    before = store.load(["a", "b"])
    store.write(Changes([Record("a", counter=4)], deleted=["b"]))

    assert await store.load(["a", "b"]) == [Record("a", counter=4)]
    assert await before == [PLAYING, OFFLINE]


async def test_players_are_found_by_their_exact_name(newStore, opened):
    store = await opened(newStore(reactor))

    await store.write(Changes([OFFLINE, PLAYING, Record("world:alice")]))

    assert [await store.find(name) for name in ("Zoë", "Zo%", "")] == [["a", "b"], [], []]


@pytest.mark.parametrize("newStore", ["sqlite", "postgres"], indirect=True)
async def test_failed_write_stores_none_of_its_records(newStore, opened):
    store = await opened(newStore(reactor))

    with pytest.raises(StoreError):
        await store.write(Changes([PLAYING, Record("b", name=None)]))

    assert await store.open() == ([], {})


async def test_second_zeus_on_one_sqlite_file_is_refused(tmp_path, opened):
    await opened(openStore(reactor, tmp_path / "zeus.db"))
    (tmp_path / "alias.db").symlink_to("zeus.db")

    with pytest.raises(SetupError, match="is using it"):
        openStore(reactor, tmp_path / "alias.db")


async def test_sqlite_can_be_backed_up_while_it_is_in_use(tmp_path, opened):
    store = await opened(openStore(reactor, tmp_path / "zeus.db"))
    await store.write(Changes([PLAYING]))

    with closing(sqlite3.connect(tmp_path / "zeus.db")) as database:
        database.execute("VACUUM INTO ?", (str(tmp_path / "backup.db"),))

    backup = await opened(openStore(reactor, tmp_path / "backup.db"))
    assert await backup.load(["a"]) == [PLAYING]


async def test_sqlite_refuses_files_that_it_would_harm(tmp_path):
    for name in ("newer", "damaged"):
        await openStore(reactor, tmp_path / name).close()
    for name, statement in (("newer", "PRAGMA user_version = 99"), ("foreign", "CREATE TABLE recipes (a)")):
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.execute(statement)
    (tmp_path / "text").write_text("not a database, " * 100)
    whole = (tmp_path / "damaged").read_bytes()
    (tmp_path / "damaged").write_bytes(whole[:4096].ljust(len(whole), b"\xff"))

    for name, words in {
        "newer": "in format 99, but this netgame reads up to 1",
        "foreign": "another program's database",
        "text": "not a database",
        "damaged": "restore a backup",
        "missing/zeus.db": "No such file or directory",
    }.items():
        with pytest.raises(SetupError, match=words):
            openStore(reactor, tmp_path / name)


@pytest.mark.parametrize("newStore", ["sqlite", "postgres"], indirect=True)
async def test_older_format_is_migrated_and_then_refused_by_the_older_code(newStore, monkeypatch):
    old = newStore(reactor)
    await old.open()
    await old.write(Changes([PLAYING]))
    await old.close()

    with monkeypatch.context() as patch:
        patch.setattr(sql, "MIGRATIONS", [*sql.MIGRATIONS, ("UPDATE netgame_records SET name = 'migrated'",)])
        new = newStore(reactor)
        assert (await new.open()).records[0].name == "migrated"
        await new.close()

    with pytest.raises(SetupError, match="upgrade netgame"):
        newStore(reactor)


async def test_lease_keeps_a_standby_out_and_then_fences_the_old_leader(postgres, opened):
    from netgame.zeus.stores.postgres import PostgresStore

    leader, standby = await opened(PostgresStore(reactor, postgres, 0.5)), PostgresStore(reactor, postgres)
    with pytest.raises(Standby):
        await standby.open()

    await deferLater(reactor, 0.55)
    await opened(standby)

    for attempt in (leader.write(Changes([PLAYING])), leader.open()):
        with pytest.raises(Standby):
            await attempt
    assert await standby.load(["a"]) == []


async def test_leader_carries_on_after_postgres_crashes(postgresServer, postgres, opened):
    store = await opened(openStore(reactor, postgres))
    await store.write(Changes([PLAYING]))

    postgresServer.crashAndRestart()

    with pytest.raises(StoreError):
        await store.write(Changes([OFFLINE]))
    assert (await store.open()).records == [PLAYING]


async def test_wait_for_a_frozen_database_is_bounded(postgres, opened, monkeypatch):
    from netgame.zeus.stores import postgres as module

    store = await opened(openStore(reactor, postgres))
    with module.connect(postgres) as connection:
        query = (
            "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
        )
        (backend,) = connection.execute(query + " ORDER BY backend_start DESC").fetchone()

    os.kill(backend, signal.SIGSTOP)
    try:
        with monkeypatch.context() as patch, pytest.raises(StoreError):
            patch.setattr(module, "OPERATION_SECONDS", 0.2)
            await store.write(Changes([PLAYING]))
    finally:
        os.kill(backend, signal.SIGCONT)

    assert (await store.open()).records == []


async def test_sqlite_is_copied_into_an_empty_postgres_only(tmp_path, postgres, opened):
    old = openStore(reactor, tmp_path / "zeus.db")
    await old.write(Changes([PLAYING, OFFLINE], settings={"draining": []}))
    with pytest.raises(SetupError, match="another Zeus"):
        copyToPostgres(tmp_path / "zeus.db", postgres)
    await old.close()

    assert copyToPostgres(tmp_path / "zeus.db", postgres) == 2

    with pytest.raises(SetupError, match="already holds records"):
        copyToPostgres(tmp_path / "zeus.db", postgres)
    new = await opened(openStore(reactor, postgres))
    assert await new.open() == ([PLAYING], {"draining": []})
    assert await new.load(["b"]) == [OFFLINE]
