"""Cached, vectorised selection of nodes and pods. Every array returned is shared and read-only."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from kubeplace.model.errors import InputError
from kubeplace.model.objects import (
    LabelSelector,
    Node,
    NodeSelector,
    NodeSelectorTerm,
    Pod,
    PodSpec,
    Requirement,
    Taint,
    Toleration,
)
from kubeplace.model.requests import frozen
from kubeplace.model.selectors import matches, parse_selector, tolerates, value_matches, well_formed

Mask = NDArray[np.bool_]
Indices = NDArray[np.int32]
Scalar = TypeVar("Scalar", bound=np.generic)
HARD_EFFECTS = ("NoSchedule", "NoExecute")


def read_only(array: NDArray[Scalar]) -> NDArray[Scalar]:
    array.flags.writeable = False
    return array


class NodeLookup:
    """Masks over the cluster's nodes."""

    def __init__(self, nodes: Sequence[Node], index: Mapping[str, int]) -> None:
        self._nodes = nodes
        self._index = index
        self._domains: dict[str, tuple[Indices, dict[str, int]]] = {}
        self._masks: dict[Hashable, Mask] = {}
        self._untolerated: dict[Hashable, Indices] = {}
        taint_sets: dict[tuple[Taint, ...], int] = {}
        self._taint_set_of = np.array([taint_sets.setdefault(n.spec.taints, len(taint_sets)) for n in nodes], np.intp)
        self._taint_sets = list(taint_sets)
        self.everywhere: Mask = read_only(np.ones(len(nodes), dtype=np.bool_))
        self.nowhere: Mask = read_only(~self.everywhere)
        self.ready: Mask = read_only(np.array([node.ready for node in nodes], dtype=np.bool_))

    def _domain(self, key: str) -> tuple[Indices, dict[str, int]]:
        if key not in self._domains:
            ids: dict[str, int] = {}
            values = (node.metadata.labels.get(key) for node in self._nodes)
            column = [-1 if value is None else ids.setdefault(value, len(ids)) for value in values]
            self._domains[key] = read_only(np.array(column, dtype=np.int32)), ids
        return self._domains[key]

    def domains(self, key: str) -> Indices:
        """For each node, the number of its value of the label, counted from 0; -1 without the label."""
        return self._domain(key)[0]

    def domain_names(self, key: str) -> list[str]:
        return list(self._domain(key)[1])

    def requirement(self, requirement: Requirement) -> Mask:
        domains, ids = self._domain(requirement.key)
        # The last entry stands for a missing label, which is domain -1.
        if requirement.operator in ("Gt", "Lt"):
            verdicts = np.array([value_matches(requirement, value) for value in (*ids, None)])
        elif requirement.operator in ("In", "NotIn"):
            verdicts = np.full(len(ids) + 1, requirement.operator == "NotIn")
            verdicts[[ids[value] for value in requirement.values if value in ids]] = requirement.operator == "In"
        else:
            verdicts = np.full(len(ids) + 1, requirement.operator == "Exists")
            verdicts[-1] = requirement.operator != "Exists"
        mask: Mask = verdicts[domains]
        return mask

    def labels(self, wanted: Mapping[str, str]) -> Mask:
        """Nodes with all these labels, as a nodeSelector asks."""
        if not wanted:
            return self.everywhere
        key = frozen(wanted)
        if key not in self._masks:
            mask = self.everywhere
            for label, value in wanted.items():
                domains, ids = self._domain(label)
                mask = mask & (domains == ids.get(value, -2))
            self._masks[key] = read_only(mask)
        return self._masks[key]

    def label_selector(self, selector: LabelSelector | None) -> Mask:
        """A null selector matches no node."""
        if selector is None:
            return self.nowhere
        if selector not in self._masks:
            mask = self.labels(selector.match_labels)
            for requirement in selector.match_expressions:
                mask = mask & self.requirement(requirement)
            self._masks[selector] = read_only(mask)
        return self._masks[selector]

    def _field(self, requirement: Requirement) -> Mask:
        if requirement.operator not in ("In", "NotIn") or len(requirement.values) != 1:
            return self.nowhere
        mask = self.nowhere.copy()
        if requirement.key == "metadata.name" and requirement.values[0] in self._index:
            mask[self._index[requirement.values[0]]] = True
        return mask if requirement.operator == "In" else ~mask

    def term(self, term: NodeSelectorTerm, *, fields: bool = True) -> Mask:
        """An empty or malformed term matches nothing. Volumes' affinity passes matchFields unread: `fields=False`."""
        if (term, fields) not in self._masks:
            mask = self.everywhere if term.match_expressions or term.match_fields else self.nowhere
            for requirement in term.match_expressions:
                mask = mask & (self.requirement(requirement) if well_formed(requirement) else self.nowhere)
            for requirement in term.match_fields if fields else ():
                mask = mask & self._field(requirement)
            self._masks[term, fields] = read_only(mask)
        return self._masks[term, fields]

    def node_selector(self, selector: NodeSelector | None, *, fields: bool = True) -> Mask:
        """Nodes that match any term. A null selector asks for nothing, so all nodes pass."""
        if selector is None:
            return self.everywhere
        if len(selector.node_selector_terms) == 1:
            return self.term(selector.node_selector_terms[0], fields=fields)
        if (selector, fields) not in self._masks:
            mask = self.nowhere
            for term in selector.node_selector_terms:
                mask = mask | self.term(term, fields=fields)
            self._masks[selector, fields] = read_only(mask)
        return self._masks[selector, fields]

    def required_by(self, spec: PodSpec) -> Mask:
        """Nodes that match the pod's nodeSelector and its required node affinity."""
        required = spec.affinity.node_affinity.required
        if required is None:
            return self.labels(spec.node_selector)
        key = (required, frozen(spec.node_selector))
        if key not in self._masks:
            self._masks[key] = read_only(self.labels(spec.node_selector) & self.node_selector(required))
        return self._masks[key]

    def untolerated(self, tolerations: tuple[Toleration, ...], effects: tuple[str, ...] = HARD_EFFECTS) -> Indices:
        """For each node, how many of its taints with these effects the tolerations leave uncovered."""
        key = (tolerations, effects)
        if key not in self._untolerated:
            counts = [
                sum(taint.effect in effects and not tolerates(tolerations, taint) for taint in taints)
                for taints in self._taint_sets
            ]
            self._untolerated[key] = read_only(np.array(counts, dtype=np.int32)[self._taint_set_of])
        return self._untolerated[key]

    def tolerated(self, tolerations: tuple[Toleration, ...], effects: tuple[str, ...] = HARD_EFFECTS) -> Mask:
        key = (tolerations, effects)
        if key not in self._masks:
            self._masks[key] = read_only(self.untolerated(tolerations, effects) == 0)
        return self._masks[key]

    def named(self, text: str) -> Mask:
        """What a user means by NODE-OR-SELECTOR. Naming no node is an error."""
        # `kubectl get nodes -o name` prints node/NAME.
        names = [name.strip().removeprefix("node/") for name in text.split(",")]
        if all(name in self._index for name in names):
            mask = self.nowhere.copy()
            mask[[self._index[name] for name in names]] = True
            return mask
        mask = self.label_selector(parse_selector(text))
        if not mask.any():
            raise InputError(f"no node has the name or the labels {text!r}")
        return mask


