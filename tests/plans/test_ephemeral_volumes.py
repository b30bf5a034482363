"""A generic ephemeral volume goes with its pod, and the replacement gets a new one from the template."""

import pytest

from kubeplace.model.plan import Goal
from kubeplace.solver import api
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.options import Options
from kubeplace.solver.plans.replay import Rule, replay
from kubeplace.solver.problem import eviction_policy as why
from kubeplace.solver.problem.movable import movability
from kubeplace.solver.problem.translate import translate
from tests.plans.helpers import plan_of
from tests.support.builders import (
    HOST,
    ZONE,
    bound_claim,
    claim,
    cluster,
    kube,
    node,
    pod,
    reference,
    replicated,
    storage_class,
    volume,
)

DRIVER = "disk.example.com"
NODES = node("a", zone="z1"), node("b", zone="z2"), node("c", zone="z2")
PIN = pod("pin", node="b")
WAITING = storage_class("disks")
STATIC = storage_class("disks", "kubernetes.io/no-provisioner")
IMMEDIATE = {"volumeBindingMode": "Immediate"}
ONLY_Z1 = {"allowedTopologies": [{"matchLabelExpressions": [{"key": ZONE, "values": ["z1"]}]}]}
TO_B = ("web-0", "a", "b")


def web(at=None, name="web", home="a", **template):
    """One replica, whose volume is of the class `disks`."""
    spec = claim("scratch", "10Gi", **({"storageClassName": "disks"} | template))["spec"]
    owner, replica = replicated(
        name, home, volumes=[{"name": "s", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}}]
    )
    replica["metadata"]["uid"] = name
    replica["status"] = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    old, disk = bound_claim(f"{name}-0-s", at=at, storageClassName="disks")
    old["metadata"]["ownerReferences"] = [reference(replica)]
    return [owner, replica, old, disk]


def room(size):
    return [
        kube("CSIDriver", DRIVER, spec={"storageCapacity": True}),
        kube(
            "CSIStorageCapacity", "all", namespace="default", storageClassName="disks", nodeTopology={}, capacity=size
        ),
    ]


def slots(name, count):
    return kube("CSINode", name, spec={"drivers": [{"name": DRIVER, "allocatable": {"count": count}}]})


def free_volume(name, at):
    return volume(name, "10Gi", at=at, storageClassName="disks")


def consolidated(made):
    plan = api.solve(made, Options(goal=Goal.CONSOLIDATE, work_limit=1))
    return plan.freed_nodes, plan.status


@pytest.mark.parametrize("at", [(ZONE, "z1"), (HOST, "a")])
@pytest.mark.parametrize(
    "storage", [WAITING, [WAITING, room("10Gi")], [WAITING, slots("b", 1)], [STATIC, free_volume("next", (HOST, "b"))]]
)
def test_the_old_volume_does_not_tie_the_replacement(at, storage):
    assert consolidated(cluster(NODES[:2], PIN, web(at), storage)) == (["a"], "optimal")


@pytest.mark.parametrize(
    "storage", [[WAITING, room("9Gi")], storage_class("disks", **ONLY_Z1), STATIC, [WAITING, slots("b", 0)]]
)
def test_a_pod_moves_only_where_its_new_claim_gets_a_volume(storage):
    made = cluster(NODES[:2], PIN, web(), storage)
    assert consolidated(made) == ([], "optimal")
    assert replay(made, plan_of([TO_B]), Options()).failure.rule == Rule.FILTER


def test_a_pod_that_stays_takes_one_slot_with_its_old_volume():
    attachment = {"attacher": DRIVER, "nodeName": "b", "source": {"persistentVolumeName": "db-0-s"}}
    parts = NODES[:2], PIN, WAITING, web(), web(name="db", home="b")
    for attached in ([], kube("VolumeAttachment", "held", spec=attachment)):
        assert consolidated(cluster(parts, attached, slots("b", 2))) == (["a"], "optimal")
        assert consolidated(cluster(parts, attached, slots("b", 1))) == ([], "optimal")


def test_the_old_volume_takes_a_slot_although_the_new_one_is_of_another_driver():
    other = storage_class("other", "other.example.com")
    made = cluster(NODES[:2], WAITING, other, web(), web(name="db", home="b", storageClassName="other"), slots("b", 1))
    options = Options(goal=Goal.CONSOLIDATE)
    problem = translate(made, options, movability(made, options))
    column, classes = problem.resources.index(f"volumes of {DRIVER}"), problem.class_of
    db = classes[made.pod_index["default/db-0"]]
    assert (problem.held[db, column], problem.need[db, column]) == (1, 0)


def test_a_pod_that_moves_twice_gets_a_new_volume_each_time():
    twice = plan_of([TO_B], [("web-0", "b", "c")])
    assert replay(cluster(NODES, web(), WAITING), twice, Options()).valid
    one = NODES, web(), STATIC, free_volume("one", (ZONE, "z2"))
    failure = replay(cluster(one), twice, Options()).failure
    assert (failure.rule, failure.wave) == (Rule.FILTER, 2)
    assert replay(cluster(one, free_volume("two", (ZONE, "z2"))), twice, Options()).valid


def test_a_rollback_gives_an_evicted_pod_its_volume_back():
    made = cluster(NODES, web(), STATIC, free_volume("one", (ZONE, "z2")))
    scheduler = Scheduler(made)
    scheduler.evict(0)
    scheduler.place(0, 1)
    mark = scheduler.checkpoint()
    scheduler.evict(0)
    assert not scheduler.copy().feasible(0).any()
    scheduler.rollback(mark)
    scheduler.remove(0)
    assert scheduler.feasible(0).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ([web((ZONE, "z1")), WAITING], None),
        ([web(), storage_class("disks", **IMMEDIATE)], None),
        ([web((ZONE, "z1")), storage_class("disks", **IMMEDIATE)], why.VOLUME_UNFORESEEN),
        ([web(), storage_class("disks", **IMMEDIATE, **ONLY_Z1)], why.VOLUME_UNFORESEEN),
        ([web(), storage_class("disks", **IMMEDIATE), free_volume("tied", (HOST, "a"))], why.VOLUME_UNFORESEEN),
        ([web(storageClassName=None), WAITING, storage_class("new", default=True, **IMMEDIATE)], why.VOLUME_UNFORESEEN),
        ([web(storageClassName=None), WAITING], why.VOLUME_UNOBTAINABLE),
        ([web(), storage_class("other")], why.VOLUME_UNOBTAINABLE),
        ([web(), storage_class("disks", "kubernetes.io/no-provisioner", **IMMEDIATE)], why.VOLUME_UNOBTAINABLE),
        ([web(volumeName="web-0-s"), WAITING], why.VOLUME_UNOBTAINABLE),
        ([web(selector={"matchLabels": {"disk": "fast"}}), WAITING], why.VOLUME_UNOBTAINABLE),
    ],
)
def test_a_pod_stays_if_its_new_volume_cannot_be_foreseen(parts, reason):
    assert movability(cluster(NODES, parts), Options(goal=Goal.FIT)).reason == [reason]
