"""Why a pod goes where it does, and what keeps a node."""

import difflib
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.errors import InputError
from kubeplace.model.plan import Goal, PlanPart, Step
from kubeplace.solver.greedy.evaluation import Evaluation
from kubeplace.solver.greedy.post_filter import post_filter
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.options import Options
from kubeplace.solver.plans.deadline import Deadline
from kubeplace.solver.plans.mover import Mover
from kubeplace.solver.plans.why_not import Rearrangement, why_not
from kubeplace.solver.problem.eviction_policy import EvictionPolicy, Reason


class NodeVerdict(PlanPart):
    name: str
    feasible: bool
    plugin: str | None
    """The filter that refuses the pod."""
    reasons: list[str]
    scores: dict[str, int]
    """Weighted. A node that is not feasible is not scored."""
    total: int


class Preemption(PlanPart):
    node: str
    victims: list[str]


class PodExplanation(PlanPart):
    pod: str
    node: str | None
    """Where it runs. It is judged as if it had just left that node."""
    stays_because: str | None
    """Why a plan may not move it."""
    allow: str | None
    message: str | None
    """kube-scheduler's, if no node is feasible."""
    preemption: Preemption | None
    """One of the choices that kube-scheduler would make for a Pending pod."""
    rearrangement: Rearrangement | None
    nodes: list[NodeVerdict]


class Obstacle(PlanPart):
    pod: str | None = None
    reason: str
    allow: str | None = None


class NodeExplanation(PlanPart):
    node: str
    pods: int
    """DaemonSet and mirror pods aside."""
    obstacles: list[Obstacle]
    """What keeps the node, whatever else is moved."""
    no_room: Obstacle | None
    """Without obstacles: a pod for which the other nodes have no place as they are."""
    moves: list[Step]
    """Without either: where its pods would fit."""


def find(name: str, index: Mapping[str, int], kind: str) -> int:
    if name in index:
        return index[name]
    bare = name.rpartition("/")[2]
    near = [key for key in index if key.rpartition("/")[2].startswith(bare)][:1]
    near = near or difflib.get_close_matches(name, [key for key in index if key[:2] == name[:2]][:2000], n=1)
    raise InputError(f"the input has no {kind} {name!r}" + (f". Did you mean {near[0]}?" if near else ""))


def qualified(name: str) -> str:
    return name if "/" in name else f"default/{name}"


def explain_pod(cluster: Cluster, options: Options, key: str, deadline: Deadline) -> PodExplanation:
    key = qualified(key)
    for ignored in cluster.ignored_pods:
        if ignored.key == key:
            cause = "has finished" if ignored.finished else f"is on {ignored.spec.node_name}, which is not in the input"
            raise InputError(f"pod {key} {cause}, and takes no part in scheduling")
    pod = find(key, cluster.pod_index, "pod")
    running = bool(cluster.node_of[pod] >= 0)
    scheduler = Scheduler(cluster, options.scheduler.with_oversights(), seed=options.seed)
    if running:
        scheduler.remove(pod)
    evaluation = scheduler.evaluate(pod)

    message, preemption, rearrangement = evaluation.message or None, None, None
    if not running and not evaluation.feasible.any():
        outcome = post_filter(scheduler, pod, evaluation)
        if isinstance(outcome, str):
            message = outcome
        else:
            victims = [cluster.pods[victim].key for victim in outcome[0].victims]
            preemption = Preemption(node=cluster.nodes[outcome[0].node].name, victims=victims)
        rearrangement = why_not(cluster, options, pod, deadline)
    reason = EvictionPolicy(cluster, options).reason(pod) if running else None
    return PodExplanation(
        pod=key,
        node=cluster.pods[pod].spec.node_name or None,
        stays_because=_in_words(reason) if reason else None,
        allow=reason.allow if reason else None,
        message=message,
        preemption=preemption,
        rearrangement=rearrangement,
        nodes=[_verdict(node.name, index, evaluation) for index, node in enumerate(cluster.nodes)],
    )


def _in_words(reason: Reason) -> str:
    return reason.text + (f" ({reason.cause})" if reason.cause and reason.cause not in reason.text else "")


def _verdict(name: str, node: int, evaluation: Evaluation) -> NodeVerdict:
    rejection = evaluation.rejection(node)
    return NodeVerdict(
        name=name,
        feasible=rejection is None,
        plugin=rejection.plugin if rejection else None,
        reasons=list(rejection.reasons) if rejection else [],
        scores={} if rejection else {plugin: int(scores[node]) for plugin, scores in evaluation.scores.items()},
        total=int(evaluation.total[node]),
    )


def explain_node(cluster: Cluster, options: Options, name: str) -> NodeExplanation:
    node = find(name, cluster.node_index, "node")
    mover = Mover(cluster, replace(options, goal=Goal.CONSOLIDATE))
    pods, rules = mover.tenants(node), mover.movability
    obstacles = [Obstacle(reason=f"it is never freed, because of {why}") for why in [rules.keep_reason[node]] if why]
    obstacles += [
        Obstacle(reason=f"--keep {selector}={least} needs every node that matches")
        for (selector, _), (nodes, least) in zip(options.keep, rules.floors, strict=True)
        if nodes[node] and nodes.sum() <= least
    ]
    obstacles += filter(None, (_obstacle(mover, pod, node) for pod in pods))

    no_room, moves = None, []
    if not obstacles:
        mover.closed[node] = True
        stuck = mover.empty(node)
        if stuck is None:
            targets = [cluster.nodes[target].name for target in mover.scheduler.node_of[pods]]
            moves = [Step(pod=cluster.pods[p].key, source=name, target=t) for p, t in zip(pods, targets, strict=True)]
        else:
            no_room = Obstacle(pod=cluster.pods[stuck].key, reason=_why_stuck(mover, pods, stuck))
    return NodeExplanation(node=name, pods=len(pods), obstacles=obstacles, no_room=no_room, moves=moves)


def _obstacle(mover: Mover, pod: int, node: int) -> Obstacle | None:
    key, scheduler = mover.cluster.pods[pod].key, mover.scheduler
    if reason := mover.movability.reason[pod]:
        return Obstacle(pod=key, reason=_in_words(reason), allow=reason.allow)
    mark = scheduler.checkpoint()
    scheduler.evict(pod)
    elsewhere = scheduler.fixed_mask(pod)
    elsewhere[node] = False
    obstacle = (
        None if elsewhere.any() else Obstacle(pod=key, reason=f"may use no other node: {_refusals(mover, pod, node)}")
    )
    scheduler.rollback(mark)
    return obstacle


def _why_stuck(mover: Mover, pods: list[int], stuck: int) -> str:
    """Repeats the drain up to the pod that failed, to hear the scheduler's reasons at that moment."""
    node = int(mover.cluster.node_of[stuck])
    for pod in pods[: pods.index(stuck)]:
        mover.scheduler.evict(pod)
        mover.schedule(pod, fullest=True)
    mover.scheduler.evict(stuck)
    return _refusals(mover, stuck, node)


def _refusals(mover: Mover, pod: int, home: int) -> str:
    evaluation = mover.scheduler.evaluate(pod)
    others = np.arange(len(mover.cluster.nodes)) != home
    if not others.any():
        return "there is none"
    if evaluation.pod_rejection:
        return evaluation.pod_rejection.message
    counts = evaluation.reason_counts(others)
    counts["node(s) are ruled out by the limits given"] = int(np.count_nonzero(evaluation.feasible & others))
    return ", ".join(f"{count} {reason}" for reason, count in (+counts).most_common())
