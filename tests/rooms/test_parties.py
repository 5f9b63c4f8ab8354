"""Friends who go from room to room together."""

from netgame import GameServerProtocol, RefusalCode, events

from .arena import Arena, Town, ask, do, joinAll, names, party, refusals, share


def members(client):
    return [each.name for each in client.party.members]


def test_party_has_a_code_a_leader_and_a_successor(start):
    scene = start(Arena)
    ann, ben, cat = joinAll(scene, "ann ben cat")
    party(scene, ann, ben, cat)

    assert [(e.name, e.isLeader, e.isMe) for e in ben.party.members] == [
        ("ann", True, False),
        ("ben", False, True),
        ("cat", False, False),
    ]
    assert [each.uuid for each in ben.onServer.party.members] == [e.factory.uuid for e in (ann, ben, cat)]
    ann.leaveParty()
    scene.advance(0.2)
    assert (ann.received(events.PartyChanged)[-1], members(cat)) == (
        events.PartyChanged(None, ()),
        ["ben", "cat"],
    )
    ben.process.kill()
    scene.advance(0.2)
    assert [(each.name, each.isOnline) for each in cat.party.members] == [("cat", True), ("ben", False)]
    scene.advance(62)
    assert members(cat) == ["cat"]


def test_member_who_reconnects_is_still_in_the_party(start):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben")
    party(scene, ann, ben)

    ben.process.kill()
    scene.advance(10)
    ben = scene.join("ben")
    scene.advance(100)

    assert members(ben) == ["ann", "ben"] and all(each.isOnline for each in ann.party.members)


def test_party_chat_reaches_members_wherever_they_are_and_passes_the_protocol(start):
    class Polite(GameServerProtocol):
        def partyChatReceived(self, text):
            super().partyChatReceived(text.replace("darn", "****"))

    scene = start(Arena, Polite)
    ann, ben, cat = joinAll(scene, "ann ben cat")
    share(scene, ben, cat)
    party(scene, ann, ben)

    ben.sayToParty("darn it")
    scene.advance(0.2)
    ann.say("in the menu")
    scene.advance(0.2)

    lines = [events.PartyChat("ben", "**** it"), events.PartyChat("ann", "in the menu")]
    assert [each.received(events.PartyChat) for each in (ann, ben, cat)] == [lines, lines, []]


def test_party_lasts_from_match_to_match_and_is_known_in_joined(start):
    class Noting(Arena):
        def joined(self, player):
            parties.append(player.party.code)

    scene, parties = start(Noting), []
    ann, ben = joinAll(scene, "ann ben")
    party(scene, ann, ben)

    first = ask(scene, ann, "quickMatch", "duel")
    scene.rooms[first].room.close()
    scene.advance(0.5)
    second = ask(scene, ann, "quickMatch", "duel")
    rematch = ask(scene, ann, "createRoom", "duel")

    assert [each.code for each in ben.received(events.RoomEntered)] == [first, second, rematch]
    assert parties == [ann.party.code] * 6 and list(scene.rooms) == [rematch]
    assert len(ben.received(events.PartyChanged)) == 1 and not refusals(ben)


def test_party_gets_all_of_its_seats_or_none(start):
    scene = start(Arena)
    ann, ben, cat, dan = joinAll(scene, "ann ben cat dan")
    world = share(scene, dan)
    party(scene, ann, ben)

    assert ask(scene, ann, "joinRoom", world.room.code) is RefusalCode.ROOM_FULL
    assert refusals(ben) == [RefusalCode.ROOM_FULL] and world.room.taken == 1
    party(scene, ann, cat)
    assert ask(scene, ann, "quickMatch", "duel") is RefusalCode.PARTY_TOO_LARGE


def test_veto_of_one_member_stops_the_whole_party(start):
    class Strict(Arena):
        def vetoRoom(self, player, request):
            return f"{player.name} is suspended." if player.name == "ben" else None

    scene = start(Strict)
    ann, ben = joinAll(scene, "ann ben")
    party(scene, ann, ben)

    assert ask(scene, ann, "createRoom", "duel") is RefusalCode.VETOED
    assert (ann.events[-1].reason, scene.rooms) == ("ben is suspended.", {})


def test_only_the_leader_chooses_but_a_member_may_follow(start):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben")
    party(scene, ann, ben)

    assert ask(scene, ben, "quickMatch", "duel") is RefusalCode.NOT_LEADER
    code = ask(scene, ann, "createRoom", "duel")
    ben.leaveRoom()
    scene.advance(0.5)
    assert ask(scene, ben, "joinRoom", code) == code


def test_leader_who_quits_cannot_pull_the_others_out_of_their_match(start):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben")
    party(scene, ann, ben)
    code = ask(scene, ann, "createRoom", "duel")

    ann.leaveRoom()

    assert ask(scene, ann, "quickMatch", "match") is RefusalCode.MEMBER_BUSY and ben.room.code == code


def test_change_of_the_party_ends_its_search(start):
    scene = start(Arena)
    ann, ben, cat = joinAll(scene, "ann ben cat")
    party(scene, ann, ben)
    ann.quickMatch("match")
    scene.advance(1)
    assert ben.searching

    party(scene, ann, cat)
    scene.advance(10)

    assert refusals(ann) == refusals(ben) == [RefusalCode.PARTY_CHANGED] and scene.rooms == {}


def test_members_who_reach_the_door_at_once_get_one_room_and_another_party_its_own(start):
    class Doors(Town):
        def tick(self, world):
            for player in world.playing:
                if not world.room and isOpen:
                    world.openRoom("match", player)

    scene, isOpen = start(Doors), False
    ann, ben, cat, dan = joinAll(scene, "ann ben cat dan")
    party(scene, ann, ben), party(scene, cat, dan)

    isOpen = True
    scene.advance(2)
    ben.leaveRoom()
    scene.advance(12)

    assert sorted(names(each.playing) for each in scene.rooms.values()) == [["ann", "ben"], ["cat", "dan"]]
    assert len(ben.received(events.RoomEntered)) == 2 and not sum(map(refusals, (ann, ben, cat, dan)), [])


def test_game_opens_a_room_for_a_party(start):
    scene = start(Town)
    ann, ben = joinAll(scene, "ann ben")
    party(scene, ann, ben)

    do(scene, ben, lambda player: player.world.openRoom("duel", player.party))
    scene.advance(1)

    assert ann.room.code == ben.room.code and scene.rooms[ann.room.code].room.private


def test_wrong_code_and_full_party_are_refused(start):
    scene = start(Arena)
    leader, *others, last = joinAll(scene, " ".join("abcdefghijklmnopq"))
    party(scene, leader, *others)

    assert ask(scene, last, "joinParty", "nonsense") is RefusalCode.NO_SUCH_PARTY
    assert ask(scene, last, "joinParty", leader.party.code.lower()) is RefusalCode.PARTY_FULL


def test_leader_who_drops_leads_again_on_their_return(start):
    scene = start(Arena)
    ann, ben = joinAll(scene, "ann ben")
    party(scene, ann, ben)
    ann.process.kill()
    scene.advance(1)
    assert ben.party.members[0].name == "ben"

    scene.join("ann")
    scene.advance(1)

    assert [each.name for each in ben.party.members] == ["ann", "ben"]
