"""The admission policy that gates the new pods of a wave's workloads."""

import json
import secrets
import time
from collections.abc import Callable, Collection

from kubeplace.solver.live.client import MERGE_PATCH, Client, Json, Resource
from kubeplace.solver.live.errors import Stopped
from kubeplace.solver.live.lease import LEASE_KEY, LEASE_NAME, LEASE_NAMESPACE, LEASES
from kubeplace.solver.live.marks import GATE

GROUP = "admissionregistration.k8s.io"
POLICIES = "mutatingadmissionpolicies"
BINDINGS = "mutatingadmissionpolicybindings"
POLICY_NAME = "kubeplace"
_PROBE = "kubeplace/probe"
_OWNERS_PER_EXPRESSION = 1000
"""CEL limits the length of an expression."""
_AGREEING_PROBES = 5
"""There may be several API servers, and each loads policies in its own time."""
_PROBE_SECONDS = 60.0


def served_version(client: Client) -> str | None:
    for version in (f"{GROUP}/v1", f"{GROUP}/v1beta1"):
        served = client.attempt("GET", f"/apis/{version}", unless=[404]) or {"resources": []}
        if any(resource["name"] == POLICIES for resource in served["resources"]):
            return version
    return None


def cel_text(text: str) -> str:
    """A CEL string literal. CEL knows JSON's escapes, but for surrogate pairs."""
    return json.dumps(text, ensure_ascii=False)


class Policy:
    """A policy and its binding. The policy also marks dry runs on the Lease, which shows when it is in force.

    A dry-run pod would show the same, but needs the right to create pods and must pass the cluster's own admission.
    """

    def __init__(self, client: Client, api_version: str) -> None:
        self._client = client
        self._policies = Resource(api_version, POLICIES)
        self._bindings = Resource(api_version, BINDINGS)

    def start(self, owner_uids: Collection[str]) -> None:
        token = secrets.token_hex(8)
        self.delete()
        for resource, spec in (
            (self._policies, _policy_spec(sorted(owner_uids), token)),
            (self._bindings, {"policyName": POLICY_NAME}),
        ):
            self._client.attempt(
                "POST", resource.path(), {"metadata": {"name": POLICY_NAME}, "spec": spec}, unless=[409]
            )
        self._probe_until(lambda answer: answer == token, "take effect")

    def delete(self) -> bool:
        """Whether there was one. It stays in force a moment longer."""
        paths = [resource.path(POLICY_NAME) for resource in (self._bindings, self._policies)]
        deleted = [self._client.attempt("DELETE", path, unless=[404]) for path in paths]
        return any(deleted)

    def wait_until_gone(self) -> None:
        self._probe_until(lambda answer: answer is None, "end")

    def _probe_until(self, expected: Callable[[str | None], bool], what: str) -> None:
        deadline, agreeing = time.monotonic() + _PROBE_SECONDS, 0
        while agreeing < _AGREEING_PROBES:
            if time.monotonic() > deadline:
                raise Stopped(f"the admission policy {POLICY_NAME} did not {what} in {_PROBE_SECONDS:g} s")
            self._client.pause(0.05)
            lease = self._client.request(
                "PATCH", LEASES.path(LEASE_KEY), {}, query={"dryRun": "All"}, content_type=MERGE_PATCH
            )
            agreeing = agreeing + 1 if expected(lease["metadata"].get("annotations", {}).get(_PROBE)) else 0


def _policy_spec(owner_uids: list[str], token: str) -> Json:
    gate = f"Object{{spec: Object.spec{{schedulingGates: [Object.spec.schedulingGates{{name: {cel_text(GATE)}}}]}}}}"
    mark = f"Object{{metadata: Object.metadata{{annotations: {{{cel_text(_PROBE)}: {cel_text(token)}}}}}}}"
    is_pod = "request.resource.resource == 'pods'"
    mutations = [_mutation(f"!({is_pod})", mark)]
    for start in range(0, len(owner_uids), _OWNERS_PER_EXPRESSION):
        uids = ", ".join(map(cel_text, owner_uids[start : start + _OWNERS_PER_EXPRESSION]))
        mutations.append(_mutation(f"{is_pod} && object.metadata.ownerReferences.exists(o, o.uid in [{uids}])", gate))
    relevant = (
        f"{is_pod} ? has(object.metadata.ownerReferences) && !has(object.spec.nodeName)"
        f" : request.dryRun && request.namespace == {cel_text(LEASE_NAMESPACE)}"
    )
    return {
        "matchConstraints": {
            "resourceRules": [
                _rule(Resource("v1", "pods"), "CREATE"),
                _rule(LEASES, "UPDATE") | {"resourceNames": [LEASE_NAME]},
            ]
        },
        "matchConditions": [{"name": "relevant", "expression": relevant}],
        "mutations": mutations,
        # A fault in this policy must never keep a pod from being created.
        "failurePolicy": "Ignore",
        "reinvocationPolicy": "Never",
    }


def _rule(resource: Resource, operation: str) -> Json:
    return {
        "apiGroups": [resource.group],
        "apiVersions": ["v1"],
        "resources": [resource.plural],
        "operations": [operation],
    }


def _mutation(condition: str, change: str) -> Json:
    return {
        "patchType": "ApplyConfiguration",
        "applyConfiguration": {"expression": f"{condition} ? {change} : Object{{}}"},
    }
