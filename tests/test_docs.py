"""The tutorial is followed as written, and the reference is checked against the code."""

import importlib
import inspect
import json
import math
import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import netgame
import netgame.ex0
import netgame.testing

ROOT = Path(__file__).parents[1]
TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
REFERENCE = "\n".join(page.read_text("utf-8") for page in ROOT.glob("docs/reference*.md"))
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted(ROOT.glob("docs/*.md"))]

sys.path.append(str(ROOT / "examples"))
harness = importlib.import_module("harness")


def follow(folder, through):
    """Write the tutorial's files, up to the end of a section. Returns that section's commands."""
    for section in harness.withFreePorts(TUTORIAL).split("\n## "):
        commands = []
        for language, body in re.findall(r"^```(\w+)\n(.*?)^```", section, re.M | re.S):
            if language == "sh":
                commands += body.splitlines()
            elif language != "console":
                title, _, text = body.partition("\n")
                path = folder / title.removeprefix("# ")
                path.write_text(patched(path.read_text(), text) if language == "diff" else text)
        if section.startswith(through + "\n"):
            return commands
    raise LookupError(through)


def patched(text, diff):
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def portIn(folder):
    return int(re.search(r"127.0.0.1:(\d+)", (folder / "window.py").read_text())[1])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("coins", None)


@pytest.mark.parametrize(("section", "color"), [("A window", "white"), ("Things", "gold")])
def test_tutorial_window_draws(folder, section, color):
    follow(folder, section)

    def isDrawn(window):
        pygame = window["pygame"]
        return pygame.mask.from_threshold(window["screen"], pygame.Color(color), (1, 1, 1)).count()

    with netgame.Host(importlib.import_module("coins").Coins, port=portIn(folder)):
        harness.play(folder / "window.py", until=isDrawn)


def test_tutorial_window_shows_the_purse_and_tosses_a_coin(folder):
    follow(folder, "Messages")
    coins = importlib.import_module("coins")

    def hasTossed(window):
        caption = window["pygame"].display.get_caption()[0]
        return coins.Coin(0, -40) in window["client"].things and caption == "Coins: 0"

    with netgame.Host(coins.Coins, port=portIn(folder)) as host:
        host.world.add(coins.Coin(0, 0))
        harness.play(folder / "window.py", hold=["SPACE"], until=hasTossed)


def test_tutorial_server_keeps_the_world_when_it_is_stopped(folder):
    [command] = follow(folder, "Saved data")
    seen = set()

    def hasSeenCoins(window):
        seen.update((coin.x, coin.y) for coin in window["client"].world.things.values())
        return len(seen) > 2

    with harness.Terminal(f"{command} --port {portIn(folder)}", folder) as server:
        server.waitFor("listens on")
        harness.play(folder / "window.py", until=hasSeenCoins)
        server.process.terminate()
        server.process.wait(harness.PATIENCE_SECONDS)

    coins = importlib.import_module("coins")
    with netgame.Host(coins.Coins, port=portIn(folder), store=folder / "coins.db") as host:
        harness.play(folder / "window.py", until=lambda window: window["client"].inGame)
        assert any(
            math.dist((coin.x, coin.y), at) < 0.001 for coin in host.world.all(coins.Coin) for at in seen
        )


def test_tutorial_tests_pass(folder):
    [command] = follow(folder, "Tests")

    with harness.Terminal(command, folder) as terminal:
        assert terminal.process.wait(harness.PATIENCE_SECONDS) == 0, terminal.output
        assert "2 passed" in terminal.output


def test_tutorial_cluster_hands_the_window_from_alice_to_bob(folder):
    command, window = follow(folder, "A cluster")

    def seesOnlyBobsCoins(window):
        client = window["client"]
        return client.world.things and all(coin.x >= 0 for coin in client.world.things.values())

    with harness.Terminal(command, folder) as cluster:
        cluster.waitFor(f"Ready: .* Players connect to 127.0.0.1:{portIn(folder)}")

        harness.play(folder / window.removeprefix("python "), hold=["RIGHT"], until=seesOnlyBobsCoins)

        cluster.waitFor(r"alice \| .* is off alice: TRANSFERRED")
        cluster.waitFor(r"bob   \| .* has joined")


