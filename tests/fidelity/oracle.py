"""Runs a scenario through the real kube-scheduler, and records its answers from its log."""

import ast
import json
import os
import re
import subprocess
from pathlib import Path

from kubeplace.model.cluster import parse_version
from kubeplace.model.reading.reduce import reduce_object
from tests.fidelity import configurations
from tests.support.control_plane import ControlPlane, object_key, wait_until

_LINE = re.compile(r'\] "([^"]+)"(.*)')
_FIELD = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*"|\S+)')
_UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_FAILED = ("Unable to schedule pod; no fit; waiting", "Error scheduling pod; retrying")
_AN_HOUR = {"podInitialBackoffSeconds": 3600, "podMaxBackoffSeconds": 3600}


def control_plane():
    return ControlPlane(disabled_admission=("Priority",))


def scheduler_version():
    binary = Path(os.environ["KUBEPLACE_TEST_BINARIES"]) / "kube-scheduler"
    return parse_version(subprocess.run([binary, "--version"], capture_output=True, text=True).stdout.split()[-1])


def _flags(scenario, version):
    """The two gates that are turned off change when things happen, not what is decided."""
    gates = {"SchedulerAsyncPreemption": False, "SchedulerPopFromBackoffQ": False} if version >= (1, 33) else {}
    gates |= {"StorageCapacityScoring": True} if scenario.configuration == "storage-scoring" else {}
    listed = ",".join(f"{gate}={str(on).lower()}" for gate, on in gates.items())
    return ["--v=3", "--vmodule=schedule_one=10,binder=4", f"--feature-gates={listed}"]


class _Log:
    def __init__(self, plane, file):
        self._plane, self._file, self._rest = plane, file, ""
        self.lines = []

    def wait_for(self, pod, *messages):
        def find():
            self._plane.check()
            *lines, self._rest = (self._rest + self._file.read()).split("\n")
            for line in filter(None, map(_LINE.search, lines)):
                fields = _FIELD.findall(line[2])
                self.lines.append({k: ast.literal_eval(v) if v[0] == '"' else v for k, v in fields} | {"says": line[1]})
            return next((line for line in self.lines if line["says"] in messages and line.get("pod") == pod), None)

        return wait_until(find, f"{messages} on {pod}", interval=0.002)


def _load(plane, scenario):
    """All probes wait behind a gate, so that the scheduler knows all objects before its first decision."""
    api, gate = plane.api, {"schedulingGates": [{"name": "turn"}]}
    probes = [probe.pod | {"spec": probe.pod["spec"] | gate} for probe in scenario.probes]
    claims = [item for item in scenario.objects if item["kind"] == "PersistentVolumeClaim"]
    plane.load([item for item in scenario.objects if item["kind"] != "PersistentVolumeClaim"] + probes + scenario.queue)
    plane.load(claims)
    api.each(lambda pod: api.patch("Pod", object_key(pod), {"status": pod["status"]}, "status"), probes)
    for item in scenario.objects:
        if item["kind"] != "Pod" and "deletionTimestamp" in item["metadata"]:
            api.patch(item["kind"], object_key(item), {"metadata": {"finalizers": ["example.com/keep"]}})
            api.delete(item["kind"], object_key(item))
    stored = [item for kind in sorted({item["kind"] for item in scenario.objects}) for item in api.list(kind)]
    for item in stored:
        if item.get("spec", {}).get("schedulingGates") == gate["schedulingGates"]:
            del item["spec"]["schedulingGates"]
    return _with_short_uids([reduce_object(item) for item in stored])


def _with_short_uids(objects):
    """Random uids would take up much of the compressed corpus."""
    numbers = {}
    return json.loads(_UID.sub(lambda uid: f"u{numbers.setdefault(uid[0], len(numbers))}", json.dumps(objects)))


def _attempts(log, queue):
    """The order in which the pods that waited from the start were tried."""
    for pod in queue:
        if not {"schedulingGates", "schedulerName", "resourceClaims"} & pod["spec"].keys():
            log.wait_for(object_key(pod), *_FAILED)
    return [line["pod"] for line in log.lines if line["says"] in _FAILED]


def _decide(api, log, probe):
    key = object_key(probe.pod)
    answer = {"pod": key}
    log.lines.clear()
    if probe.nominated:
        api.patch("Pod", key, {"status": {"nominatedNodeName": probe.nominated}}, "status")
        answer["nominated"] = probe.nominated
    api.patch("Pod", key, {"spec": {"schedulingGates": None}})
    # A pod whose claims must be bound stays assumed on its node, since no volume controller runs.
    end = log.wait_for(key, "Attempting to bind pod to node", "BindPodVolumes", *_FAILED)
    if end["says"] not in _FAILED:
        if end["says"] != "BindPodVolumes":
            log.wait_for(key, "Add event for scheduled pod")
        scores = {}
        for line in log.lines:
            if line["says"] == "Plugin scored node for pod" and line["pod"] == key:
                scores.setdefault(line["plugin"], {})[line["node"]] = int(line["score"])
        nodes = sorted(next(iter(scores.values()), [end["node"]]))
        by_plugin = {plugin: [by_node[node] for node in nodes] for plugin, by_node in scores.items()}
        return answer | {"node": end["node"], "feasible": nodes, "scores": by_plugin}

    answer["message"] = end["err"]
    preempted = [line for line in log.lines if line.get("preemptor") == key and "victim" in line]
    if preempted:
        victims = sorted({line["victim"] for line in preempted})
        answer |= {"node": preempted[0]["node"], "victims": victims, "staysNominated": probe.stays_nominated}
        for victim in victims:
            api.delete("Pod", victim)
            log.wait_for(victim, "Delete event for scheduled pod")
    if not answer.get("staysNominated"):
        api.delete("Pod", key)
    return answer


def record(plane, scenario, version):
    """A self-contained record: the configuration, the objects as the API server stored them, and each answer."""
    plane.stop("kube-scheduler")
    plane.wipe()
    objects = _load(plane, scenario)
    document = configurations.document(scenario.configuration)
    plane.start_scheduler(document | _AN_HOUR, flags=_flags(scenario, version))
    with plane.log_of("kube-scheduler").open() as file:
        log = _Log(plane, file)
        queue = {"pods": sorted(map(object_key, scenario.queue)), "attempts": _attempts(log, scenario.queue)}
        answers = [_decide(plane.api, log, probe) for probe in scenario.probes]
    given = {"name": scenario.name, "version": version, "config": document, "objects": objects}
    return given | {"queue": queue, "answers": answers}
