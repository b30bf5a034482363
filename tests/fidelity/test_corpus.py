"""The reference against recorded answers of real kube-schedulers. It needs no binaries."""

from functools import cache

import numpy as np
import pytest

from kubeplace.model.reading import cluster_from_objects
from kubeplace.solver.greedy import pipeline
from kubeplace.solver.greedy.plugins import priority_sort
from kubeplace.solver.greedy.plugins.default_preemption import DefaultPreemption
from kubeplace.solver.greedy.profile import DEFAULT_FILTERS, DEFAULT_WEIGHTS
from kubeplace.solver.greedy.registry import PLUGINS
from tests.fidelity.comparison import differences
from tests.fidelity.differential import CORPUS, counts, read_records

VERSIONS = ("1.31.4", "1.32.3", "1.33.4", "1.34.0", "1.34.3")


@cache
def recorded(version):
    return [
        (record, cluster_from_objects(record["objects"])) for record in read_records(CORPUS / f"{version}.jsonl.xz")
    ]


def first_difference(version="1.34.3"):
    return next((line for record, cluster in recorded(version) for line in differences(record, cluster)), None)


@pytest.mark.parametrize("version", VERSIONS)
def test_the_reference_gives_the_recorded_answers(version):
    assert min(counts([record for record, _ in recorded(version)]).values()) > 0
    assert first_difference(version) is None


# NodeName rejects nothing, so there is nothing to break.
@pytest.mark.parametrize("name", [name for name in DEFAULT_FILTERS if name != "NodeName"])
def test_the_corpus_notices_a_filter_that_loses_its_last_check(name, monkeypatch):
    checks = PLUGINS[name].checks
    monkeypatch.setattr(PLUGINS[name], "checks", lambda self, pod: checks(self, pod)[:-1])
    assert first_difference()


@pytest.mark.parametrize("name", [*DEFAULT_WEIGHTS, "VolumeBinding"])
def test_the_corpus_notices_a_score_that_is_one_point_off_between_its_extremes(name, monkeypatch):
    sound = PLUGINS[name].scorer

    def off(scores):
        return None if scores is None else np.where((scores > 0) & (scores < 100), scores - 1, scores)

    def scorer(self, pod):
        score = sound(self, pod)
        return score and (lambda nodes: off(score(nodes)))

    monkeypatch.setattr(PLUGINS[name], "scorer", scorer)
    assert f"{name} score" in first_difference()


@pytest.mark.parametrize(
    ("owner", "attribute", "broken", "symptom"),
    [
        (DefaultPreemption, "_violating", lambda self, pods: set(), "preemption"),
        (DefaultPreemption, "_started", lambda self, pod: "", "preemption"),
        (DefaultPreemption, "_best", lambda self, candidates: candidates[:1], "preemption"),
        (priority_sort, "queue_order", lambda state, pods: list(pods), "queue order"),
        (pipeline, "gate_message", lambda pod: None, "queue order"),
    ],
    ids=["budgets", "start times", "choice of node", "PrioritySort", "SchedulingGates"],
)
def test_the_corpus_notices_a_fault_in_preemption_or_the_queue(owner, attribute, broken, symptom, monkeypatch):
    monkeypatch.setattr(owner, attribute, broken)
    assert symptom in first_difference()
