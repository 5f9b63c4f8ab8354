"""YAML, read so that every mistake is reported with its place."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TypeVar

import yaml

from netgame.util.address import Address
from netgame.util.errors import SetupError
from netgame.util.trust import parseEach

MAX_NUMBER = 1e300

_KEPT_TAGS = {f"tag:yaml.org,2002:{kind}" for kind in ("null", "bool", "merge")}
_TIGHT_COMMENT = re.compile(r"[ \t]+#[^\s\0]")

T = TypeVar("T")


class _Loader(yaml.SafeLoader):
    """Reads numbers, dates and keys as text, and refuses a key that is given twice.

    YAML 1.1 takes `0100` for 64 and `1:30` for 90, so it is left to `Node.number` to read a number.
    """

    def resolve(self, kind: type, value: str | None, implicit: object) -> object:  # type: ignore[override, unused-ignore]
        tag = super().resolve(kind, value, implicit)  # type: ignore[call-overload, unused-ignore]
        return self.DEFAULT_SCALAR_TAG if kind is yaml.ScalarNode and tag not in _KEPT_TAGS else tag

    def construct_document(self, node: yaml.Node) -> object:
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if key.value == "password" and (problem := _passwordProblem(value)):
                raise SetupError(f"password: {problem}")
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, object]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                key.tag = "tag:yaml.org,2002:str"
                if key.value in seen:
                    problem = f'"{key.value}" is given twice; remove or rename one'
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _passwordProblem(node: yaml.Node) -> str | None:
    """A password that YAML reads as less than was typed would leave the server open, or nearly."""
    if node.tag.endswith(":null"):
        return "has no value; put the password in quotes, or remove the key to have none"
    if not isinstance(node, yaml.ScalarNode) or node.style:
        return None
    start, end, text = node.start_mark.index, node.end_mark.index, node.start_mark.buffer or ""
    if text[start] == "&" or _TIGHT_COMMENT.match(text, end):
        return "YAML would drop the part that starts with # or &; put the password in quotes"
    return None


def readYaml(path: Path) -> object:
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except SetupError as error:
        raise SetupError(f"{path}: {error}") from None
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}; name the cluster's file with --config") from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        # Pasted from a web page, it looks just like a space.
        hint = "; replace the no-break spaces in it" if "\xa0".encode() in path.read_bytes() else ""
        raise SetupError(f"{path}: {place}not valid YAML: {error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        raise SetupError(f"{path}: byte {error.position}: not text; save the file as UTF-8") from None
    except Exception as error:  # PyYAML lets through whatever a tag's own constructor raises.
        raise SetupError(f"{path}: a value cannot be read ({error}); put it in quotes") from None


@dataclass
class Node:
    """A value in a document. Each method returns it as one type, or raises SetupError."""

    value: object
    source: str
    place: str = ""

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> Node:
        value = self.value.get(key) if isinstance(self.value, dict) else None
        return Node(value, self.source, f"{self.place}.{key}" if self.place else key)

    def fail(self, problem: str) -> NoReturn:
        line = ": ".join(filter(None, (self.source, self.place, problem)))
        raise SetupError(" ".join(line.splitlines()))

    def expected(self, what: str) -> NoReturn:
        self.fail(f"expected {what}, not {self.value!r:.60}" if self else f"missing; give {what}")

    def fields(self, *known: str) -> None:
        if not isinstance(self.value, dict):
            self.expected(f"a mapping with the keys {', '.join(known)}")
        for key in self.value:
            if key not in known:
                self[str(key)].fail(f"unknown key (there are: {', '.join(known)})")

    def entries(self) -> dict[str, Node]:
        if not isinstance(self.value, dict) or not self.value:
            self.expected("a mapping with at least one name")
        return {str(key): self[key] for key in self.value}

    def items(self) -> list[Node]:
        if not isinstance(self.value, list | tuple):
            self.expected("a list")
        return [Node(item, self.source, f"{self.place}[{i}]") for i, item in enumerate(self.value)]

    def oneOrMore(self) -> list[Node]:
        return self.items() if isinstance(self.value, list) and self.value else [self]

    def each(self, parse: Callable[[str], T]) -> tuple[T, ...]:
        items = self.oneOrMore() if self.value else []
        return parseEach(parse, [item.text() for item in items], f"{self.source}: {self.place}")

    def text(self) -> str:
        if not isinstance(self.value, str) or not self.value or "\0" in self.value:
            self.expected("text (in quotes, if it looks like something else)")
        return self.value

    def lookUp(self, kind: str, known: Mapping[str, T]) -> T:
        if self.value not in known:
            self.fail(f'no {kind} named "{self.value}" (there are: {", ".join(known) or "none"})')
        return known[str(self.value)]

    def optionalText(self) -> str | None:
        return self.text() if self else None

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            self.expected("true or false")
        return self.value

    def number(self, default: float | None = None) -> float:
        value = self.value if self else default
        if isinstance(value, str):
            with suppress(ValueError):
                value = int(value, 0) if re.match("[-+]?0[xob]", value) else float(value)
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < MAX_NUMBER:
            self.expected("a finite number")
        return float(value)

    def address(self) -> Address:
        try:
            address = Address.parse(self.value if isinstance(self.value, str) else "")
        except ValueError:
            self.expected('an address such as "127.0.0.1:25045" or "[::1]:25045"')
        if not address.port:
            self.expected("a port from 1 to 65535")
        return address