class PodLookup:
    """An inverted index of the pods' labels."""

    def __init__(self, pods: Sequence[Pod]) -> None:
        self._labels = [pod.metadata.labels for pod in pods]
        self._in_namespace: dict[str, list[int]] = defaultdict(list)
        self._with_label: dict[tuple[str, str], dict[str, list[int]]] = {}
        self._found: dict[Hashable, Indices] = {}
        for index, pod in enumerate(pods):
            self._in_namespace[pod.metadata.namespace].append(index)

    def _by_value(self, namespace: str, key: str) -> dict[str, list[int]]:
        return self._with_label.get((namespace, key), {})

    def _index_namespace(self, namespace: str) -> None:
        if (namespace, "") in self._with_label:
            return
        self._with_label[namespace, ""] = {}
        for index in self._in_namespace[namespace]:
            for key, value in self._labels[index].items():
                self._with_label.setdefault((namespace, key), {}).setdefault(value, []).append(index)

    def _candidates(self, selector: LabelSelector, namespace: str) -> Iterable[int]:
        """The shortest list of pods that one of the selector's positive requirements leaves."""
        self._index_namespace(namespace)
        choices = [[self._in_namespace[namespace]]]
        choices += [[self._by_value(namespace, key).get(value, [])] for key, value in selector.match_labels.items()]
        for requirement in selector.match_expressions:
            by_value = self._by_value(namespace, requirement.key)
            if requirement.operator == "In":
                choices.append([by_value.get(value, []) for value in set(requirement.values)])
            elif requirement.operator == "Exists" and len(choices) == 1:
                choices.append(list(by_value.values()))
        return (index for part in min(choices, key=lambda parts: sum(map(len, parts))) for index in part)

    def matching(self, selector: LabelSelector | None, namespaces: str | Iterable[str] | None) -> Indices:
        """The pods, in rising order, that match in one namespace, several, or (None) all. Terminating ones too."""
        scope = namespaces if namespaces is None or isinstance(namespaces, str) else frozenset(namespaces)
        found = self._found.get((selector, scope))
        if found is None:
            names = self._in_namespace if scope is None else [scope] if isinstance(scope, str) else scope
            pods = [
                index
                for namespace in names
                if selector is not None and namespace in self._in_namespace
                for index in self._candidates(selector, namespace)
                if matches(selector, self._labels[index])
            ]
            found = self._found[selector, scope] = read_only(np.array(sorted(pods), dtype=np.int32))
        return found
