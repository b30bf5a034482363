"""kubeplace from Python: load a cluster, then ask for a plan, a check or an explanation.

`started` is the `time.monotonic` from which `Options.time_limit` counts; by default, the moment of the call.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from kubeplace.model.cluster import Cluster
from kubeplace.model.collector import collector_slowed
from kubeplace.model.errors import InputError
from kubeplace.model.plan import Goal, Plan, read_plan
from kubeplace.model.prices import read_prices
from kubeplace.model.reading import cluster_from_objects, load
from kubeplace.solver.greedy.config import SchedulerConfig, read_scheduler_config
from kubeplace.solver.options import Options
from kubeplace.solver.plans import compare as comparing
from kubeplace.solver.plans import explain as explaining
from kubeplace.solver.plans.deadline import Deadline
from kubeplace.solver.plans.headroom import Headroom, count_headroom
from kubeplace.solver.plans.outage import Scenario, Scenarios, Simulator
from kubeplace.solver.plans.spare import spare_objects
from kubeplace.solver.plans.verification import Verification, verify_cluster, verify_plan

__all__ = [
    "Cluster",
    "Goal",
    "InputError",
    "Options",
    "Plan",
    "SchedulerConfig",
    "cluster_from_objects",
    "compare",
    "explain_node",
    "explain_pod",
    "headroom",
    "load",
    "read_plan",
    "read_prices",
    "read_scheduler_config",
    "simulate",
    "simulate_each",
    "solve",
    "verify",
]

DEFAULTS = Options()
SECONDS_TO_EXPLAIN = 4.0

Progress = Callable[[str], None] | None


@collector_slowed()
def solve(
    cluster: Cluster,
    options: Options = DEFAULTS,
    *,
    spare: Mapping[str, int] | None = None,
    curve: bool = False,
    started: float | None = None,
    progress: Progress = None,
) -> Plan:
    """A valid plan for `options.goal`. Raises `CannotDrain` if `options.drain` cannot be met.

    `spare` offers more nodes like each node, instance type or manifest file. `curve` traces savings against moves.
    """
    deadline, interrupted = Deadline.of(options, started), threading.Event()
    offer = spare_objects(cluster, spare or {})
    # The solver takes a second to import, which the other questions need not pay.
    from kubeplace.solver.plans.planner import make_plan
    from kubeplace.solver.plans.purchase import plan_with_spares
    from kubeplace.solver.plans.savings_curve import plan_with_curve

    search = partial(make_plan, progress=progress, interrupted=interrupted)

    def planner(options: Options) -> Plan:
        if offer:
            return plan_with_spares(cluster, options, offer, Deadline.of(options, None), search)
        return search(cluster, options)

    if curve:
        return plan_with_curve(planner, options, deadline, progress, interrupted)
    return planner(deadline.limit(options)) if offer else search(cluster, options, started=started)


@collector_slowed()
def verify(cluster: Cluster, plan: Plan | None = None, options: Options = DEFAULTS) -> Verification:
    """Replays the plan through the reference scheduler. Without one, audits the running pods."""
    return verify_cluster(cluster, options) if plan is None else verify_plan(cluster, plan, options)


@collector_slowed()
def compare(
    cluster: Cluster, options: Options = DEFAULTS, *, started: float | None = None, progress: Progress = None
) -> comparing.Comparison:
    """The greedy methods for `options.goal`, and the solver."""
    deadline = Deadline.of(options, started)
    from kubeplace.solver.plans.planner import make_plan

    return comparing.compare(cluster, options, lambda each: make_plan(cluster, each, progress=progress), deadline)


@collector_slowed()
def simulate(
    cluster: Cluster,
    options: Options = DEFAULTS,
    *,
    lose: Sequence[str] = (),
    preemption: bool = True,
    sampling: bool = False,
    started: float | None = None,
) -> Scenario:
    """What kube-scheduler would do, once the nodes with the names or labels in `lose` have died."""
    return Simulator(cluster, options, Deadline.of(options, started).share(0.9), preemption, sampling).lose(lose)


@collector_slowed()
def simulate_each(
    cluster: Cluster,
    label: str,
    options: Options = DEFAULTS,
    *,
    preemption: bool = True,
    sampling: bool = False,
    started: float | None = None,
    progress: Progress = None,
) -> Scenarios:
    """One outage for each value of a node label."""
    simulator = Simulator(cluster, options, Deadline.of(options, started).share(0.9), preemption, sampling)
    return simulator.lose_each(label, progress)


@collector_slowed()
def explain_pod(
    cluster: Cluster, pod: str, options: Options = DEFAULTS, *, started: float | None = None
) -> explaining.PodExplanation:
    """Every node's verdict on the pod `namespace/name`, and for a Pending one whether moving others could help."""
    return explaining.explain_pod(cluster, options, pod, Deadline.of(options, started, SECONDS_TO_EXPLAIN))


@collector_slowed()
def explain_node(cluster: Cluster, node: str, options: Options = DEFAULTS) -> explaining.NodeExplanation:
    """What keeps the node from being freed."""
    return explaining.explain_node(cluster, options, node)


@collector_slowed()
def headroom(
    cluster: Cluster,
    workload: str,
    options: Options = DEFAULTS,
    *,
    rearrange: bool = False,
    started: float | None = None,
) -> Headroom:
    """How many more replicas of `[kind/]namespace/name` fit; with `rearrange`, also how many after moves."""
    return count_headroom(cluster, options, workload, Deadline.of(options, started), rearrange=rearrange)
