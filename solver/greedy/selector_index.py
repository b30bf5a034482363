"""Finds the selectors that match a pod without trying them all."""

from collections.abc import Collection, Mapping
from typing import Generic, TypeVar

from kubeplace.model.objects import LabelSelector
from kubeplace.model.selectors import matches

Item = TypeVar("Item")
Label = tuple[str, str]


class SelectorIndex(Generic[Item]):
    def __init__(self) -> None:
        self._buckets: dict[tuple[str | None, Label | None], list[tuple[LabelSelector, Item]]] = {}

    def add(self, selector: LabelSelector | None, namespaces: Collection[str] | None, item: Item) -> None:
        """Files the item under the least used of the labels that its selector demands. None is all namespaces."""
        if selector is None:
            return
        demands: list[list[Label | None]] = [[label] for label in selector.match_labels.items()]
        demands += [
            [(r.key, value) for value in set(r.values)] for r in selector.match_expressions if r.operator == "In"
        ]
        for namespace in [None] if namespaces is None else namespaces:
            crowding = [sum(len(self._buckets.get((namespace, label), ())) for label in one) for one in demands]
            for label in demands[crowding.index(min(crowding))] if demands else [None]:
                self._buckets.setdefault((namespace, label), []).append((selector, item))

    def matching(self, namespace: str, labels: Mapping[str, str]) -> list[Item]:
        if not self._buckets:
            return []
        return [
            item
            for scope in (namespace, None)
            for label in (None, *labels.items())
            for selector, item in self._buckets.get((scope, label), ())
            if matches(selector, labels)
        ]
