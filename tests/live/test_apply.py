"""`snapshot` and `apply` on a real control plane. KUBEPLACE_ALL_FAULTS=1 adds the longer list of faults."""

import json
import os
import re
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from tests.live.command import Command, run
from tests.live.shop import AFTER_SWAP_AND_FREE_C, SEATS, node, pod_spec, workload
from tests.live.watcher import Watcher, marks_left
from tests.support.builders import HOST, spread
from tests.support.control_plane import LIMITED_USER, object_key, wait_until

pytestmark = pytest.mark.control_plane
ALL_FAULTS = os.environ.get("KUBEPLACE_ALL_FAULTS") == "1"
C_IS_FREED = ["kubeplace/freed on c"]
BY_TAINTS = ("read", "apply", "lease", "steer")
BY_POLICY = (*BY_TAINTS, "policy")


def only_with_all_faults(test):
    """Leaves the test uncollected, because CI forbids skips."""
    test.__test__ = ALL_FAULTS
    return test


def user_with(plane, *names):
    """A kubeconfig whose user has exactly these roles of the manual."""
    manual = (Path(__file__).parents[2] / "docs" / "live.md").read_text()
    for role in yaml.safe_load_all(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1]):
        binding = {"kind": role["kind"] + "Binding", "metadata": role["metadata"]}
        if object_key(role) not in map(object_key, plane.api.list(role["kind"])):
            plane.api.create(role)
            plane.api.create(binding | {"roleRef": {"kind": role["kind"], "name": role["metadata"]["name"]}})
        granted = role["metadata"]["name"].removeprefix("kubeplace-") in names
        subjects = [{"kind": "User", "name": LIMITED_USER}] if granted else []
        plane.api.patch(binding["kind"], object_key(role), {"subjects": subjects})
        rule = role["rules"][0]
        right = {"group": rule["apiGroups"][0], "resource": rule["resources"][0], "verb": rule["verbs"][0]}
        wait_until(lambda: is_allowed(plane, right | {"namespace": "kube-system"}) == granted, "the role")  # noqa: B023
    return plane.kubeconfig_for(LIMITED_USER)


def is_allowed(plane, right):
    right["resource"], _, subresource = right["resource"].partition("/")
    review = {"spec": {"user": LIMITED_USER, "resourceAttributes": right | {"subresource": subresource}}}
    return plane.api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]


@contextmanager
def watching(shop, **replicas):
    """No budget is overdrawn meanwhile, and afterwards every replica is back."""
    with Watcher(shop.api) as watcher:
        yield watcher
        shop.wait_until_whole(**replicas)
    assert watcher.overdrawn == []


def steering(shop, plan, roles=BY_POLICY, *more):
    return Command(user_with(shop.plane, *roles), "apply", plan, "--steer", "--yes", *more)


def kill(shop, command):
    command.signal(signal.SIGKILL)
    command.finish()
    shop.api.patch("Lease", "kube-system/kubeplace", {"spec": {"leaseDurationSeconds": 1}})


@contextmanager
def frozen_kubelets(shop):
    """Holds a run in its phase: no pod terminates or starts."""
    shop.plane.stop_kubelets()
    yield
    shop.plane.start_kubelets()


def wait_for_evictions(shop, count):
    wait_until(lambda: sum("deletionTimestamp" in pod["metadata"] for pod in shop.api.list("Pod")) >= count)