def test_tutorial_cluster_survives_an_update_that_renames_a_field(folder):
    command, window = follow(folder, "A cluster")

    def visit(hold, until):
        """Runs the cluster and the window. Returns the last state, purse and coins that the window had."""
        seen = {}

        def look(names):
            client = names["client"]
            if client.avatar:
                caption = names["pygame"].display.get_caption()[0]
                coins = {(round(coin.x), round(coin.y)) for coin in client.world.things.values()}
                seen.update(state=client.me.state, purse=caption, coins=coins)
            return seen and until(seen)

        with harness.Terminal(command, folder) as cluster:
            cluster.waitFor("Ready: ")
            harness.play(folder / window.removeprefix("python "), hold=hold, until=look)
            cluster.process.terminate()
            assert cluster.process.wait(harness.PATIENCE_SECONDS) == 0
        return seen

    def stored():
        with closing(sqlite3.connect(folder / "zeus.db")) as database:
            rows = database.execute("SELECT kind, key, data FROM netgame_data")
            return {kind if kind == "player" else key: json.loads(data) for kind, key, data in rows}

    visit(["RIGHT"], lambda seen: seen["state"].x > 60 and seen["coins"])
    before = stored()
    addresses = (folder / "cluster.yaml").read_text(), (folder / "window.py").read_text()
    follow(folder, "An update")
    for name, text in zip(("cluster.yaml", "window.py"), addresses, strict=True):
        (folder / name).write_text(text)
    del sys.modules["coins"]
    seen = visit([], lambda seen: seen["coins"] and seen["purse"].startswith("Coins"))

    old, new = before["player"]["netgame"], stored()["player"]["netgame"]
    assert (seen["state"].x, seen["state"].paces) == (old["state"]["x"], old["state"]["steps"]) != (-100, 0)
    assert int(seen["purse"].split()[1]) >= before["player"]["coins"]
    coins = [each["state"] for each in before.values() if each.get("class") == "Coin"]
    assert seen["coins"] & {(round(coin["x"]), round(coin["y"])) for coin in coins}
    assert (old["version"], new["version"], sorted(new["state"])) == (1, 2, ["paces", "x", "y"])


def test_tutorial_makes_matches_with_a_code_in_under_fifteen_lines(folder):
    section = TUTORIAL.partition("\n## Matches\n")[2].partition("\n## ")[0]
    assert 0 < len(re.findall(r"^\+", section, re.M)) < 15
    command, _ = follow(folder, "Matches")
    coins = importlib.import_module("coins")

    with (
        harness.Terminal(command, folder) as cluster,
        netgame.Client(coins.Coins, f"127.0.0.1:{portIn(folder)}", "Friend") as friend,
    ):
        cluster.waitFor("Ready: ")

        def hasCompany(names):
            friend.poll()
            if (room := names["client"].room) and friend.inMenu and not friend.searching:
                friend.joinRoom(room.code)
            return len(names["client"].players) == 2 and names["client"].things

        harness.play(folder / "window.py", until=hasCompany)
        with netgame.Client(coins.Coins, f"127.0.0.1:{portIn(folder)}", "Owner") as owner:
            # It has the first window's profile and seat, so the next window is a third player.
            harness.play(
                folder / "window.py", friend.room.code.lower(), until=lambda n: len(n["client"].players) == 3
            )
            assert owner.room.code == friend.room.code


def missingFrom(text, names):
    code = " ".join(re.findall(r"`([^`\n]+)`", text))
    return sorted(set(names) - set(re.findall(r"\w+", code)))


@pytest.mark.parametrize("module", [netgame, netgame.events, netgame.ex0, netgame.testing])
def test_reference_has_every_public_name(module):
    assert missingFrom(REFERENCE, module.__all__) == []


def sectionOn(cls):
    return REFERENCE.partition(f"## `{cls.__name__}`\n")[2].split("\n## ")[0]


@pytest.mark.parametrize("cls", [netgame.Game, netgame.World, netgame.Player, netgame.Client, netgame.Room])
def test_reference_has_every_member(cls):
    members = {name for name in dir(cls) if not name.startswith("_")}

    assert missingFrom(sectionOn(cls), members) == []


@pytest.mark.parametrize("name", [name for name in netgame.__all__ if name.endswith("Protocol")])
def test_reference_has_every_hook(name):
    """A hook is a method whose docstring says when it is called."""
    cls = getattr(netgame, name)
    methods = inspect.getmembers(cls, inspect.isfunction)
    hooks = [name for name, method in methods if (method.__doc__ or "").startswith("Called")]

    assert hooks
    assert missingFrom(REFERENCE, [hook for hook in hooks if not hook.startswith("_")]) == []


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchorsOf(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_anchors_and_source_paths_exist(page):
    def leadsSomewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchorsOf(target))

    links = re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(page))
    paths = re.findall(r"`((?:netgame|tests|examples|benchmarks|\.ci)/[\w/.]+|\w+/[\w/]+\.py)`", prose(page))
    sources = set(paths) - {"netgame/profiles"}  # That one is in the user's configuration folder.
    bases = ROOT, ROOT / "netgame", page.parent

    assert [link for link in links if not leadsSomewhere(link)] == []
    assert [path for path in sources if not any((base / path).exists() for base in bases)] == []
