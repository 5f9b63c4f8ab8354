import json
from collections import Counter

from netgame.ex0 import Ex0
from netgame.ex0.messages import Order, WeaponAction, WeaponCommand
from netgame.game.schema import schemaOf
from netgame.protocol import v1
from netgame.protocol.packet import Packet
from netgame.transport.channel import frame
from netgame.wire.values import Budget

SCHEMA = schemaOf(Ex0)
PACKETS = {
    (kind.RELIABLE, kind.TYPE): kind
    for kind in vars(v1).values()
    if isinstance(kind, type) and issubclass(kind, Packet) and hasattr(kind, "TYPE")
}


def state(data):
    return data and data[:1] + SCHEMA.publicState.encode(SCHEMA.publicState.decode(data, 1))


def rebuild(packet):
    """Take apart even the variable parts of a packet, and put it together again."""
    match packet:
        case v1.CurrentPlayersInfo():
            entries = [each and each._replace(state=state(each.state)) for each in packet.entries(13)]
            assert len(entries) == 16
            return packet.of(entries)
        case v1.ServerUpdate(number):
            slots = [b"\1" + state(each) if each else b"\0" for each in packet.states(13)]
            assert len(slots) == 16
            return v1.ServerUpdate(number, b"".join(slots))
        case v1.PlayerJoinedTeam(id, team, data):
            return v1.PlayerJoinedTeam(id, team, state(data))
        case v1.Ping(token):
            return v1.Ping(token, packet.table(packet.seconds()))
        case v1.ClientCommand(newest, series, countLessOne, data):
            moves = [SCHEMA.command.read(data, 6 * index)[0] for index in range(countLessOne + 1)]
            return v1.ClientCommand(newest, series, countLessOne, b"".join(map(SCHEMA.command.encode, moves)))
        case WeaponCommand() | WeaponAction():
            return packet.__replace__(detail=Order.read(packet).detail)
    return packet


def test_every_packet_of_a_recorded_match_is_written_back_as_it_was_read(ex0Data):
    seen = Counter()
    for line in (ex0Data / "match.jsonl").read_text().splitlines():
        record = json.loads(line)
        data, reliable = bytes.fromhex(record["hex"]), record["channel"] == "tcp"
        packet = data[2:] if reliable else data
        if kind := PACKETS.get((reliable, packet[0])):
            written = rebuild(kind.unpack(packet)).pack()
        else:
            written = SCHEMA.messages.pack(
                rebuild(SCHEMA.messages.read(packet, reliable, Budget(), True)), True
            )
        if kind is v1.ClientCommand:  # The C++ client writes true as 0xFF.
            data = bytes(min(byte, 1) if at > 3 and at % 6 == 5 else byte for at, byte in enumerate(data))
        assert (frame(written) if reliable else written) == data
        seen[reliable, packet[0]] += 1

    assert set(seen) == set(PACKETS) - {(True, 3)} | {(True, 40), (False, 3), (False, 4)}


def test_a_name_length_is_clamped_to_the_packet():
    assert v1.LocalPlayerInfo.unpack(b"\x1e\xffabc\x14\x14").name == "abc"
