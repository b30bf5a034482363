"""The API server cuts a long list into pages. Part of a list would pass for a cluster with room to spare."""

from typing import NamedTuple

from kubeplace.model.errors import InputError
from kubeplace.model.objects import KINDS
from kubeplace.model.reading.documents import DUMP_COMMAND
from kubeplace.model.reading.fields import Raw


class _Page(NamedTuple):
    source: str
    kind: str
    resource_version: str
    """The same on all pages of a list."""
    size: int
    continues: bool
    remaining: int | None
    """The items on later pages. The server does not count them for a list with a selector."""

    def is_followed_by(self, other: "_Page") -> bool:
        if (other.kind, other.resource_version) != (self.kind, self.resource_version):
            return False
        return not other.continues if self.remaining is None else other.size + (other.remaining or 0) == self.remaining


class Pages:
    """The lists of one input."""

    def __init__(self) -> None:
        self._pages: list[_Page] = []

    def add(self, document: Raw, source: str) -> None:
        kind, metadata = str(document.get("kind") or "List"), document.get("metadata")
        if isinstance(metadata, dict) and (kind == "List" or kind.removesuffix("List") in KINDS):
            count = metadata.get("remainingItemCount")
            remaining = count if isinstance(count, int) and count > 0 else None
            version, size = str(metadata.get("resourceVersion") or ""), len(document["items"] or ())
            continues = bool(metadata.get("continue") or remaining)
            # kubectl's own lists have no version, and are no part of another.
            if version or continues:
                self._pages.append(_Page(source, kind, version, size, continues, remaining))

    def check_complete(self) -> None:
        for page in self._pages:
            if page.continues and not any(other is not page and page.is_followed_by(other) for other in self._pages):
                raise InputError(
                    f"{page.source}: this {page.kind} is one page of a longer list (metadata.continue is set), and the "
                    f"next page is missing. Give all pages, or run: {DUMP_COMMAND}"
                )
