"""Where kube-scheduler passes a pod that could not run. `simulate` and `explain` follow it, and plans do not."""

import pytest

from kubeplace.solver import api
from kubeplace.solver.greedy.config import SchedulerConfig
from kubeplace.solver.options import Options
from tests.support.builders import bound_claim, cluster, container, kube, node, pod

UNMANAGED = {"azureDisk": {"kind": "Dedicated", "diskName": "data", "diskURI": "data"}}
MALFORMED = {"awsElasticBlockStore": {"volumeID": "aws://zone/data"}}
PLUGINS = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/azure-disk,kubernetes.io/aws-ebs"}
PLAIN, MIGRATED = (kube("CSINode", "a", annotations=each, spec={"drivers": []}) for each in (None, PLUGINS))
PORT = [{"containerPort": 80, "hostPort": 80}]


def inline(disk):
    return pod("new", volumes=[{"name": "data"} | disk])


def claimed(disk):
    claim, volume = bound_claim("data")
    del volume["spec"]["csi"]
    volume["spec"] |= disk
    return [pod("new", claims=["data"]), claim, volume]


@pytest.mark.parametrize("disk", [UNMANAGED, MALFORMED])
@pytest.mark.parametrize(
    ("holder", "csi_node", "error"),
    [
        (inline, [], None),
        (inline, PLAIN, "converting volume(data) from inline to csi"),
        (claimed, PLAIN, None),
        (claimed, MIGRATED, "could not translate pv"),
    ],
)
def test_no_plan_places_a_pod_whose_disk_has_no_csi_form(disk, holder, csi_node, error):
    made = cluster(node("a"), csi_node, holder(disk))
    assert [each.pod for each in api.solve(made).pending] == ["default/new"]
    assert [error in each.reason for each in api.simulate(made).pending] == ([True] if error else [])


@pytest.mark.parametrize(("version", "passes"), [((1, 33, 4), True), ((1, 34, 0), False)])
def test_no_plan_rests_on_a_sidecars_port_being_overlooked(version, passes):
    sidecar = container(name="proxy", restartPolicy="Always", ports=PORT)
    made = cluster(node("a"), pod("old", node="a", initContainers=[sidecar]), pod("new", initContainers=[sidecar]))
    options = Options(scheduler=SchedulerConfig(version=version))
    assert api.explain_pod(made, "new", options).nodes[0].feasible == passes
    assert not api.solve(made, options).waves


@pytest.mark.parametrize("shared", [{"containers": [container(ports=PORT)]}, {"claims": ["data"]}])
def test_preempting_one_of_two_holders_frees_what_they_share(shared):
    holders = pod("high", node="a", priority=10, **shared), pod("low", node="a", **shared)
    made = cluster(
        node("a"), holders, pod("new", priority=5, **shared), bound_claim("data", accessModes=["ReadWriteOncePod"])
    )
    assert api.explain_pod(made, "new").preemption.victims == ["default/low"]
