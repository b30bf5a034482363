"""Reading a KubeSchedulerConfiguration. What the settings do is compared with kube-scheduler in tests/fidelity."""

import pytest

from kubeplace.model.errors import InputError
from kubeplace.solver.greedy.config import SchedulerConfig, Strategy, read_scheduler_config, scheduler_config_from

HEADER = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}


def with_plugins(**points):
    return {"profiles": [{"plugins": points}]}


def with_arguments(plugin, **args):
    return {"profiles": [{"pluginConfig": [{"name": plugin, "args": args}]}]}


def named(*names):
    return [{"name": name} for name in names]


def test_a_file_without_profiles_is_the_default_configuration():
    assert scheduler_config_from(HEADER | {"leaderElection": {"leaderElect": False}}) == SchedulerConfig()


def test_a_yaml_file_gives_profiles_that_inherit_the_global_percentage(tmp_path):
    path = tmp_path / "scheduler.yaml"
    path.write_text(
        """
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
percentageOfNodesToScore: 30
profiles:
  - schedulerName: default-scheduler
  - schedulerName: packer
    percentageOfNodesToScore: 0
    pluginConfig:
      - name: NodeResourcesFit
        args:
          apiVersion: kubescheduler.config.k8s.io/v1
          kind: NodeResourcesFitArgs
          scoringStrategy: {type: MostAllocated}
"""
    )
    found = [(p.name, p.strategy, p.percentage_of_nodes_to_score) for p in read_scheduler_config(path).profiles]
    assert found == [("default-scheduler", Strategy.LEAST_ALLOCATED, 30), ("packer", Strategy.MOST_ALLOCATED, 0)]


def test_disabling_every_default_leaves_only_what_is_listed():
    plugins = {"disabled": named("*"), "enabled": named("PrioritySort", "DefaultBinder", "TaintToleration")}
    (profile,) = scheduler_config_from(HEADER | with_plugins(multiPoint=plugins)).profiles
    assert (profile.filters, profile.weights) == (("TaintToleration",), {"TaintToleration": 1})
    assert not (profile.preemption or profile.scheduling_gates)


RATIO = "RequestedToCapacityRatio"
FALLING = {"shape": [{"utilization": 50}, {"utilization": 20}]}
CONSTRAINT = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"kind": "ConfigMap"}, "expected `kind: KubeSchedulerConfiguration`"),
        ({"apiVersion": "kubescheduler.config.k8s.io/v1beta3"}, "apiVersion"),
        ({"profile": []}, "profile: unknown field"),
        ({"percentageOfNodesToScore": 101}, "percentageOfNodesToScore"),
        ({"extenders": [{"urlPrefix": "http://gpu-share"}]}, "extender http://gpu-share"),
        ({"profiles": [{"schedulerName": "a"}, {}]}, "schedulerName of its own"),
        ({"profiles": [{"schedulerName": "a"}] * 2}, "schedulerName of its own"),
        ({"profiles": [{"pluginConfig": named("NodeAffinity", "NodeAffinity")}]}, "lists a plugin twice"),
        (with_plugins(multiPoint={"enabled": named("Coscheduling")}), "unknown plugin Coscheduling"),
        (with_plugins(score={"enabled": named("NodeResourceFit")}), "Did you mean NodeResourcesFit"),
        (with_plugins(scores={}), "scores"),
        (with_plugins(filter={"enabled": named("ImageLocality")}), "ImageLocality does not run at filter"),
        (with_plugins(score={"enabled": named("NodeAffinity", "NodeAffinity")}), "enabled twice"),
        (with_plugins(multiPoint={"disabled": named("*")}), "without PrioritySort"),
        (with_plugins(preFilter={"disabled": named("NodePorts")}), "NodePorts is on at filter but off at preFilter"),
        (with_plugins(preScore={"disabled": named("*")}), "on at score but off at preScore"),
        (with_arguments("Trimaran"), "unknown plugin Trimaran"),
        (with_arguments("NodeResourcesFit", scoringStrategy={}), "scoringStrategy.type is missing"),
        (with_arguments("NodeResourcesFit", scoringStrategy={"type": RATIO}), "shape is missing"),
        (
            with_arguments("NodeResourcesFit", scoringStrategy={"type": RATIO, "requestedToCapacityRatio": FALLING}),
            "rising order",
        ),
        (with_arguments("NodeResourcesFit", ignoredResourceGroups=["a/b"]), "ignoredResourceGroups"),
        (with_arguments("NodeResourcesBalancedAllocation", resources=named("cpu", "cpu")), "listed once"),
        (with_arguments("PodTopologySpread", defaultConstraints=[CONSTRAINT]), "defaultingType: List"),
        (
            with_arguments(
                "PodTopologySpread", defaultingType="List", defaultConstraints=[CONSTRAINT | {"minDomain": 2}]
            ),
            "minDomain",
        ),
        (with_arguments("NodeAffinity", addedAffinity={"requiredDuringScheduling": {}}), "requiredDuringScheduling"),
        (with_arguments("InterPodAffinity", hardPodAffinityWieght=3), "hardPodAffinityWieght: unknown field"),
        (with_arguments("DefaultPreemption", minCandidateNodesPercentage=0, minCandidateNodesAbsolute=0), "both be 0"),
    ],
)
def test_a_fault_is_an_error_that_names_the_file_and_the_cause(fields, cause):
    with pytest.raises(InputError) as error:
        scheduler_config_from(HEADER | fields, "scheduler.yaml")
    assert str(error.value).startswith("scheduler.yaml: ")
    assert cause in str(error.value)
