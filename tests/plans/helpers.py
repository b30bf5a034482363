"""Plans written as short tuples, and targets as dicts from pod to node."""

import numpy as np

from kubeplace.model.plan import Goal, Plan, Step
from kubeplace.solver.options import Options
from kubeplace.solver.plans.assemble import assemble
from kubeplace.solver.plans.replay import replay
from kubeplace.solver.plans.waves import order
from kubeplace.solver.problem.movable import movability

UNREADY = {"conditions": [{"type": "Ready", "status": "False"}]}


def plan_of(*waves, **fields):
    """Each step is (pod, from, to), in the namespace `default`."""
    return Plan(waves=[[Step(pod=f"default/{p}", source=a, target=b) for p, a, b in wave] for wave in waves], **fields)


def placement(cluster, changes):
    node_of = cluster.node_of.copy()
    for pod, node in changes.items():
        node_of[cluster.pod_index[f"default/{pod}"]] = cluster.node_index[node]
    return node_of


def ordered(cluster, target, goal=Goal.FIT, **settings):
    """The ordering and its plan, which must replay without a fault."""
    options = Options(goal=goal, **settings)
    policy = movability(cluster, options)
    target = placement(cluster, target) if isinstance(target, dict) else target
    ordering = order(cluster, options, policy, target, cluster.shape_of * 2 + (cluster.node_of < 0))
    kept = np.array([reason is not None for reason in policy.keep_reason])
    kept[ordering.reached[(ordering.reached >= 0) & ~policy.daemon]] = True
    plan = assemble(cluster, options, policy, ordering, [], False, kept)
    verdict = replay(cluster, plan, Options(scheduler=options.scheduler))
    assert verdict.failure is None
    assert [str(breach) for breach in verdict.breaches if "to be drained" not in breach.message] == []
    assert verdict.node_of.tolist() == ordering.reached.tolist()
    return ordering, plan


def waves_of(plan):
    return [[(step.pod.removeprefix("default/"), step.source, step.target) for step in wave] for wave in plan.waves]


def edit(item, part, **fields):
    """Changes a part of an object's dict, such as its metadata, in place."""
    item[part] = item.get(part, {}) | fields
    return item
