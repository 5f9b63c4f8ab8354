"""An operator's questions, put to the page of a simulated cluster in a real browser."""

import re
from itertools import combinations

import pytest
from playwright.sync_api import expect
from twisted.internet.defer import ensureDeferred

from netgame.zeus.factory import ZeusFactory
from tests.games import Yard
from tests.rooms.arena import Arena
from tests.status.scenes import EAST, NINE, WEST, Linked, ServedPages, send, shards

PHONE = {"viewport": {"width": 390, "height": 760}, "is_mobile": True, "has_touch": True}
MARKUP = "<img src=x> é&q=#"
#: Keeps the text of the map's latest frame, and where the rings of those who are found are in it.
WATCH_MAP = """
    const pen = CanvasRenderingContext2D.prototype, { clearRect, fillText, arc } = pen;
    Object.assign(window, { labels: [], rings: [] });
    pen.clearRect = function (...all) {
        Object.assign(window, { labels: [], rings: [] });
        clearRect.apply(this, all);
    };
    pen.fillText = function (text, x, y) {
        labels.push({ text, x, y, width: this.measureText(text).width });
        fillText.call(this, text, x, y);
    };
    pen.arc = function (x, y, radius, ...rest) {
        if (radius === 11) rings.push({ x, y });
        arc.call(this, x, y, radius, ...rest);
    };
"""
#: The colour of the map a little above bob's label.
BOBS_GROUND = """() => {
    const { x, y } = labels.find(each => each.text.startsWith("bob"));
    return [...document.getElementById("map").getContext("2d").getImageData(x, y - 80, 1, 1).data];
}"""


@pytest.fixture
def serve(tmp_path):
    served = []
    yield lambda zeus, **options: served.append(ServedPages(zeus, tmp_path, **options)) or served[-1]
    for each in served:
        each.stop()


@pytest.fixture
def watch(serve, newPage):
    """Opens a cluster's page. Returns that, and what serves it."""

    def watch(cluster, **options):
        cluster.zeus.watch()
        cluster.advance(0.5)
        page, served = newPage(**options), serve(cluster.zeus)
        page.add_init_script(WATCH_MAP)
        page.goto(served.url)
        expect(page.locator("#state")).to_have_text("live")
        return page, served

    return watch


def until(page, condition, argument=None):
    """The page's policy forbids the `eval` that `wait_for_function` needs."""
    for _ in range(2000):
        if result := page.evaluate(condition, argument):
            return result
        page.wait_for_timeout(30)
    raise AssertionError(condition)


def label(page, text):
    return until(page, "text => labels.find(each => each.text === text)", text)


@pytest.mark.long
def test_one_of_a_crowd_is_found_by_keyboard_or_on_the_map(startCluster, watch):
    cluster = startCluster(Yard, {"max_players": 100})
    for _ in range(85):
        cluster.connect()
    sought = cluster.join(MARKUP)
    transfer = send(cluster, sought, 40, 10)
    page, _ = watch(cluster)
    expect(page.locator("#matches")).to_have_text("50 of 86")

    page.keyboard.press("/")
    page.keyboard.insert_text(MARKUP[5:].upper())
    expect(page.locator("#found tr")).to_have_text([f"{MARKUP}bob{sought.uuid}"])
    label(page, MARKUP)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")

    expect(page.locator("#player-place")).to_have_text("bob, in overworld at 40, 10, through gate")
    expect(page.locator("#player-transfers .route")).to_have_text(["alice → bob", "login → alice"])
    assert page.locator("#player-transfers code").first.inner_text() == transfer.id
    assert page.locator("img").count() == 0
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    assert page.evaluate("String(getSelection())") == sought.uuid

    place = page.evaluate("rings[0]")
    page.keyboard.press("Escape")
    expect(page.locator("#player")).to_be_hidden()
    page.locator("#map").click(position=place)
    expect(page.locator("#player-name")).to_have_text(MARKUP)


def test_refusals_are_explained_counted_and_kept_and_the_list_holds_still(startCluster, watch):
    cluster = startCluster(Yard, {"max_players": 1})
    send(cluster, cluster.join("ben"), 40)
    ann = cluster.join("ann")
    refused = send(cluster, ann, 40)
    cluster.connect("cat")
    cluster.runUntil(lambda: cluster.zeus.loginOutcomes["TARGET_REJECT"])
    cluster.zeus.recentTransfers.remove(refused)  # As a hundred later ones would.
    page, served = watch(cluster)
    rows = page.locator("#transfers tr")

    expect(page.locator("#trouble li")).to_have_text(["alice is full (1 of 1)", "bob is full (1 of 1)"])
    assert page.locator("#rejected, #refused-logins").all_inner_texts() == ["1", "1"]
    page.get_by_role("button", name="bob is full (1 of 1) 1").click()
    expect(rows).to_have_text([re.compile(r"annalice → bobbob is full \(1 of 1\) TARGET_REJECT")])

    rows.locator("code").click()
    page.mouse.move(0, 0)
    with served.lock:
        cluster.advance(5)
        send(cluster, ann, 40)
    expect(page.locator("#held")).to_have_text("held, 1 newer")
    assert rows.count() == 1 and page.evaluate("String(getSelection())") == refused.id
    page.get_by_role("button", name="Resume").click()
    expect(rows).to_have_count(2)

    rows.first.get_by_role("button").focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Tab")
    assert page.evaluate("String(getSelection())") == refused.id


