"""Stands in for every node's kubelet: bound pods turn Ready, and deletions finish."""

import threading
from concurrent.futures import ThreadPoolExecutor

import urllib3

from tests.support.control_plane.api import ApiFailure, object_key, path_of

READY = {
    "phase": "Running",
    "conditions": [{"type": "PodScheduled", "status": "True"}, {"type": "Ready", "status": "True"}],
}


class Kubelets:
    """Pods that were loaded as Running but not Ready stay so. The attributes may be changed at any time."""

    def __init__(self, api, *, turns_ready=lambda pod: True, start_seconds=0.0, stop_seconds=0.0):
        self.turns_ready = turns_ready
        self.start_seconds = start_seconds
        self.stop_seconds = stop_seconds
        self._api = api
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self):
        self._stopped.set()
        self._thread.join()

    def _run(self):
        handled = set()
        with ThreadPoolExecutor(16) as pool:
            for event, content in self._api.watch("Pod", self._stopped):
                for pod in content if event == "LISTED" else [content]:
                    action = None if event == "DELETED" else self._action_for(pod)
                    if action and (pod["metadata"]["uid"], action) not in handled:
                        handled.add((pod["metadata"]["uid"], action))
                        pool.submit(self._persist, action, pod)

    def _action_for(self, pod):
        if not pod["spec"].get("nodeName"):
            return None
        if "deletionTimestamp" in pod["metadata"]:
            return self._finish
        return self._start if pod["status"].get("phase") == "Pending" else None

    def _persist(self, action, pod):
        """Keeps trying while the API server restarts."""
        while not self._stopped.is_set():
            try:
                return action(pod)
            except ApiFailure as failure:
                if failure.status in (404, 409, 422):
                    return None
            except urllib3.exceptions.HTTPError:
                pass
            self._stopped.wait(0.1)
        return None

    def _start(self, pod):
        self._stopped.wait(self.start_seconds)
        status = READY if self.turns_ready(pod) else {**READY, "conditions": [{"type": "Ready", "status": "False"}]}
        self._api.patch(
            "Pod", object_key(pod), {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}, "status"
        )

    def _finish(self, pod):
        self._stopped.wait(self.stop_seconds)
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        self._api.request("DELETE", path_of("Pod", object_key(pod)), options)
