"""Any YAML, through libyaml's parser, with kubectl's scalar rules and limits on depth and aliases."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

MAX_DEPTH = 100
FREE_ALIASED_VALUES = 1_000_000
MAX_ALIAS_EXPANSION = 100

_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "true yes on"), (False, "false no off"), (None, "null ~"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_NUMBER = re.compile(
    r"[-+]?(?:(?P<octal>0[0-7]{1,30})|(?P<integer>0|[1-9][0-9_]{0,30}|0x[0-9a-fA-F]{1,30}|0o[0-7]{1,30}|0b[01]{1,64})"
    r"|(?:[0-9]{1,30}\.[0-9]{0,30}|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?)"
)


def plain_scalar(text: str) -> Any:
    """Dates, `1:30` and `5e78901` stay text. So do `y` and `1e3`, which booleans and quantities accept as text."""
    if text in _WORDS:
        return _WORDS[text]
    number = _NUMBER.fullmatch(text)
    if number is None:
        return text
    if number["octal"]:
        return int(text, 8)
    return int(text.replace("_", ""), 0) if number["integer"] else float(text)


def parse_stream(text: str, *, aliases: bool = True) -> list[Any]:
    """Every document. Aliased values are shared, not copied. Raises yaml.YAMLError."""
    return list(_Builder(text, aliases).documents())


class _Builder:
    def __init__(self, text: str, aliases: bool) -> None:
        self._next: Any = yaml.CSafeLoader(text).get_event
        self._aliases = aliases
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._written = 0
        self._aliased = 0

    def documents(self) -> Iterator[Any]:
        while (event := self._next()) is not None:
            if type(event) is yaml.DocumentStartEvent:
                yield self._value(self._next(), 0)

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event)
        before = self._written + self._aliased
        self._written += 1
        value: Any
        if kind is yaml.ScalarEvent:
            self._written += len(event.value) // 64
            typed = event.implicit[0] or (event.tag or "").endswith((":int", ":float", ":bool", ":null"))
            value = plain_scalar(event.value) if typed else event.value
        elif depth >= MAX_DEPTH:
            raise _fault(f"nested more than {MAX_DEPTH} levels deep", event)
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(depth)
        else:
            value = []
            while type(item := self._next()) is not yaml.SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value, self._written + self._aliased - before
        return value

    def _alias(self, event: Any) -> Any:
        if not self._aliases or event.anchor not in self._anchors:
            raise _fault(f"the alias *{event.anchor} has no finished anchor before it", event)
        value, size = self._anchors[event.anchor]
        self._written += 1
        self._aliased += size
        if self._aliased > FREE_ALIASED_VALUES + MAX_ALIAS_EXPANSION * self._written:
            raise _fault(f"aliases expand the file more than {MAX_ALIAS_EXPANSION} times", event)
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            scalar = type(event) is yaml.ScalarEvent
            key = event.value if scalar and not event.anchor else self._value(event, depth + 1)
            if not isinstance(key, str):
                raise _fault("a key must be text. If this is a Helm template, render it with helm template", event)
            value = self._value(self._next(), depth + 1)
            if key == "<<" and scalar and event.implicit[0]:
                for part in value if isinstance(value, list) else [value]:
                    if not isinstance(part, dict):
                        raise _fault("only maps can be merged with <<", event)
                    merged = part | merged
            elif depth == 0 and key in own:
                raise _fault(f"{key} is given twice. Put a line with --- between two objects", event)
            else:
                own[key] = value
        return merged | own if merged else own


def _fault(problem: str, event: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
