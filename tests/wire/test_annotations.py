"""A field may have the name of its type, however Python evaluates annotations."""

import sys
from types import ModuleType

import pytest

from netgame import angle, f32
from netgame.wire.record import Field, fieldsOf

CLASSES = {
    "plain": "class Aim(Record):\n angle: angle\n other: angle",
    "default": "class Aim(Record):\n angle: angle = 1.0\n other: angle = 2.0",
    "local": "def make():\n class Aim(Record):\n  angle: angle\n  other: angle\n return Aim\nAim = make()",
    "subclass": "class Base(Record):\n angle: angle = 1.0\nclass Aim(Base):\n other: angle = 2.0",
    "thing": "class Aim(Thing):\n angle: angle\n other: angle",
}


@pytest.fixture(params=["", "from __future__ import annotations"], ids=["default", "strings"])
def declare(request, monkeypatch):
    def declare(source):
        module = ModuleType("aiming")
        monkeypatch.setitem(sys.modules, "aiming", module)
        exec(f"{request.param}\nfrom netgame import *\n{source}", vars(module))
        return module.Aim

    return declare


@pytest.mark.parametrize("source", CLASSES.values(), ids=CLASSES)
def test_a_field_may_be_named_after_its_type(declare, source):
    assert fieldsOf(declare(source)) == (Field.of("angle", angle), Field.of("other", angle))


def test_such_a_field_keeps_its_default_and_may_be_optional(declare):
    Aim = declare("class Aim(Record):\n angle: angle | None = None\n f32: f32 = 2.0")

    assert Aim() == Aim(None, 2.0)
    assert fieldsOf(Aim) == (Field.of("angle", angle | None), Field.of("f32", f32))


def test_a_property_may_be_named_after_a_type(declare):
    Aim = declare(
        "class Aim(Record):\n facing: angle\n"
        " @property\n def angle(self): return self.facing\n"
        " @angle.setter\n def angle(self, value): self.facing = value"
    )

    assert Aim(1.0).angle == 1.0
    assert fieldsOf(Aim) == (Field.of("facing", angle),)


def test_the_body_still_sees_its_own_names(declare):
    Aim = declare(
        "class Aim(Record):\n class Part(Record): pass\n part: Part\n range: f32 = 2.0\n far: f32 = range * 2"
    )

    assert (fieldsOf(Aim)[0].kind, Aim(Aim.Part()).far) == (Aim.Part, 4.0)
