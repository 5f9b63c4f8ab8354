import math
import struct
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netgame import Between, Private, Record, RecordError, Rounded, Unsent, angle, axis, f32, i16, u8
from netgame.util.ratelimit import TokenBucket
from netgame.wire.codec import Audience, codecFor
from netgame.wire.quantized import QuantizedCodec
from netgame.wire.record import Malformed
from tests.games import Item, Mood


class Everything(Record):
    small: u8
    signed: i16
    real: f32
    flag: bool
    text: str
    raw: bytes
    mood: Mood
    items: list[Item]
    maybe: u8 | None


class Secretive(Record):
    code: Private[u8]
    x: f32
    speed: Unsent[float] = 0.0


class Input(Record):
    steer: axis = 0
    aim: angle = 0.0
    power: f32 = 0.0


everythings = st.builds(
    Everything,
    st.integers(0, 255),
    st.integers(-32768, 32767),
    st.floats(-(2.0**100), 2.0**100, width=32),
    st.booleans(),
    st.text(max_size=400),
    st.binary(max_size=400),
    st.sampled_from(Mood),
    st.lists(st.builds(Item, st.text(), st.lists(st.text()))),
    st.none() | st.integers(0, 255),
)


@given(everythings)
def test_any_record_reads_back_as_written(record):
    codec = codecFor(Everything)
    assert codec.decode(codec.encode(record)) == record


@given(everythings, st.data())
def test_damaged_bytes_are_malformed_or_a_valid_record(record, data):
    codec = codecFor(Everything, Audience.INPUT)
    damaged = bytearray(codec.encode(record))
    damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    try:
        read = codec.decode(bytes(damaged[: data.draw(st.integers(0, len(damaged)))]))
    except Malformed:
        return
    assert codec.decode(codec.encode(read)) == read


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"small": 300}, "Everything.small: 300 is not between 0 and 255"),
        ({"small": 1.5}, "Everything.small: 1.5 is float, not int"),
        ({"real": math.nan}, "Everything.real: nan is not between"),
        ({"real": 1e39}, "Everything.real: 1e+39 is not between"),
        ({"text": 5}, "Everything.text: 5 is int, not str"),
        ({"mood": "calm"}, "Everything.mood: 'calm' is str, not Mood"),
        ({"items": [Item("a", ["b", 3])]}, "Everything.items[0].tags[1]: 3 is int, not str"),
    ],
)
def test_a_wrong_value_is_named(change, message):
    record = codecFor(Everything).zero().__replace__(**change)
    with pytest.raises(RecordError) as error:
        codecFor(Everything).encode(record)
    assert str(error.value).startswith(message)


@pytest.mark.parametrize("record", [Input(steer=2), Input(aim=math.inf), Input(power="1"), Input(steer=None)])
def test_a_wrong_value_is_named_in_a_record_of_numbers_too(record):
    with pytest.raises(RecordError, match=r"Input\.(steer|aim|power): "):
        codecFor(Input).encode(record)


def test_a_type_that_cannot_be_sent_is_named():
    class Bag(Record):
        contents: set[str]

    with pytest.raises(RecordError, match="Bag.contents: set cannot be sent"):
        codecFor(Bag)


def test_each_audience_gets_its_own_fields():
    record = Secretive(7, 1.5, 0.1)
    seen = {each: codecFor(Secretive, each).quantize(record) for each in Audience}
    assert seen[Audience.FULL] == record
    assert seen[Audience.OWNER] == Secretive(7, 1.5, 0.0)
    assert seen[Audience.PUBLIC] == Secretive(0, 1.5, 0.0)
    assert codecFor(Secretive, Audience.PUBLIC).encode(record) == struct.pack(">f", 1.5)


@pytest.mark.parametrize(
    "values", [(2, 0, 0), (0, math.nan, 0), (0, math.inf, 0), (0, 0, -math.inf), (0, 0, 1e30)]
)
def test_input_out_of_range_is_refused(values):
    with pytest.raises(Malformed):
        codecFor(Input, Audience.INPUT).decode(struct.pack(">bff", *values))


@given(st.floats(allow_nan=False, allow_infinity=False, width=32))
def test_an_angle_from_a_client_is_small_and_never_denormal(aim):
    codec = codecFor(Input, Audience.INPUT)
    read = codec.decode(struct.pack(">bff", 0, aim, 0))
    assert read.aim == 0 or 1e-30 < abs(read.aim) < 1024
    assert read.aim == aim or not 1e-12 < abs(aim) < 1024
    assert codec.quantize(read) == read


def test_a_bound_that_is_no_32_bit_float_still_admits_itself():
    class Throttle(Record):
        share: Annotated[f32, Between(0, 0.1)]

    codec = codecFor(Throttle, Audience.INPUT)
    assert codec.quantize(codec.quantize(Throttle(0.1))).share == pytest.approx(0.1)


def test_a_glimpse_rounds_what_is_marked():
    class Seen(Record):
        x: Annotated[f32, Rounded(0.5)]
        aim: Annotated[angle, Rounded()]
        hp: u8

    quantizedState = QuantizedCodec(Seen)
    data = quantizedState.encode(Seen(-10.3, -0.5, 9))
    seen, end = quantizedState.read(data, 0)
    assert (seen.x, seen.hp, end) == (-10.5, 9, 4)
    assert seen.aim == pytest.approx(math.tau - 0.5, abs=0.013)


def test_decoding_takes_list_items_from_a_token_bucket():
    class Bag(Record):
        items: list[u8]

    codec, bucket = codecFor(Bag), TokenBucket(0, 5)
    data = codec.encode(Bag([1, 2, 3]))
    assert codec.decode(data, 0, bucket) == Bag([1, 2, 3]) and bucket.left == 2
    with pytest.raises(Malformed, match="too many list items"):
        codec.decode(data, 0, bucket)