def test_a_snapshot_needs_only_read_rights_holds_no_secrets_and_names_what_it_could_not_read(shop):
    reader, file = user_with(shop.plane, "read"), shop.folder / "cluster.json"
    assert "warning" not in run(reader, "snapshot", "-o", file)
    assert "hunter2" not in file.read_text()
    assert sum(item["kind"] == "Pod" for item in json.loads(file.read_text())["items"]) == 11

    rules = shop.api.get("ClusterRole", "kubeplace-read")["rules"]
    shop.api.patch("ClusterRole", "kubeplace-read", {"rules": [r for r in rules if r["apiGroups"] != ["policy"]]})
    wait_until(
        lambda: not is_allowed(shop.plane, {"group": "policy", "resource": "poddisruptionbudgets", "verb": "list"})
    )
    try:
        assert "PodDisruptionBudget: forbidden" in run(reader, "snapshot", "-o", file)
        operator = user_with(shop.plane, *BY_TAINTS)
        assert "PodDisruptionBudget" in run(operator, "apply", shop.swap_and_free_c(), "--yes", status=1)
    finally:
        shop.api.patch("ClusterRole", "kubeplace-read", {"rules": rules})
    assert "could not read" in run(reader, "rebalance", file, "--drain", "c", status=1)


def test_nothing_changes_without_consent_rights_or_a_plan_for_this_cluster(shop):
    admin, plan = shop.plane.kubeconfig, shop.swap_and_free_c()
    foreign = shop.write_plan([[(shop.pods("web", "c")[0], "c", "d")]], name="foreign.json", clusterId="elsewhere")
    overfull = shop.write_plan([[(shop.pods("web", "c")[0], "c", "a")]], name="overfull.json")
    with Watcher(shop.api) as watcher:
        assert "Will evict 5 pods" in run(admin, "apply", plan, "--steer", "--dry-run")
        assert "NO OTHER POD" in run(
            user_with(shop.plane, *BY_TAINTS), "apply", plan, "--steer", answer="no\n", status=1
        )
        unsteering = user_with(shop.plane, "read", "apply", "lease")
        assert "patch pods in shop" in run(unsteering, "apply", plan, "--steer", "--yes", status=1)
        assert "another cluster" in run(admin, "apply", foreign, "--yes", status=1)
        assert "Insufficient cpu" in run(admin, "apply", overfull, "--steer", "--yes", status=1)
    assert (watcher.evicted, marks_left(shop.plane), shop.seats()) == ([], [], SEATS)


