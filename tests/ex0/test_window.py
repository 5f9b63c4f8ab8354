"""The real window on SDL's dummy display, with a client on the simulated network."""

import math
from contextlib import ExitStack

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from netgame import Client, Location, events
from netgame.ex0 import LAUNCHER, RIFLE, Ex0
from netgame.ex0.movement import STEALTH_SPEED
from netgame.run import client as polled
from netgame.testing import TWO_SHARDS

pygame = pytest.importorskip("pygame")

from netgame.ex0.window import Window, hud  # noqa: E402
from netgame.ex0.window.scenery import VIEW_UNITS  # noqa: E402

SIZE = (640, 400)
MIDDLE = (320, 200)


class Seat:
    """Somebody at the window."""

    def __init__(self, simulation, window):
        self.simulation, self.window, self.client = simulation, window, window.client

    @property
    def onServer(self):
        players = [each for server in self.simulation.servers() for each in server.world.players.values()]
        return next(player for player in players if player.name == "Ada")

    @property
    def arsenal(self):
        return self.client.connection.soldier().arsenal

    def wait(self, seconds):
        for _ in range(round(seconds * 10)):
            self.window.frame()
            self.simulation.advance(0.1)
        self.window.frame()

    def waitUntil(self, condition):
        for _ in range(200):
            if condition():
                return
            self.wait(0.1)
        pytest.fail(f"still waiting, with the notice {self.window.notice}")

    def post(self, kind, **fields):
        pygame.event.post(pygame.Event(kind, fields))

    def hold(self, key):
        self.post(pygame.KEYDOWN, scancode=getattr(pygame, f"KSCAN_{key}"))

    def press(self, key):
        self.hold(key)
        self.post(pygame.KEYUP, scancode=getattr(pygame, f"KSCAN_{key}"))

    def click(self, at):
        for kind in (pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP):
            self.post(kind, pos=at, button=pygame.BUTTON_LEFT)

    def play(self):
        self.waitUntil(lambda: self.window.controls.inMenu)
        self.press("1")
        self.waitUntil(lambda: self.client.me.state)
        self.onServer.teleport(-50, 0)
        self.wait(0.2)
        return self

    def picture(self):
        return pygame.image.tobytes(self.window.screen, "RGB")


