"""The Lease that lets one run at a time act on a cluster. It also carries the run's journal."""

import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from kubeplace.solver.live.client import JSON_PATCH, MERGE_PATCH, Client, Json, Resource
from kubeplace.solver.live.errors import LeaseLost, Stopped

LEASES = Resource("coordination.k8s.io/v1", "leases")
LEASE_NAMESPACE = "kube-system"
LEASE_NAME = "kubeplace"
LEASE_KEY = f"{LEASE_NAMESPACE}/{LEASE_NAME}"
LEASE_SECONDS = 15
RENEW_SECONDS = 2.0
_JOURNAL = "kubeplace/journal"


def journal_of(lease: Json | None) -> str:
    return str((lease or {}).get("metadata", {}).get("annotations", {}).get(_JOURNAL, ""))


def wait_until_abandoned(client: Client, lease: Json, tell: Callable[[str], None]) -> None:
    """Watches for a renewal instead of reading `renewTime`, which is on another machine's clock."""
    spec = lease["spec"]
    tell(f"found Lease {LEASE_KEY}; checking that its run has ended")
    deadline = time.monotonic() + spec.get("leaseDurationSeconds", 0)
    while spec.get("holderIdentity") and time.monotonic() < deadline:
        client.pause(0.5)
        if (client.find(LEASES, LEASE_KEY) or {}).get("spec") != spec:
            raise Stopped(f"another run is at work on this cluster: {spec['holderIdentity']} holds Lease {LEASE_KEY}")


class Lease:
    """Takes the Lease, provided that it is still as `seen`, and renews it in the background."""

    def __init__(self, client: Client, seen: Json | None) -> None:
        self._client = client
        self._holder = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self._closed = threading.Event()
        self._take(seen)
        self._renewed = time.monotonic()
        threading.Thread(target=self._keep_renewing, daemon=True).start()

    def confirm(self) -> None:
        """Call before a write: after an outage or a suspended laptop, the Lease may be someone else's."""
        if time.monotonic() - self._renewed > 2 * RENEW_SECONDS:
            self._renew()

    def record(self, journal: str) -> None:
        self._renew({"op": "add", "path": "/metadata/annotations", "value": {_JOURNAL: journal}})

    def close(self) -> None:
        self._closed.set()

    def delete(self) -> None:
        self._renew()
        self.close()
        self._client.attempt("DELETE", LEASES.path(LEASE_KEY), unless=[404])

    def _take(self, seen: Json | None) -> None:
        spec = {"holderIdentity": self._holder, "leaseDurationSeconds": LEASE_SECONDS, "renewTime": _now()}
        if seen:
            patch = {"metadata": {"resourceVersion": seen["metadata"]["resourceVersion"]}, "spec": spec}
            self._client.attempt("PATCH", LEASES.path(LEASE_KEY), patch, content_type=MERGE_PATCH, unless=[404, 409])
        else:
            lease = {"metadata": {"name": LEASE_NAME}, "spec": spec}
            self._client.attempt("POST", LEASES.path(f"{LEASE_NAMESPACE}/"), lease, unless=[409])
        # A conflict may be with our own first try, whose answer was lost.
        holder = (self._client.find(LEASES, LEASE_KEY) or {"spec": {}})["spec"].get("holderIdentity")
        if holder != self._holder:
            raise Stopped(f"another run has just taken Lease {LEASE_KEY}")

    def _renew(self, *changes: Json) -> None:
        started = time.monotonic()
        patch = [
            {"op": "test", "path": "/spec/holderIdentity", "value": self._holder},
            {"op": "add", "path": "/spec/renewTime", "value": _now()},
            *changes,
        ]
        path = LEASES.path(LEASE_KEY)
        if not self._client.attempt("PATCH", path, patch, content_type=JSON_PATCH, unless=[404, 422]):
            raise LeaseLost(f"Lease {LEASE_KEY} is no longer this run's")
        self._renewed = started

    def _keep_renewing(self) -> None:
        while not self._closed.wait(RENEW_SECONDS):
            # After an outage or an interruption, the main thread decides what happens.
            with suppress(Stopped):
                try:
                    self._renew()
                except LeaseLost as lost:
                    if not self._closed.is_set():
                        self._client.interruption = lost
                    return


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
