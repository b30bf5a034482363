"""Replays a record through the reference, and lists where the two schedulers differ."""

from dataclasses import replace

import numpy as np

from kubeplace.model.reading import cluster_from_objects
from kubeplace.solver.greedy.config import scheduler_config_from
from kubeplace.solver.greedy.plugins import priority_sort
from kubeplace.solver.greedy.plugins.default_preemption import Candidate, DefaultPreemption
from kubeplace.solver.greedy.post_filter import post_filter
from kubeplace.solver.greedy.sampling import Sampler
from kubeplace.solver.greedy.scheduler import Scheduler


def differences(record, cluster=None):
    """Yields one line for each. The reference follows the real scheduler's choices, since those break ties."""
    cluster = cluster or cluster_from_objects(record["objects"])
    config = replace(scheduler_config_from(record["config"]), version=tuple(record["version"]))
    scheduler = Scheduler(cluster, config.with_oversights())
    sampler = Sampler(cluster)
    if (attempts := _attempts(scheduler, record["queue"]["pods"])) != record["queue"]["attempts"]:
        yield _line(record["name"], "queue order", record["queue"]["attempts"], attempts)
    for answer in record["answers"]:
        pod, node = cluster.pod_index[answer["pod"]], cluster.node_index.get(answer.get("node"))
        scheduler.nominate(pod, cluster.node_index.get(answer.get("nominated")))
        for what, real, ours in _observations(scheduler, sampler, pod, answer):
            if real != ours:
                yield _line(f"{record['name']} {answer['pod']}", what, real, ours)
        if "victims" in answer:
            victims = tuple(cluster.pod_index[victim] for victim in answer["victims"])
            DefaultPreemption(scheduler).preempt(pod, Candidate(node, victims, 0))
        elif node is not None:
            scheduler.place(pod, node)
        if not answer.get("staysNominated"):
            scheduler.nominate(pod, None)


def _line(where, what, real, ours):
    return f"{where}: {what}\n  kube-scheduler: {real}\n  reference:      {ours}"


def _attempts(scheduler, keys):
    pods = priority_sort.queue_order(scheduler.state, map(scheduler.cluster.pod_index.get, keys))
    return [scheduler.pod(pod).key for pod in pods if scheduler.evaluate(pod).queued]


def _observations(scheduler, sampler, pod, answer):
    cluster, evaluation = scheduler.cluster, scheduler.evaluate(pod)
    everywhere = range(len(cluster.nodes))
    yield "check and evaluate", [*map(evaluation.rejection, everywhere)], [scheduler.check(pod, n) for n in everywhere]
    yield "feasible and evaluate", evaluation.feasible.tolist(), scheduler.feasible(pod).tolist()

    nodes = np.sort(scheduler.candidates(pod, sampler))
    names = [cluster.nodes[node].name for node in nodes]
    real = answer.get("feasible", [])
    yield "nodes that only one finds feasible", sorted({*real} - {*names}), sorted({*names} - {*real})
    if len(nodes) > 1 and names == answer.get("feasible"):
        scores = {name: np.broadcast_to(s, nodes.shape).tolist() for name, s in scheduler.scores(pod, nodes).items()}
        for plugin in sorted({*scores, *answer["scores"]}):
            yield f"{plugin} score", answer["scores"].get(plugin), scores.get(plugin)
    if "message" in answer and not len(nodes):
        outcome = post_filter(scheduler, pod, evaluation)
        yield "message", answer["message"], outcome if isinstance(outcome, str) else evaluation.message
        if "victims" in answer:
            choices = [] if isinstance(outcome, str) else outcome
            named = [(cluster.nodes[c.node].name, sorted(cluster.pods[v].key for v in c.victims)) for c in choices]
            real = (answer["node"], answer["victims"])
            yield "preemption", real, real if real in named else named
