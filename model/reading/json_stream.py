"""JSON documents in a row. A list's items are parsed one at a time, so that a large dump is never in memory twice."""

import json
import re
from collections.abc import Callable
from typing import Any

_SPACE = re.compile(r"[ \t\r\n]*")
# `kubectl cluster-info dump` prints the containers' logs between its documents.
_LOGS_START, _LOGS_END = "==== START logs for ", re.compile(r"==== END logs for .* ====")
_parse = json.JSONDecoder().raw_decode


def parse_json(text: str, convert_item: Callable[[Any, dict[str, Any]], Any]) -> list[Any]:
    """Every document. Each of a document's `items` is replaced with `convert_item(item, the fields before it)`."""
    cursor = _Cursor(text)
    documents: list[Any] = []
    while cursor.skip_space() < len(text):
        if text.startswith(_LOGS_START, cursor.position) and (end := _LOGS_END.search(text, cursor.position)):
            cursor.position = end.end()
        elif cursor.take("{"):
            documents.append(cursor.members(convert_item))
        else:
            documents.append(cursor.items(convert_item, {}) if cursor.take("[") else cursor.value())
    return documents


class _Cursor:
    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0

    def skip_space(self) -> int:
        if space := _SPACE.match(self.text, self.position):
            self.position = space.end()
        return self.position

    def take(self, mark: str) -> bool:
        found = self.text.startswith(mark, self.skip_space())
        self.position += found
        return found

    def expect(self, mark: str) -> None:
        if not self.take(mark):
            raise json.JSONDecodeError(f"Expecting {mark!r}", self.text, self.position)

    def value(self) -> Any:
        value, self.position = _parse(self.text, self.skip_space())
        return value

    def members(self, convert_item: Callable[[Any, dict[str, Any]], Any]) -> dict[str, Any]:
        document: dict[str, Any] = {}
        while not self.take("}"):
            if document:
                self.expect(",")
            key = self.value()
            if not isinstance(key, str):
                raise json.JSONDecodeError("Expecting a property name", self.text, self.position)
            self.expect(":")
            document[key] = self.items(convert_item, document) if key == "items" and self.take("[") else self.value()
        return document

    def items(self, convert_item: Callable[[Any, dict[str, Any]], Any], document: dict[str, Any]) -> list[Any]:
        items: list[Any] = []
        while not self.take("]"):
            if items:
                self.expect(",")
            items.append(convert_item(self.value(), document))
        return items
