"""Loads a snapshot into a real control plane, then runs snapshot, rebalance and apply, and judges the outcome.

python -m tests.live.replay_snapshot FILE --goal consolidate --steer --policy-api [options of rebalance]
"""

import argparse
import gzip
import json
import time
from collections import Counter
from pathlib import Path

from tests.live.command import run
from tests.live.watcher import Watcher, is_ready, marks_left, ready_counts, selects, workload_of
from tests.support.control_plane import ControlPlane, object_key, wait_until


def read_objects(path, ordered):
    data = path.read_bytes()
    objects = json.loads(gzip.decompress(data) if path.suffix == ".gz" else data)["items"]
    for item in [item for item in objects if item["kind"] == "StatefulSet"][:: 2 if ordered else None]:
        item["spec"] |= {"podManagementPolicy": "OrderedReady"} if ordered else {}
    return objects


def planned_seats(pods, plan):
    """How many pods of each workload the plan leaves on each node."""
    node_of = {object_key(pod): pod["spec"].get("nodeName") for pod in pods}
    node_of |= {step["pod"]: step["to"] for wave in plan["waves"] for step in wave}
    return Counter((_identity(pod), node_of[object_key(pod)]) for pod in pods)


def _identity(pod):
    return pod["metadata"].get("labels", {}).get("statefulset.kubernetes.io/pod-name") or workload_of(pod)


def empty_nodes(api):
    owned = [(pod, pod["metadata"].get("ownerReferences", [{}])[0].get("kind")) for pod in api.list("Pod")]
    used = {pod["spec"].get("nodeName") for pod, kind in owned if kind != "DaemonSet"}
    return set(map(object_key, api.list("Node"))) - used


def skewed_workloads(api):
    """Counts over the nodes that match the pod's nodeSelector, which is all that these snapshots need."""
    pods, nodes = api.list("Pod"), {object_key(node): node["metadata"]["labels"] for node in api.list("Node")}
    skewed = set()
    for name, pod in {workload_of(pod): pod for pod in pods}.items():
        for rule in pod["spec"].get("topologySpreadConstraints", []):
            wanted = pod["spec"].get("nodeSelector", {}).items()
            domain = {node: labels[rule["topologyKey"]] for node, labels in nodes.items() if wanted <= labels.items()}
            counts = Counter(
                domain.get(other["spec"].get("nodeName"))
                for other in pods
                if other["metadata"]["namespace"] == pod["metadata"]["namespace"]
                and selects(rule["labelSelector"], other)
            )
            sizes = [counts[value] for value in set(domain.values())]
            if rule["whenUnsatisfiable"] == "DoNotSchedule" and max(sizes) - min(sizes) > rule["maxSkew"]:
                skewed.add(name)
    return len(skewed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("file", type=Path)
    parser.add_argument("--steer", action="store_true")
    parser.add_argument("--policy-api", action="store_true")
    parser.add_argument("--ordered", action="store_true", help="make every second StatefulSet OrderedReady")
    arguments, planning = parser.parse_known_args()
    with ControlPlane(policy_api=arguments.policy_api) as plane:
        api, snapshot, plan_file = plane.api, plane.folder / "cluster.json", plane.folder / "plan.json"
        plane.load(read_objects(arguments.file, arguments.ordered))
        plane.start_scheduler()
        plane.start_controllers()
        plane.start_kubelets(start_seconds=0.05, stop_seconds=0.05)
        run(plane.kubeconfig, "snapshot", "-o", snapshot, echo=True)
        run(plane.kubeconfig, "rebalance", snapshot, "-o", plan_file, "--quiet", *planning)
        plan, pods, ready = json.loads(plan_file.read_text()), api.list("Pod"), ready_counts(api)
        skewed, empty, started = skewed_workloads(api), empty_nodes(api), time.monotonic()
        with Watcher(api) as watcher:
            steer = ["--steer"] if arguments.steer else []
            run(plane.kubeconfig, "apply", plan_file, "--yes", *steer, echo=True, timeout=None)
            seconds = time.monotonic() - started
            wait_until(lambda: all(is_ready(pod) for pod in api.list("Pod") if pod["spec"].get("nodeName")))
        after = api.list("Pod")
        outcome = {
            "seconds": round(seconds),
            "waves": len(plan["waves"]),
            "needsSteering": plan["needsSteering"],
            "evictions": len(watcher.evicted),
            "freed": len(plan["freedNodes"]),
            "pending": [sum("nodeName" not in pod["spec"] for pod in each) for each in (pods, after)],
            "skewed": [skewed, skewed_workloads(api)],
            "offPlan": (planned_seats(pods, plan) - planned_seats(after, {"waves": []})).total(),
        }
        print(json.dumps(outcome))
        assert watcher.overdrawn == []
        assert not ready - ready_counts(api), "replicas were lost"
        assert marks_left(plane) == sorted(f"kubeplace/freed on {node}" for node in plan["freedNodes"])
        assert not plan["freedNodes"] or empty_nodes(api) - empty == set(plan["freedNodes"]) - empty
        assert not arguments.steer or outcome["offPlan"] == 0
        assert plan["goal"] != "repair" or outcome["skewed"][1] == 0


if __name__ == "__main__":
    main()
