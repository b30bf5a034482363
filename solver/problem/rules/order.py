"""Narrows the problem where an end state would keep every rule, but no waves could lead to it."""

import numpy as np

from kubeplace.solver.problem.draft import Draft
from kubeplace.solver.problem.primitives import Exclusion, OneWay, Spread


def rule_out_trades(draft: Draft) -> None:
    """Only where domains span nodes: pods that trade nodes can wait on a third one."""
    for rule in list(draft.rules):
        if isinstance(rule, Spread | Exclusion) and not rule.topology.is_per_node:
            pods = rule.pods[draft.movability.movable[rule.pods]]
            classes, numbers = np.unique(draft.class_of[pods], return_inverse=True)
            if len(classes) > 1 and rule.topology.size > 1:
                draft.add(OneWay(f"the order of moves under {rule.label}", rule.topology, pods, numbers))
