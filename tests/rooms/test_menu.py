"""The menu, where a login starts."""

from netgame import Game, GameClientProtocol, GameServerProtocol, Location, Rooms, events
from netgame.ex0 import Ex0

from .arena import Arena, Ball, Do, Score, Spot, Steer, Town, do, joinAll, share


def test_player_in_the_menu_has_data_and_messages_and_nothing_else(start):
    class Greeting(Arena):
        def enteredMenu(self, player):
            player.data["visits"] = player.data.get("visits", 0) + 1
            player.send(Score(player.data["visits"]))

        def tick(self, world):
            raise AssertionError("nothing ticks")

        start = joined = left = saving = tick

    scene = start(Greeting)
    ann, ben = joinAll(scene, "ann ben")
    ann.say("anybody?")
    ann.joinTeam(0)
    do(scene, ann, lambda player: player.world.send(Score(9)))
    scene.advance(30)

    assert ann.inMenu and not (ann.stalled or ann.loading) and (ann.state, ann.players) == (None, [])
    assert ben.events == [events.MenuEntered(), events.Entered(), Score(1)]
    ann.leave()
    again = scene.join("ann")
    scene.advance(0.2)
    assert again.received(Score) == [Score(2)]


def test_menu_sends_no_updates(start):
    scene = start(Arena)
    ann = scene.join("ann")
    scene.advance(10)
    before = ann.factory.traffic.bytesIn

    scene.advance(10)

    assert ann.factory.traffic.bytesIn - before < 1500


def test_login_starts_in_the_menu_and_keeps_the_saved_place_for_the_game_to_use(start):
    scene = start(Town)
    ann = scene.join("ann")
    do(scene, ann, lambda player: player.teleport(-12, 3))
    scene.update(Arena)
    ann = scene.join("ann")

    assert ann.inMenu and (ann.onServer.location.x, ann.onServer.state) == (-12, None)
    share(scene, ann)
    ann.leaveRoom()
    scene.advance(1)
    do(scene, ann, lambda player: player.sendToWorld())
    scene.advance(1)

    assert (ann.inMenu, ann.state, ann.things) == (False, Spot(-12, 3), [Ball(0)])
    do(scene, ann, lambda player: player.sendToMenu())
    do(scene, ann, lambda player: player.sendTo(Location(player.location.world, -50, 0)))
    scene.advance(1)
    assert (ann.state, len(ann.received(events.MenuEntered))) == (Spot(-50, 0), 3)


def test_saved_team_does_not_follow_a_player_into_a_room(start):
    class Teams(Town):
        teams = ["red", "blue"]

    scene = start(Teams)
    ann = scene.join("ann", team=1)

    share(scene, ann)
    assert ann.me.team is None
    ann.joinTeam(0)
    scene.advance(0.5)
    ann.leaveRoom()
    scene.advance(1)

    assert (ann.room, ann.me.team) == (None, 1)


def test_menu_needs_no_rooms(startServer, startCluster):
    class Plain(Game[Steer, Spot]):
        menu, messages = True, [Do]
        step, onDo = Arena.step, Arena.onDo

    for scene in (startServer(Plain), startCluster(Plain)):
        ann = scene.join("ann")
        ann.createParty()
        do(scene, ann, lambda player: player.sendToWorld())
        scene.advance(1)

        assert (
            ann.state and ann.received(events.RoomRefused)[0].reason == "This game has no rooms or parties."
        )


def test_menu_holds_no_things(start, loggedErrors):
    scene = start(Arena)

    do(scene, scene.join("ann"), lambda player: player.world.add(Ball(0)))

    assert "the menu holds no things" in str(loggedErrors.pop())


def test_protocol_hears_of_rooms_and_not_of_the_menu(start):
    class Noting(GameServerProtocol):
        def playerJoined(self):
            heard.append(("joined", self.player.world.name, self.game is self.player.world.game))

        def playerLeft(self, reason):
            heard.append(("left", self.player.world.name))

    scene, heard = start(Arena, Noting), []
    ann = scene.join("ann")
    share(scene, ann)
    ann.leaveRoom()
    scene.advance(1)

    assert heard == [("joined", "duel", True), ("left", "duel")]


def test_a_guest_who_is_sent_to_the_menu_is_told_and_plays_on(start):
    class Lobbied(Ex0):
        rooms, menu = {"duel": Rooms(size=2)}, True

    scene = start(Lobbied)
    guest = scene.join("Gus", version=1)

    guest.onServer.guard(guest.onServer.sendToMenu)
    scene.advance(3)

    assert not guest.stalled and not guest.onServer.world.isMenu
    assert guest.received(events.ChatLine)[-1].text.endswith("This client cannot show the menu.")


class Scored(Arena):
    def onScore(self, player, score):
        player.data.setdefault("heard", []).append([score.goals, player.world.name])


def test_message_for_a_room_that_has_closed_does_not_reach_the_next(start):
    class Rounds(Scored):
        def closing(self, world):
            if world.room.kind == "duel":
                world.openRoom("match", list(world.players.values()))

    scene = start(Rounds)
    ann = scene.join("ann", roundTrip=0.2)
    world = share(scene, ann)

    world.guard(world.room.close)
    scene.advance(0.05)
    ann.send(Score(1))
    scene.advance(2)
    ann.send(Score(2))
    scene.advance(1)

    assert ann.onServer.data["heard"] == [[2, "match"]]


def test_message_that_is_sent_on_hearing_of_the_rooms_end_arrives(start):
    class Answering(GameClientProtocol):
        def onRoomLeft(self, event):
            self.send(Score(1))

    scene = start(Scored)
    ann = scene.join("ann", roundTrip=0.05, protocol=Answering)
    world = share(scene, ann)

    world.guard(world.room.close)
    scene.advance(1)

    assert [goals for goals, _ in ann.onServer.data["heard"]] == [1]
