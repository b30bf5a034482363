"""A small cluster whose pods come from the real controllers, and a plan for it.

Each node has four cores. `web` has eight pods of one core and a budget of two; `db` is an OrderedReady StatefulSet.

    a  web web web web        b  web web db-0 db-1        c  web web        d  db-2
"""

import json

from tests.live.watcher import is_ready, ready_counts, workload_of
from tests.support.control_plane import object_key, path_of, wait_until

SEATS = {"shop/web": "aaaabbcc", "shop/db": "bbd"}


def node(name, cpu=4):
    resources = {"cpu": str(cpu), "memory": "16Gi", "pods": "110"}
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {"capacity": resources, "allocatable": resources},
    }


def pod_spec(cpu=1, **fields):
    container = {
        "name": "main",
        "image": "shop:1",
        "args": ["--password=hunter2"],
        "env": [{"name": "PASSWORD", "value": "hunter2"}],
        "resources": {"requests": {"cpu": str(cpu)}},
    }
    return {"containers": [container], **fields}


def workload(kind, name, replicas, cpu=1, **fields):
    template = {
        "metadata": {"labels": {"app": name}, "annotations": {"note": "hunter2"}},
        "spec": pod_spec(cpu, **fields),
    }
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"kind": kind, "metadata": {"namespace": "shop", "name": name}, "spec": spec}


def budget(name, max_unavailable):
    spec = {"selector": {"matchLabels": {"app": name}}, "maxUnavailable": max_unavailable}
    return {"kind": "PodDisruptionBudget", "metadata": {"namespace": "shop", "name": name}, "spec": spec}


class Shop:
    def __init__(self, plane, folder):
        self.plane, self.api, self.folder = plane, plane.api, folder
        plane.wipe()
        plane.start_kubelets()
        plane.start_controllers()
        self.api.each(
            lambda kind: [self.api.delete(kind, object_key(item)) for item in self._own(kind)],
            ["Lease", *(["MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"] if plane.policy_api else [])],
        )
        plane.load([workload("Deployment", "web", 8), workload("StatefulSet", "db", 3), budget("web", 2)])
        # Pods are bound by hand while there is no node for the scheduler to choose.
        self._unfilled = {name: list(seats) for name, seats in SEATS.items()}
        self._seated = set()
        wait_until(self._seat, "the shop's pods")
        plane.load([node(name) for name in "abcd"])
        self.wait_until_whole()

    def _own(self, kind):
        return [item for item in self.api.list(kind) if item["metadata"]["name"] == "kubeplace"]

    def _seat(self):
        for pod in self.api.list("Pod"):
            if (key := object_key(pod)) not in self._seated:
                binding = {"metadata": {"name": pod["metadata"]["name"]}}
                binding["target"] = {"name": self._unfilled[workload_of(pod)].pop(0)}
                self.api.request("POST", path_of("Pod", key) + "/binding", binding)
                self._seated.add(key)
        return not any(self._unfilled.values())

    def wait_until_whole(self, web=8, **others):
        """Until every replica is Ready, and the budget has noticed."""
        wanted = {f"shop/{name}": count for name, count in {"web": web, "db": 3, **others}.items()}
        wait_until(lambda: ready_counts(self.api) == wanted, f"Ready replicas {wanted}")
        wait_until(
            lambda: self.api.get("PodDisruptionBudget", "shop/web")["status"].get("currentHealthy") == web, "the budget"
        )

    def pods(self, name, node_name):
        return [
            object_key(pod)
            for pod in self.api.list("Pod")
            if workload_of(pod) == f"shop/{name}" and pod["spec"].get("nodeName") == node_name
        ]

    def seats(self):
        """Like SEATS, for the Ready pods."""
        seats = {}
        for pod in filter(is_ready, self.api.list("Pod")):
            seats[workload_of(pod)] = seats.get(workload_of(pod), "") + pod["spec"]["nodeName"]
        return {name: nodes if name == "shop/db" else "".join(sorted(nodes)) for name, nodes in seats.items()}

    def write_plan(self, waves, freed="", name="plan.json", **fields):
        """Waves hold (pod, from, to)."""
        plan = {
            "clusterId": self.api.get("Namespace", "kube-system")["metadata"]["uid"],
            "waves": [[dict(zip(("pod", "from", "to"), step, strict=True)) for step in wave] for wave in waves],
            "freedNodes": list(freed),
            **fields,
        }
        path = self.folder / name
        path.write_text(json.dumps(plan))
        return path

    def swap_and_free_c(self):
        """A swap between the full nodes; then c is emptied, and one of the swapped pods moves again."""
        swapped = self.pods("web", "a")[0]
        waves = [
            [("shop/db-0", "b", "a"), (swapped, "a", "b")],
            [(pod, "c", "d") for pod in self.pods("web", "c")],
            [(swapped, "b", "d")],
        ]
        return self.write_plan(waves, freed="c")


AFTER_SWAP_AND_FREE_C = {"shop/web": "aaabbddd", "shop/db": "abd"}
