import pytest

from kubeplace.model.generator import generate
from kubeplace.model.plan import Plan
from kubeplace.model.reading import cluster_from_objects
from kubeplace.solver.plans.planner import make_plan
from tests.judge.cases import generated_case
from tests.judge.judge import Refusal, carry_out
from tests.support.control_plane import ControlPlane, object_key

pytestmark = pytest.mark.control_plane

SHORT_PATIENCE = 2


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as started:
        yield started


def planned(seed):
    objects, options = generated_case(seed, time_limit=2)
    return objects, make_plan(cluster_from_objects(objects), options)


@pytest.mark.parametrize("seed", [0, 1, 3, 4, 26])
def test_kubernetes_accepts_every_step_of_a_plan(plane, seed):
    objects, plan = planned(seed)
    assert plan.steps
    carry_out(plane, objects, plan)
    nodes = {object_key(pod): pod["spec"].get("nodeName") for pod in plane.api.list("Pod")}
    assert sum(node is None for node in nodes.values()) == len(plan.pending)


def test_the_scheduler_refuses_a_plan_whose_last_target_is_cordoned(plane):
    objects, plan = planned(0)
    last = plan.steps[-1]
    cordoned = next(item for item in generate(1) if item["kind"] == "Node")
    cordoned |= {"metadata": {"name": "cordoned"}, "spec": {"unschedulable": True}}
    last.target = "cordoned"
    with pytest.raises(Refusal, match=r"1 node\(s\) were unschedulable") as refused:
        carry_out(plane, [*objects, cordoned], plan, SHORT_PATIENCE)
    assert (refused.value.wave, refused.value.action, refused.value.pod) == (len(plan.waves), "placement", last.pod)


def test_the_eviction_api_refuses_two_waves_of_one_budget_run_as_one(plane):
    objects = generate(6)
    budget = next(
        item for item in objects if item["kind"] == "PodDisruptionBudget" and item["status"]["disruptionsAllowed"] == 1
    )
    labels = budget["spec"]["selector"]["matchLabels"].items()
    pods = [item for item in objects if item["kind"] == "Pod" and labels <= item["metadata"]["labels"].items()]
    first, second = (
        {"pod": object_key(pod), "from": pod["spec"]["nodeName"], "to": pod["spec"]["nodeName"]} for pod in pods[:2]
    )
    carry_out(plane, objects, Plan.model_validate({"waves": [[first], [second]]}))
    with pytest.raises(Refusal, match="would violate the pod's disruption budget") as refused:
        carry_out(plane, objects, Plan.model_validate({"waves": [[first, second]]}), SHORT_PATIENCE)
    assert (refused.value.action, refused.value.pod) == ("eviction", second["pod"])
