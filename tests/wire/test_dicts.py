"""`dict[str, T]` on the wire."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netgame import Private, Record, RecordError, u8, u16
from netgame.wire.codec import Audience, codecFor
from netgame.wire.record import Malformed
from netgame.wire.values import Budget
from tests.games import Item, Mood


class Counts(Record):
    counts: dict[str, u8] = {}


class Shop(Record):
    stock: dict[str, Item] = {}
    shelves: list[dict[str, dict[str, Mood | None]]] = []
    notes: dict[str, list[bytes]] | None = None


def dicts(items):
    return st.dictionaries(st.text(), items, max_size=4)


def holding(kind):
    return type(Record)("Bag", (Record,), {"__annotations__": {"contents": kind}})


shops = st.builds(
    Shop,
    dicts(st.builds(Item, st.text(), st.lists(st.text(), max_size=2))),
    st.lists(dicts(dicts(st.none() | st.sampled_from(Mood))), max_size=2),
    st.none() | dicts(st.lists(st.binary(), max_size=2)),
)


@given(shops)
def test_any_dict_reads_back_as_written(shop):
    codec = codecFor(Shop)
    assert codec.decode(codec.encode(shop)) == shop


@given(st.dictionaries(st.text(), st.integers(0, 255)), st.data())
def test_equal_dicts_have_the_same_bytes_and_arrive_sorted(counts, data):
    codec, shuffled = codecFor(Counts), dict(data.draw(st.permutations(list(counts.items()))))
    assert codec.encode(Counts(shuffled)) == codec.encode(Counts(counts))
    assert list(codec.quantize(Counts(shuffled)).counts) == sorted(counts)


@given(shops, st.data())
def test_damaged_bytes_are_malformed_or_a_valid_record(shop, data):
    codec = codecFor(Shop, Audience.INPUT)
    damaged = bytearray(codec.encode(shop))
    damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    try:
        read = codec.decode(bytes(damaged[: data.draw(st.just(None) | st.integers(0, len(damaged)))]))
    except Malformed:
        return
    assert codec.decode(codec.encode(read)) == read


def test_many_keys_and_long_ones():
    record = Counts({"k" * length: length % 256 for length in range(300)})
    assert codecFor(Counts).quantize(record) == record


@pytest.mark.parametrize(
    "data",
    [b"\2\1a\1\1a\2", b"\2\1b\1\1a\2", b"\2\0\1\0\2", b"\2\1\xfe\1\1\xff\2"],
    ids=["repeated", "out of order", "empty twice", "alike once decoded"],
)
def test_keys_must_rise(data):
    assert codecFor(Counts).decode(b"\2\0\1\1a\2") == Counts({"": 1, "a": 2})
    with pytest.raises(Malformed, match="repeated or out of order"):
        codecFor(Counts).decode(data)


def test_keys_at_any_depth_spend_a_clients_budget():
    codec, budget = codecFor(Shop, Audience.INPUT), Budget(7)
    data = codec.encode(Shop(shelves=[{"top": {"left": None, "right": None}}]))
    codec.decode(data, 0, budget)
    assert budget.left == 3
    with pytest.raises(Malformed, match="too many"):
        codec.decode(data, 0, budget)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (Counts({"gold": 300}), "Counts.counts['gold']: 300 is not between 0 and 255"),
        (Counts({"a": 1, 5: 1}), "Counts.counts: the key 5 is int, not str"),
        (Counts({"\ud800": 1}), r"Counts.counts: the key '\ud800' is not valid Unicode"),
        (Counts([("a", 1)]), "Counts.counts: [('a', 1)] is list, not dict"),
        (Shop({"axe": Item("axe", [3])}), "Shop.stock['axe'].tags[0]: 3 is int, not str"),
        (Shop(shelves=[{"a": {"b\n": 1}}]), r"Shop.shelves[0]['a']['b\n']: 1 is int, not Mood"),
    ],
)
def test_a_wrong_value_is_named_by_its_key(record, message):
    with pytest.raises(RecordError) as error:
        codecFor(type(record)).encode(record)
    assert str(error.value) == message


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (dict[int, u8], "keys must be str"),
        (dict, r"dict cannot be sent; .* dict\[str, T\]"),
        (dict[str, object], "object cannot be sent"),
        (dict[str, Private[u8]], "put Private"),
    ],
)
def test_a_dict_that_cannot_be_sent_is_named(kind, message):
    with pytest.raises(RecordError, match=f"Bag.contents: .*{message}"):
        codecFor(holding(kind))


def test_clone_shares_nothing():
    shop = Shop({"axe": Item("axe", [])}, [{"top": {}}])
    clone = codecFor(Shop).clone(shop)
    clone.stock["axe"].tags.append("old")
    clone.shelves[0]["top"]["left"] = None
    assert shop == Shop({"axe": Item("axe", [])}, [{"top": {}}]) != clone


def test_private_field_in_a_dict_is_hidden():
    class Card(Record):
        face: Private[u8]

    Hand = holding(dict[str, Card])
    public = codecFor(Hand, Audience.PUBLIC)
    assert public.hidesFields and not codecFor(Hand, Audience.OWNER).hidesFields
    assert public.quantize(Hand({"left": Card(7)})) == Hand({"left": Card(0)})


def test_description_tells_the_types_apart():
    kinds = u8, list[u8], dict[str, u8], dict[str, u16], dict[str, u8 | None], dict[str, u8] | None
    assert len({codecFor(holding(kind)).description for kind in kinds}) == len(kinds)