@pytest.mark.parametrize("roles", [BY_POLICY, BY_TAINTS], ids=["by policy", "by taints"])
def test_steering_lands_every_pod_and_keeps_a_pending_pod_from_jumping_the_queue(shop, roles):
    # The swap briefly opens the only room that this pod, which has the higher priority, could take.
    rival = pod_spec(priorityClassName="urgent", preemptionPolicy="Never", nodeSelector={"kubernetes.io/hostname": "a"})
    urgent = {"kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 10, "preemptionPolicy": "Never"}
    shop.plane.load([urgent, {"kind": "Pod", "metadata": {"namespace": "shop", "name": "rival"}, "spec": rival}])
    with watching(shop) as watcher, steering(shop, shop.swap_and_free_c(), roles) as command:
        assert command.finish() == 0, command.output
    assert ("admission policy that gates" in command.output) == (roles == BY_POLICY)
    assert (len(watcher.evicted), shop.seats(), marks_left(shop.plane)) == (5, AFTER_SWAP_AND_FREE_C, C_IS_FREED)


def test_the_scheduler_may_choose_where_that_is_safe_and_not_otherwise(shop):
    user = user_with(shop.plane, "read", "apply", "lease")
    with watching(shop) as watcher:
        emptying = shop.write_plan([[(pod, "c", "d") for pod in shop.pods("web", "c")]], freed="c")
        run(user, "apply", emptying, answer="yes\n")
        assert (shop.seats()["shop/web"], marks_left(shop.plane)) == ("aaaabbdd", C_IS_FREED)

        shop.api.patch("Node", "d", {"spec": {"unschedulable": True}})
        swap = shop.write_plan([[("shop/db-0", "b", "a"), (shop.pods("web", "a")[0], "a", "b")]])
        assert "needs --steer" in run(user, "apply", swap, "--yes", status=1)
        assert marks_left(shop.plane) == C_IS_FREED
        run(user, "apply", "--cleanup")
    assert (len(watcher.evicted), marks_left(shop.plane)) == (2, [])


def test_a_second_run_is_kept_out_and_a_killed_run_resumes(shop):
    plan = shop.swap_and_free_c()
    with watching(shop) as watcher:
        with frozen_kubelets(shop), steering(shop, plan) as first:
            wait_for_evictions(shop, 2)
            assert "another run is at work" in run(shop.plane.kubeconfig, "apply", plan, "--steer", "--yes", status=1)
            kill(shop, first)
        with steering(shop, plan) as second:
            assert second.finish() == 0, second.output
    assert (len(watcher.evicted), shop.seats(), marks_left(shop.plane)) == (5, AFTER_SWAP_AND_FREE_C, C_IS_FREED)


def test_another_pod_that_the_policy_catches_is_released_and_cleanup_undoes_a_killed_run(shop):
    with watching(shop, web=9):
        with frozen_kubelets(shop), steering(shop, shop.swap_and_free_c()) as command:
            wait_for_evictions(shop, 2)
            shop.api.patch("Deployment", "shop/web", {"spec": {"replicas": 9}})
            wait_until(lambda: shop.pods("web", "d"), "the ninth replica")
            kill(shop, command)
        assert {"Lease", "MutatingAdmissionPolicy", *C_IS_FREED} < set(marks_left(shop.plane))
        run(user_with(shop.plane, *BY_POLICY), "apply", "--cleanup")
    assert marks_left(shop.plane) == []


@pytest.mark.parametrize(
    ("number", "roles"), [(signal.SIGTERM, BY_TAINTS), (signal.SIGINT, BY_POLICY)][: 2 if ALL_FAULTS else 1]
)
def test_a_signal_places_the_evicted_pods_and_undoes_the_marks(shop, number, roles):
    with watching(shop) as watcher, steering(shop, shop.swap_and_free_c(), roles) as command:
        with frozen_kubelets(shop):
            wait_for_evictions(shop, 2)
            command.signal(number)
            command.wait_for("stopping")
        assert command.finish() == 1
    assert (len(watcher.evicted), marks_left(shop.plane)) == (2, [])
    assert shop.seats() == {"shop/web": "aaabbbcc", "shop/db": "abd"}


def test_a_replacement_that_never_turns_ready_stops_the_run(shop):
    shop.plane.kubelets.turns_ready = lambda pod: pod["metadata"]["name"] != "db-0"
    with Watcher(shop.api) as watcher, steering(shop, shop.swap_and_free_c(), BY_POLICY, "--timeout", 10) as command:
        assert command.finish() == 1
    assert "shop/db-0 is not Ready on a" in command.output
    assert (len(watcher.evicted), watcher.overdrawn, marks_left(shop.plane)) == (2, [], [])


PHASES = ["1 of 3: closed", "1 of 3: evicting", "1 of 3: placing", "1 of 3: waiting until", "2 of 3: placing"]


@only_with_all_faults
@pytest.mark.parametrize("roles", [BY_POLICY, BY_TAINTS], ids=["by policy", "by taints"])
@pytest.mark.parametrize("phase", [*PHASES, "3 of 3: evicting"])
def test_a_run_that_is_killed_in_any_phase_resumes(shop, phase, roles):
    plan = shop.swap_and_free_c()
    with watching(shop) as watcher:
        with steering(shop, plan, roles) as first:
            first.wait_for(phase)
            kill(shop, first)
        with steering(shop, plan, roles) as second:
            assert second.finish() == 0, second.output
    assert (len(watcher.evicted), shop.seats(), marks_left(shop.plane)) == (5, AFTER_SWAP_AND_FREE_C, C_IS_FREED)


@only_with_all_faults
@pytest.mark.parametrize("roles", [BY_POLICY, BY_TAINTS], ids=["by policy", "by taints"])
@pytest.mark.parametrize("phase", PHASES[:4])
def test_cleanup_undoes_a_run_that_is_killed_in_any_phase(shop, phase, roles):
    with watching(shop):
        with steering(shop, shop.swap_and_free_c(), roles) as command:
            command.wait_for(phase)
            kill(shop, command)
        run(user_with(shop.plane, *roles), "apply", "--cleanup")
    assert marks_left(shop.plane) == []


@only_with_all_faults
def test_an_unsteered_run_that_is_killed_resumes(shop):
    plan = shop.write_plan([[(pod, "c", "d")] for pod in shop.pods("web", "c")], freed="c")
    with watching(shop) as watcher:
        with frozen_kubelets(shop), Command(shop.plane.kubeconfig, "apply", plan, "--yes") as first:
            wait_for_evictions(shop, 1)
            kill(shop, first)
        run(shop.plane.kubeconfig, "apply", plan, "--yes")
    assert (len(watcher.evicted), shop.seats()["shop/web"], marks_left(shop.plane)) == (2, "aaaabbdd", C_IS_FREED)


@only_with_all_faults
def test_a_run_waits_out_a_budget(shop):
    plan = shop.write_plan([[(pod, "c", "d")] for pod in shop.pods("web", "c")], freed="c")
    with watching(shop), steering(shop, plan) as command:
        command.wait_for("1 of 2: closed")
        shop.api.patch("PodDisruptionBudget", "shop/web", {"spec": {"maxUnavailable": 0}})
        command.wait_for("waiting, because")
        shop.api.patch("PodDisruptionBudget", "shop/web", {"spec": {"maxUnavailable": 2}})
        assert command.finish() == 0, command.output
    assert (shop.seats()["shop/web"], marks_left(shop.plane)) == ("aaaabbdd", C_IS_FREED)


@only_with_all_faults
@pytest.mark.parametrize("roles", [BY_POLICY, BY_TAINTS], ids=["by policy", "by taints"])
def test_a_run_outlasts_a_restart_of_the_api_server(shop, roles):
    with watching(shop), steering(shop, shop.swap_and_free_c(), roles) as command:
        with frozen_kubelets(shop):
            wait_for_evictions(shop, 2)
            shop.plane.start_apiserver()
        assert command.finish() == 0, command.output
    assert (shop.seats(), marks_left(shop.plane)) == (AFTER_SWAP_AND_FREE_C, C_IS_FREED)


@only_with_all_faults
@pytest.mark.parametrize("roles", [BY_POLICY, BY_TAINTS], ids=["by policy", "by taints"])
@pytest.mark.parametrize("change", ["scale down", "scale up", "roll out"])
def test_a_workload_that_changes_mid_run_loses_no_replica(shop, change, roles):
    replicas = {"scale down": 6, "scale up": 10}.get(change, 8)
    template = {"metadata": {"labels": {"release": "2"}}} if change == "roll out" else {}
    with watching(shop, web=replicas) as watcher, steering(shop, shop.swap_and_free_c(), roles) as command:
        with frozen_kubelets(shop):
            wait_for_evictions(shop, 2)
            shop.api.patch("Deployment", "shop/web", {"spec": {"replicas": replicas, "template": template}})
            watcher.rescale("shop/web", replicas)
        status = command.finish()
    assert status == 0 or "does not fit the cluster as it is now" in command.output or "missed" in command.output
    assert set(marks_left(shop.plane)) <= set(C_IS_FREED)


@only_with_all_faults
@pytest.mark.parametrize("roles", [BY_POLICY, BY_TAINTS], ids=["by policy", "by taints"])
def test_a_pod_whose_target_disappears_is_left_to_the_scheduler(shop, roles):
    shop.plane.load([node("e")])
    first, second = shop.pods("web", "c")
    plan = shop.write_plan([[(first, "c", "e")], [(second, "c", "e")]], freed="c")
    with watching(shop) as watcher, steering(shop, plan, roles) as command:
        with frozen_kubelets(shop):
            wait_for_evictions(shop, 1)
            shop.api.delete("Node", "e")
        assert command.finish() == 1
    assert "landed on d, not on e" in command.output
    assert (watcher.evicted, marks_left(shop.plane)) == ([first], [])


@only_with_all_faults
def test_a_replacement_that_stays_pending_stops_the_run_and_may_go_back(shop):
    plan = shop.write_plan([[(pod, "c", "d") for pod in shop.pods("web", "c")]], freed="c")
    with watching(shop), steering(shop, plan, BY_POLICY, "--timeout", 10) as command:
        with frozen_kubelets(shop):
            wait_for_evictions(shop, 2)
            shop.api.patch("Node", "d", {"spec": {"unschedulable": True}})
        assert command.finish() == 1
    assert re.search("stays Pending: 0/4 nodes are available.*unschedulable", command.output)
    assert (shop.seats(), marks_left(shop.plane)) == (SEATS, [])


@only_with_all_faults
def test_a_pod_that_was_protected_after_planning_is_not_evicted(shop):
    plan = shop.swap_and_free_c()
    with watching(shop) as watcher, steering(shop, plan) as command:
        with frozen_kubelets(shop):
            wait_for_evictions(shop, 2)
            protection = {"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}}
            shop.api.patch("Pod", shop.pods("web", "c")[0], protection)
        assert command.finish() == 1
    assert "do-not-disrupt" in command.output
    assert (len(watcher.evicted), marks_left(shop.plane)) == (2, [])


@only_with_all_faults
@pytest.mark.parametrize("roles", [BY_POLICY, BY_TAINTS], ids=["by policy", "by taints"])
def test_a_spread_that_honours_taints_is_steered_too(shop, roles):
    rule = spread("api", HOST, nodeTaintsPolicy="Honor")
    shop.plane.load([workload("Deployment", "api", 1, cpu=0, topologySpreadConstraints=[rule])])
    shop.wait_until_whole(api=1)
    source = shop.seats()["shop/api"]
    target = "b" if source == "a" else "a"
    plan = shop.write_plan([[(shop.pods("api", source)[0], source, target)]])
    with watching(shop, api=1), steering(shop, plan, roles) as command:
        assert command.finish() == 0, command.output
    assert shop.seats()["shop/api"] == target


@only_with_all_faults
def test_only_the_policy_steers_a_pod_that_tolerates_every_taint(shop):
    shop.plane.load([workload("Deployment", "api", 1, cpu=0, tolerations=[{"operator": "Exists"}])])
    shop.wait_until_whole(api=1)
    source = shop.seats()["shop/api"]
    target = "b" if source == "a" else "a"
    apply = ("apply", shop.write_plan([[(shop.pods("api", source)[0], source, target)]]), "--steer", "--yes")
    assert "tolerate every taint" in run(user_with(shop.plane, *BY_TAINTS), *apply, status=1)
    run(user_with(shop.plane, *BY_POLICY), *apply)
    assert shop.seats()["shop/api"] == target


def test_a_plan_from_a_snapshot_makes_room_for_a_pending_pod(shop):
    shop.plane.load([workload("Deployment", "big", 1, cpu=4)])
    wait_until(lambda: len(shop.api.list("Pod")) == 12, "the big pod")
    admin, snapshot, plan = shop.plane.kubeconfig, shop.folder / "cluster.json.gz", shop.folder / "plan.json"
    run(admin, "snapshot", "-o", snapshot)
    run(admin, "rebalance", snapshot, "--goal", "fit", "-o", plan)
    with watching(shop, big=1) as watcher:
        run(admin, "apply", plan, "--steer", "--yes")
    assert (watcher.evicted, shop.seats()["shop/big"], marks_left(shop.plane)) == (["shop/db-2"], "d", [])
