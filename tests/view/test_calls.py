"""Mistakes in what a game's own code gives its client."""

import pytest

from netgame import GameClientFactory, Rooms

from .meadow import Meadow


class Matches(Meadow):
    rooms = {"match": Rooms(2)}


CALLS = {
    "quickMatch": "kind",
    "createRoom": "kind",
    "listRooms": "kind",
    "joinRoom": "code",
    "joinParty": "code",
    "sayToParty": "text",
    "say": "text",
}


@pytest.mark.parametrize("wrong", [None, 123456, b"ABCDEF", ["match"]])
def test_a_call_names_an_argument_that_is_not_text(startServer, wrong):
    ann = startServer(Matches).join()

    for call, argument in CALLS.items():
        with pytest.raises(TypeError) as raised:
            getattr(ann, call)(wrong)
        assert str(raised.value) == f"{call}: {argument} must be a str, not {wrong!r}"
    assert not ann.searching


def test_so_does_a_client_whose_name_is_not_text(network):
    with pytest.raises(TypeError, match="a client: name must be a str, not None"):
        GameClientFactory(network.process("ann"), Matches, None)
