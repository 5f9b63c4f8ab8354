"""A player's state as JSON that a later version of the game can read.

Fields and enums go by name. A field that the save lacks takes its default, and one that the game lacks is
written back as it was.
"""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import Enum

import msgspec

from netgame.simulation.listmatch import matchItems
from netgame.util.gamejson import Json, JsonObject
from netgame.wire.codec import Codec
from netgame.wire.record import Record
from netgame.wire.values import Bytes, Choice, Dict, List, Number, Optional, Value

Fields = Mapping[str, Value]


class SavedState:
    """One player's state as it was loaded. Their SavedPlayer owns it.

    `format1` has the paths of the parts that are as 0.1.0 wrote them, with enums by value; "" is all of it.
    """

    def __init__(self, fields: Fields, json: JsonObject, format1: Sequence[str]) -> None:
        self.json = json
        self.format1 = format1
        #: The paths of the fields that the game no longer has.
        self.unknown: set[str] = set()
        self._fields = fields

    def read(self) -> JsonObject:
        """The fields that the save has. A value that does not fit is left as it is, for the codec to name."""
        return self._readFields(self._fields, self.json, "")

    def write(self, state: Record) -> tuple[JsonObject, Sequence[str]]:
        """The JSON, and its `format1`."""
        json = self._writeFields(self._fields, state, self.json if self.unknown else {}, "")
        return json, sorted(filter(self._isFormat1, self.unknown))

    def _isFormat1(self, path: str) -> bool:
        return any(each in ("", path) or path.startswith((f"{each}.", f"{each}[")) for each in self.format1)

    def _readFields(self, fields: Fields, json: JsonObject, path: str) -> JsonObject:
        self.unknown.update(path + name for name in json if name not in fields)
        known = [name for name in fields if name in json]
        return {name: self._read(fields[name], json[name], path + name) for name in known}

    def _read(self, kind: Value, json: Json, path: str) -> Json:
        if isinstance(kind, Optional):
            return None if json is None else self._read(kind.item, json, path)
        if isinstance(kind, List) and isinstance(json, list):
            return [self._read(kind.item, each, f"{path}[]") for each in json]
        if isinstance(kind, Dict) and isinstance(json, dict):
            return {key: self._read(kind.item, each, f"{path}[]") for key, each in json.items()}
        if isinstance(kind, Choice):
            return self._member(kind.kind, json, self._isFormat1(path))
        if isinstance(kind, Codec) and (named := _byName(kind, json)) is not None:
            return kind.withDefaults(self._readFields(kind.fields, named, f"{path}."))
        if isinstance(kind, Bytes) and kind.kind is bytes:
            text = json.get("base64") if isinstance(json, dict) else json if self._isFormat1(path) else None
            with suppress(msgspec.ValidationError):
                return msgspec.convert(text, bytes)
        elif isinstance(kind, Number):
            with suppress(msgspec.ValidationError):
                return msgspec.convert(json, kind.kind, strict=False)
        return json

    def _member(self, kind: type[Enum], json: Json, byValue: bool) -> Json:
        for member in kind if byValue else ():
            with suppress(TypeError):
                if msgspec.json.decode(msgspec.json.encode(member.value)) == json:
                    return member
        return kind.__members__.get(json, json) if isinstance(json, str) else json

    def _writeFields(self, fields: Fields, record: Record, old: JsonObject, path: str) -> JsonObject:
        return old | {
            name: self._write(kind, getattr(record, name), old.get(name), path + name)
            for name, kind in fields.items()
        }

    def _write(self, kind: Value, value: Json, old: Json, path: str) -> Json:
        if isinstance(kind, Optional):
            return None if value is None else self._write(kind.item, value, old, path)
        if isinstance(kind, List):
            path = f"{path}[]"
            hasUnknown = isinstance(old, list) and any(each.startswith(path) for each in self.unknown)
            olds = old if hasUnknown else []
            earlier = matchItems(value, [self._read(kind.item, each, path) for each in olds]) if olds else {}
            return [
                self._write(kind.item, each, olds[earlier[index]] if index in earlier else None, path)
                for index, each in enumerate(value)
            ]
        if isinstance(kind, Dict):
            old = old if isinstance(old, dict) else {}
            return {
                key: self._write(kind.item, value[key], old.get(key), f"{path}[]") for key in sorted(value)
            }
        if isinstance(kind, Codec):
            return self._writeFields(kind.fields, value, _byName(kind, old) or {}, f"{path}.")
        return asJson(value)


def asJson(value: Json) -> Json:
    """With enums and bytes, at any depth, as a save holds them."""
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, bytes):
        return {"base64": b64encode(value).decode()}
    if isinstance(value, dict):
        return {key: asJson(each) for key, each in value.items()}
    return [asJson(each) for each in value] if isinstance(value, list) else value


def _byName(codec: Codec[Record], json: Json) -> JsonObject | None:
    """A record's JSON by field name. Format 1 followed msgspec's options `array_like` and `rename`."""
    names, config = codec.cls.__struct_fields__, codec.cls.__struct_config__
    if isinstance(json, list) and config.array_like:
        return dict(zip(names, json[config.tag is not None :], strict=False))
    renamed: dict[str, str] = dict(zip(codec.cls.__struct_encode_fields__, names, strict=True))
    return {renamed.get(key) or key: each for key, each in json.items()} if isinstance(json, dict) else None