def test_page_left_open_follows_a_restart_of_zeus_and_sounds_the_alarm_while_hidden(startCluster, watch):
    cluster = startCluster(Yard)
    ann = cluster.join("ann")
    send(cluster, ann, 40)
    page, served = watch(cluster)
    page.locator("#transfers button.player").first.click()
    place = page.locator("#player-place")
    expect(place).to_have_text(re.compile("^bob"))

    with served.lock:
        ann.leave()
        cluster.advance(15)
        cluster.kill("zeus")
        cluster.start("zeus")
        cluster.advance(10)
        served.status._zeus = cluster.zeus
    expect(place).to_have_text("offline")
    with served.lock:
        cluster.join("ann")
    expect(place).to_have_text(re.compile("^bob"))
    expect(page.locator("#held")).to_have_text("held, 1 newer")

    page.evaluate("Object.defineProperty(document, 'hidden', { value: true })")
    with served.lock:
        cluster.kill("alice")
        cluster.advance(3)
    expect(page).to_have_title(re.compile("^alice is"))


def test_map_fits_the_others_again_when_a_distant_player_has_left(startCluster, watch):
    cluster = startCluster(Yard)
    ann, ben, far = (cluster.join(name) for name in ("ann", "ben", "far"))
    ben.onServer.teleport(-20, 0)
    far.onServer.teleport(-30_000, 0)
    page, served = watch(cluster)
    label(page, "far")

    with served.lock:
        far.leave()
        cluster.advance(1)

    until(
        page,
        "labels.find(it => it.text == 'ben')?.x - labels.find(it => it.text == 'ann')?.x > 200",
    )


def test_a_lone_obstacle_is_not_taken_for_the_edge_of_the_floor(startCluster, watch):
    page, _ = watch(startCluster(Yard))
    isEnclosed = """async spawn => {
        const { World } = await import("./scenery.js"), outline = [[[0, 0], [9, 0], [9, 9], [0, 9]]];
        return new World({ name: "w", outline }, { shards: [], portals: [], spawn }).isEnclosed;
    }"""

    assert [page.evaluate(isEnclosed, {"world": "w", "x": x, "y": 5}) for x in (5, 20)] == [True, False]


def test_nine_shards_on_a_phone_with_trouble_first_and_then_no_zeus(startCluster, watch):
    cluster = startCluster(Linked, shards(**NINE))
    cluster.join("ann")
    cluster.cut("alice", "bob")
    cluster.kill("erin")
    cluster.advance(6)
    cluster.pause("ivan")
    cluster.advance(3.5)
    page, served = watch(cluster, **PHONE)

    assert page.locator("#servers .name").all_inner_texts()[:4] == ["erin", "ivan", "alice", "bob"]
    expect(page.locator("#online")).to_have_text("8 / 10")
    expect(page.locator("#trouble li").nth(1)).to_contain_text("ivan has not answered for")
    expect(page.locator("#links tr").nth(2)).to_contain_text("alice5 of 8bob: ")
    label(page, "ann")
    labels = page.evaluate("labels")
    assert {each["text"].split()[0] for each in labels} >= set(NINE)
    for one, other in combinations(labels, 2):
        isBeside = abs(one["x"] - other["x"]) >= (one["width"] + other["width"]) / 2
        assert isBeside or abs(one["y"] - other["y"]) >= 11
    overflowing = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
    assert page.locator("html, .scroll").evaluate_all(overflowing) == 0

    page.get_by_text("Legend").tap()
    expect(page.get_by_text("Two shards have no link")).to_be_in_viewport()
    page.get_by_label("Zoom in").tap()
    until(page, "!labels.some(each => each.text === 'overworld')")
    page.locator("#map").press("-")
    label(page, "overworld")
    page.locator("#transfers").get_by_role("button", name="ann").tap()
    expect(page.locator("#player-name")).to_be_in_viewport()

    page.locator("#links").scroll_into_view_if_needed()
    expect(page.get_by_role("link", name="erin is offline (+3)")).to_be_in_viewport()
    served.stop()
    expect(page.get_by_text(re.compile(r"Last contact at \d\d:\d\d:\d\d"))).to_be_in_viewport()
    expect(page.locator("main")).to_have_css("filter", "grayscale(1)")
    assert page.locator("#online").inner_text() == "?"
    assert page.locator("#servers .good").all_inner_texts() == ["was online"] * 6


