"""A fast path for the block style that kubectl prints.

An entry of a block can be parsed apart from its neighbours, and in a dump most entries repeat to the letter. So this
splits the text by indentation and parses each distinct entry once. An entry that is not plainly simple goes to libyaml,
and so does the whole text if its entries turn out not to stand alone.
"""

import re
from collections import defaultdict
from functools import cache
from typing import Any

import yaml

from kubeplace.model.reading.yaml_events import MAX_DEPTH, parse_stream, plain_scalar

_WORD = r"[A-Za-z0-9_/](?:[!\"$-9;-~]++|:(?=[!-~]))*+"
_SCALAR = rf"(?P<plain>{_WORD}(?: {_WORD})*+)|\"(?P<quoted>[ !#-\[\]-~]*)\"|(?P<empty>\{{\}}|\[\])"
_ONE_VALUE = re.compile(_SCALAR)
_ENTRY = re.compile(rf"(?P<key>{_WORD}):(?: (?:{_SCALAR})\Z|\n(?P<indent> *)(?=- |{_WORD}:[ \n]))")
_BLOCK = re.compile(rf"- |{_WORD}:[ \n]")
_LEADING_COMMENTS = re.compile(r"\A(?:(?:#[ -~]*)?\n)*+")
_MAX_CACHED_LENGTH = 2**13
_MAX_CACHED_ENTRIES = 2**14


class _Entangled(Exception):
    """The text cannot be parsed entry by entry."""


def parse_yaml(text: str) -> list[Any]:
    """Every document, as `parse_stream` gives them. Equal parts may be the same object. Raises yaml.YAMLError."""
    parser = _BlockParser()
    try:
        parts = text.replace("\r\n", "\n").replace("\r", "\n").removeprefix("---\n").split("\n---\n")
        return [document for part in parts for document in parser.documents(part)]
    except (_Entangled, yaml.YAMLError):
        return parse_stream(text)


@cache
def _boundary(indent: int, sequence: bool) -> re.Pattern[str]:
    # A sequence may stand at the indentation of its own key, so in a mapping a dash starts no entry.
    return re.compile("\n" + " " * indent + (r"(?=[^ \n#])" if sequence else r"(?=[^ \n#-]|-[^ \n])"))


def _scalar(match: re.Match[str]) -> Any:
    if match["plain"]:
        return plain_scalar(match["plain"])
    return match["quoted"] if not match["empty"] else {} if match["empty"] == "{}" else []


class _BlockParser:
    def __init__(self) -> None:
        self._known: dict[int, dict[str, Any]] = defaultdict(dict)

    def documents(self, text: str) -> list[Any]:
        body = _LEADING_COMMENTS.sub("", text, count=1)
        if _BLOCK.match(body):
            return [self._block(body.removesuffix("\n"), 0)]
        return parse_stream(text + "\n", aliases=False)

    def _block(self, text: str, indent: int) -> Any:
        """A mapping or a sequence whose first line has lost its indentation."""
        if indent > MAX_DEPTH // 2:
            raise _Entangled
        sequence = text.startswith("- ")
        known = self._known[indent]
        entries = []
        for part in _boundary(indent, sequence).split(text):
            if sequence and not part.startswith("- "):
                raise _Entangled
            entry = known.get(part)
            if entry is None:
                entry = self._item(part, indent) if sequence else self._pair(part, indent)
                if len(part) < _MAX_CACHED_LENGTH:
                    if len(known) > _MAX_CACHED_ENTRIES:
                        known.clear()
                    known[part] = entry
            entries.append(entry)
        if sequence:
            return entries
        mapping = dict(entries)
        if len(mapping) != len(entries) and indent == 0:
            raise _Entangled
        return mapping

    def _item(self, text: str, indent: int) -> Any:
        if _BLOCK.match(text, 2):
            return self._block(text[2:], indent + 2)
        simple = _ONE_VALUE.fullmatch(text, 2)
        return _scalar(simple) if simple else _alone(text, indent, list)[0]

    def _pair(self, text: str, indent: int) -> tuple[str, Any]:
        match = _ENTRY.match(text)
        if match is None:
            if text.startswith(("<<", "?", ":", "{", "---", "...", "%")):
                raise _Entangled
            pair: tuple[str, Any] = _alone(text, indent, dict).popitem()
            return pair
        if match["indent"] is None:
            return match["key"], _scalar(match)
        if len(match["indent"]) < indent:
            raise _Entangled
        return match["key"], self._block(text[match.end() :], len(match["indent"]))


def _alone(text: str, indent: int, container: type[list[Any] | dict[str, Any]]) -> Any:
    documents = parse_stream(" " * indent + text + "\n", aliases=False)
    if len(documents) != 1 or type(documents[0]) is not container or len(documents[0]) != 1:
        raise _Entangled
    return documents[0]
