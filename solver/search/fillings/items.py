"""The part of the problem that fillings can express: items of like pods, and kinds of nodes with like contents."""

import numpy as np

from kubeplace.solver.problem.arrays import Integers, Placement, Pods, group, number
from kubeplace.solver.problem.primitives import Exclusion, Rule, Spread
from kubeplace.solver.problem.problem import Problem
from kubeplace.solver.search.aggregate import NO_CAP, first_of_each, number_rows


def item_numbers(problem: Problem) -> tuple[Integers, Integers]:
    """By class: its item, or -1 if a rule other than a cap on its own pods for each node binds it; and that cap."""
    item_of = number(
        (need.tobytes(), mask, tuple(rules))
        for need, mask, rules in zip(problem.need, problem.mask_of.tolist(), problem.rules_of, strict=True)
    )
    is_plain = problem.free & (problem.need == problem.held).all(axis=1) & (problem.misplaced == 0)
    cap = np.full(len(item_of), NO_CAP)
    for rule in problem.rules:
        classes = np.unique(problem.class_of[rule.pods])
        most = _cap(rule) if is_plain[classes].all() and len(set(item_of[classes])) == 1 else None
        if most is None or rule.broken(problem.home, problem.home):
            is_plain[classes] = False
        else:
            cap[classes] = np.minimum(cap[classes], most)
    for unit in problem.shared_units:
        is_plain[problem.class_of[unit.users]] = False
    # A rule that is left out takes all classes of its item with it.
    is_plain &= ~np.isin(item_of, item_of[problem.free & ~is_plain & (cap < NO_CAP)])
    numbers = np.full(len(item_of), -1)
    numbers[is_plain] = np.unique(item_of[is_plain], return_inverse=True)[1]
    return numbers, cap


def _cap(rule: Rule) -> int | None:
    if isinstance(rule, Exclusion) and rule.topology.is_per_node:
        return 1
    return rule.max_skew if isinstance(rule, Spread) and rule.topology.is_per_node and rule.low_is_zero else None


class Items:
    """Pods outside every item stay as in `placement`. The others start from home."""

    def __init__(self, problem: Problem, placement: Placement, item_of_class: Integers, cap: Integers) -> None:
        self.problem = problem
        self.item_of = item_of_class[problem.class_of]
        self.count = int(item_of_class.max()) + 1
        self.members: list[Pods] = group(self.item_of, self.count)
        classes = problem.class_of[[pods[0] for pods in self.members]]
        self.others = np.where(self.item_of < 0, placement, np.int32(-1))
        resources = np.flatnonzero(problem.need[classes].any(axis=0))
        self.need = problem.need[np.ix_(classes, resources)].astype(float)

        room = (problem.capacity - problem.private_load(self.others))[:, resources]
        residents = self.contents(problem.home)
        # A node that is over a limit as it stands takes no one.
        is_open = (room >= residents @ self.need).all(axis=1)
        self.is_whole = problem.exact and is_open.all() and bool((self.item_of[problem.free_pods] >= 0).all())
        """Every valid end state is a choice of fillings."""
        self.is_whole &= bool((problem.checked | (problem.need == 0))[classes].all())
        masks, mask_of = np.unique(problem.mask_of[classes], return_inverse=True)
        eligible = problem.masks[masks].T & is_open[:, None]
        self.kind_of = number_rows(np.column_stack([room, number_rows(residents), number_rows(eligible)]))
        example = first_of_each(self.kind_of)
        self.nodes = np.bincount(self.kind_of)
        self.residents = residents[example]
        self.room = np.maximum(room[example], self.residents @ self.need)
        self.most = eligible[example][:, mask_of] * cap[classes]

    def contents(self, placement: Placement) -> Integers:
        """Nodes by items."""
        pods = np.flatnonzero((self.item_of >= 0) & (placement >= 0))
        contents = np.zeros((self.problem.node_count, self.count), np.int64)
        np.add.at(contents, (placement[pods], self.item_of[pods]), 1)
        return contents

    def placement(self, fillings: list[tuple[int, Integers]]) -> Placement:
        """Gives each filling a node of its kind. A running pod that is left without a seat stays, room or not."""
        problem, contents = self.problem, self.residents[self.kind_of]
        unused = [nodes.tolist() for nodes in group(self.kind_of, len(self.nodes))]
        for kind, filling in fillings:
            contents[unused[kind].pop()] = filling
        placement = np.where(self.item_of < 0, self.others, problem.home)
        for pods, seats in zip(self.members, contents.T, strict=True):
            leaving, classes = [], problem.class_of[pods]
            for pod in pods[np.lexsort((-problem.reluctance[classes], problem.level[classes]))].tolist():
                if (home := problem.home[pod]) >= 0 and seats[home]:
                    seats[home] -= 1
                else:
                    leaving.append(pod)
            nodes = np.repeat(np.arange(len(seats)), seats)[: len(leaving)]
            placement[leaving[: len(nodes)]] = nodes
        return placement