def test_drained_region_takes_its_spares_colour_and_colours_outlast_a_reload(startCluster, watch):
    cluster = startCluster(Yard, shards(alice=WEST, bob=EAST, spare=EAST))
    page, served = watch(cluster)
    label(page, "bob · 0")
    red, green, blue, _ = page.evaluate(BOBS_GROUND)
    assert red > green > blue  # Bob is orange.

    with served.lock:
        ensureDeferred(cluster.operator.drain("bob"))
        cluster.advance(1)
    label(page, "bob · draining")
    red, green, blue, _ = page.evaluate(BOBS_GROUND)
    assert red > green < blue  # The spare is pink.
    expect(page.locator("#trouble")).to_have_text("bob is draining (empty): players go to spare")

    colours = "all => Object.fromEntries(all.map(each => [each.textContent, each.style.color]))"
    before = page.locator("#colours li").evaluate_all(colours)
    with served.lock:
        cluster.reload(shards(**{**dict(reversed(NINE.items())), "spare": EAST}))
        served.status.redraw(served.outlines)
    expect(page.locator("#colours li")).to_have_count(10)
    after = page.locator("#colours li").evaluate_all(colours)
    assert before.items() <= after.items() and len(set(after.values())) == 10


@pytest.mark.parametrize("hasWorld", [True, False])
def test_rooms_and_queues_are_shown(startCluster, watch, hasWorld):
    hosts = {"bob": {"address": "127.0.0.1:25102", "rooms": 5}}
    world = shards(alice={})["shards"] if hasWorld else {}
    cluster = startCluster(
        Arena, {"shards": hosts | world} | ({} if hasWorld else {"worlds": None, "spawn": None})
    )
    ann, ben = cluster.join("ann"), cluster.join("ben")
    ann.createRoom("duel", private=True)
    ben.quickMatch("match")
    cluster.advance(2)
    hidden = f"{ann.room.code[:2]}{'*' * (len(ann.room.code) - 2)}"
    page, _ = watch(cluster)

    expect(page.locator("#room-list td")).to_have_text([hidden, "duel", "bob", "1 of 2", "0", "private"])
    expect(page.locator("#queues tr").last.locator("td")).to_have_text(["match", "1", "2.5 s", "0"])
    expect(page.locator("#found .wraps")).to_have_text(
        [f"bob, room {hidden}", re.compile("waiting for match")]
    )
    assert page.locator("#rooms, #waiting").all_inner_texts() == ["1", "1"]
    assert page.locator("#map").is_visible() == hasWorld
    assert ann.room.code not in page.content() and not page.locator("#links").is_visible()
    page.get_by_label("Filter the rooms").fill("match")
    expect(page.locator("#room-list tr")).to_have_count(0)


def test_standby_says_so_and_shows_the_cluster_once_it_is_active(startCluster, serve, newPage):
    cluster = startCluster(Yard)
    process = cluster.network.process("standby")
    standby = ZeusFactory(process, cluster.config, cluster.disk.store(process), {})
    page, served = newPage(), serve(standby)

    page.goto(served.url)
    expect(page.get_by_role("alert")).to_contain_text("This Zeus is a standby")
    assert "offline" not in page.locator("body").inner_text() and page.title() == "standby · netgame"

    with served.lock:
        cluster.kill("zeus")
        standby.start()
        cluster.runUntil(lambda: standby.active)
    expect(page.locator("#servers .name")).to_have_text(["alice", "bob", "gate"])
    expect(page.get_by_role("alert")).to_be_hidden()


def test_token_opens_every_part_of_the_page_and_nothing_opens_without(startCluster, serve, newPage, tmp_path):
    cluster = startCluster(Yard)
    cluster.join("ann")
    served = serve(cluster.zeus, host="0.0.0.0")
    token = (tmp_path / "secrets" / "status.token").read_text().strip()

    stranger = newPage(http_credentials={"username": "me", "password": "wrong"})
    assert stranger.goto(served.url).status == 401
    assert {stranger.request.get(served.url + path[1:]).status for path in served.status.pages()} == {401}

    page = newPage()
    page.goto(served.url.replace("//", f"//me:{token}@"))
    page.locator("#found").get_by_role("button", name="ann").click()
    expect(page.locator("#player-transfers .route")).to_have_text(["login → alice"])

    page.route("**/status.json", lambda route: route.fulfill(status=401))
    expect(page.get_by_role("alert")).to_contain_text("Zeus refuses the token")