@pytest.fixture
def sit(network, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(polled, "privateReactor", lambda: network.process("window"))
    monkeypatch.setattr(polled, "turn", lambda reactor: None)
    with ExitStack() as stack:

        def sit(simulation):
            key = Ed25519PrivateKey.from_private_bytes(network.random.randbytes(32))
            client = stack.enter_context(Client(Ex0, simulation.address, "Ada", key=key))
            return Seat(simulation, stack.enter_context(Window(client, "a test", SIZE)))

        yield sit


def test_clicking_a_team_puts_the_player_in_the_middle_in_its_colour(sit, startServer):
    seat = sit(startServer(Ex0))
    assert seat.window.notice == ("Connecting", "a test")
    seat.waitUntil(lambda: seat.window.controls.inMenu)

    seat.click(hud.menuButtons(SIZE)[1].center)
    seat.wait(0.3)

    red, _, blue, _ = seat.window.screen.get_at(MIDDLE)
    assert seat.onServer.team == 1
    assert blue > 200 and blue > red + 40


def test_keys_walk_along_the_screen_wherever_the_mouse_points(sit, startServer):
    seat = sit(startServer(Ex0)).play()

    seat.post(pygame.MOUSEMOTION, pos=(100, 37))
    seat.hold("D")
    seat.wait(1)
    assert seat.onServer.state.x > -10 and abs(seat.onServer.state.y) < 0.1

    seat.hold("LSHIFT")
    seat.wait(1)
    assert seat.onServer.state.vx == pytest.approx(STEALTH_SPEED, abs=0.01)

    seat.post(pygame.WINDOWFOCUSLOST)
    seat.wait(1)
    assert seat.onServer.state.vx == 0


def test_click_shoots_where_the_mouse_points_and_r_reloads(sit, startServer):
    server = startServer(Ex0)
    seat, victim = sit(server).play(), server.join(team=1)
    victim.onServer.teleport(0, 50)
    seat.wait(0.5)

    seat.click((MIDDLE[0] + 100, MIDDLE[1] - 100))
    seat.window.frame()
    [tracer] = seat.window.effects.tracers
    seat.wait(0.3)
    assert tracer.wounds and tracer.length == pytest.approx(math.hypot(50, 50), abs=1)
    assert victim.soldier().health < 100 and seat.arsenal.rounds[RIFLE] == 30

    seat.press("R")
    seat.wait(2.3)
    assert (seat.arsenal.rounds[RIFLE], seat.arsenal.clips[RIFLE]) == (31, 5)


def test_grenade_flies_bursts_and_its_smoke_clears(sit, startServer):
    seat = sit(startServer(Ex0)).play()
    effects = seat.window.effects

    seat.press("Q")
    seat.wait(1)
    seat.click((600, 200))
    seat.wait(1)
    assert seat.arsenal.held == LAUNCHER and len(effects.grenades) == 1
    seat.wait(2.3)
    assert not effects.grenades and len(effects.blasts) == 1

    seat.simulation.advance(31)
    seat.wait(0)
    assert not effects.blasts


def test_typing_chats_and_does_not_walk(sit, startServer):
    server = startServer(Ex0)
    seat, friend = sit(server).play(), server.join()

    seat.press("RETURN")
    seat.hold("W")
    seat.post(pygame.TEXTINPUT, text="w\x1bé!x")
    seat.press("BACKSPACE")
    seat.press("RETURN")
    seat.wait(0.5)

    assert [line.text for line in friend.received(events.ChatLine)] == ["wé!"]
    assert [line[1::2] for line in seat.window.chat.lines] == [("Ada: ", "wé!")]
    assert seat.onServer.state.y == 0


@pytest.mark.parametrize("text", ["\u200b", "\u0301", "\U0001f600" * 8, "W" * 256])
def test_any_name_can_be_drawn_in_chat_and_on_the_scoreboard(sit, startServer, text):
    server = startServer(Ex0)
    seat, stranger = sit(server).play(), server.join(text)
    stranger.onServer.teleport(0, 0)
    stranger.say(text)
    seat.wait(0.3)
    before = seat.picture()

    seat.hold("TAB")
    seat.wait(0)

    assert seat.window.chat.lines[-1][-1] == text
    assert seat.picture() != before


def test_refusal_is_shown_and_escape_quits(sit, startServer):
    seat = sit(startServer(Ex0, password="sesame"))
    seat.waitUntil(lambda: seat.window.failure)
    assert seat.window.notice == ("Could not join", "the password is missing or wrong")

    seat.press("ESCAPE")
    seat.wait(0)

    assert seat.window.controls.quit


def test_window_loads_another_world_and_survives_losing_the_proxy(sit, startCluster):
    carol = {"address": "127.0.0.1:25103", "region": {"world": "cellar"}}
    worlds = {"overworld": {}, "cellar": {"level": "cellar"}}
    cluster = startCluster(Ex0, {"worlds": worlds, "shards": TWO_SHARDS["shards"] | {"carol": carol}})
    seat = sit(cluster).play()

    seat.onServer.sendTo(Location("cellar", 0, 0))
    seat.waitUntil(lambda: seat.window.notice == ("Loading", "cellar"))
    seat.waitUntil(lambda: seat.window.notice is None)
    assert seat.client.world.name == "cellar"

    cluster.kill("gate")
    seat.waitUntil(lambda: seat.window.notice)
    assert seat.window.notice[0] == "Reconnecting"
    cluster.start("gate")
    seat.waitUntil(lambda: seat.window.notice is None and seat.client.me.team == 0)


def test_the_team_menu_opens_for_a_newcomer_and_not_for_one_who_comes_back(sit, startCluster):
    cluster = startCluster(Ex0)
    seat = sit(cluster)
    seat.client.factory.reactor.conditions.latency = 0.15
    seat.waitUntil(lambda: seat.window.controls.inMenu)
    seat.press("1")
    seat.waitUntil(lambda: seat.client.me.state)

    cluster.kill("gate")
    seat.waitUntil(lambda: seat.window.notice)
    cluster.start("gate")
    menus = []
    seat.waitUntil(
        lambda: menus.append(seat.window.controls.inMenu) or seat.client.inGame and seat.client.me.state
    )

    assert seat.client.me.team == 0 and not seat.window.controls.inMenu
    assert not any(menus)


def test_window_shows_a_player_across_the_border_and_a_portal(sit, startCluster):
    def colourAt(x, y):
        scale = math.hypot(*SIZE) / VIEW_UNITS
        return seat.window.screen.get_at((round(MIDDLE[0] + (x + 50) * scale), round(MIDDLE[1] - y * scale)))

    cluster = startCluster(Ex0)
    seat, enemy = sit(cluster).play(), cluster.join(team=1)
    enemy.onServer.teleport(50, 0)
    seat.wait(0.5)
    floor = colourAt(-200, 0)
    assert cluster.ownerOf(enemy) == "bob" and colourAt(50, 0).b > 200

    west = {"from": {"world": "overworld", "x": [None, -150]}, "to": {"world": "overworld", "x": 50, "y": 0}}
    cluster.reload({"portals": [west]})
    seat.wait(1)
    assert colourAt(-200, 0).b > floor.b + 50
