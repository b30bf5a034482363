"""The rights that `apply` needs beyond listing. A run that could evict but not steer would strand pods."""

from collections.abc import Iterable
from typing import NamedTuple

from kubeplace.solver.live.client import Client, Resource
from kubeplace.solver.live.journal import Method
from kubeplace.solver.live.lease import LEASE_NAME, LEASE_NAMESPACE, LEASES
from kubeplace.solver.live.policy import BINDINGS, GROUP, POLICIES, POLICY_NAME
from kubeplace.solver.live.snapshot import resource_of
from kubeplace.solver.problem.eviction_policy import REPLACING_KINDS

_REVIEWS = Resource("authorization.k8s.io/v1", "selfsubjectaccessreviews")


class Right(NamedTuple):
    verb: str
    resource: str
    subresource: str = ""
    group: str = ""
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        resource = "/".join(filter(None, [self.resource, self.subresource]))
        return f"{self.verb} {resource}" + (f" in {self.namespace}" if self.namespace else "")


POLICY_RIGHTS = [
    Right(verb, resource, group=GROUP, name=name)
    for resource in (POLICIES, BINDINGS)
    for verb, name in (("create", ""), ("delete", POLICY_NAME))
]


def rights_to_apply(namespaces: Iterable[str], method: Method) -> list[Right]:
    rights = [Right("get", "nodes"), Right("patch", "nodes"), Right("get", "pods"), Right("watch", "pods")]
    rights += [Right("get", owner.plural, group=owner.group) for owner in map(resource_of, REPLACING_KINDS)]
    for verb, name in (("create", ""), ("patch", LEASE_NAME), ("delete", LEASE_NAME)):
        rights.append(Right(verb, LEASES.plural, group=LEASES.group, namespace=LEASE_NAMESPACE, name=name))
    for namespace in sorted(namespaces):
        rights.append(Right("create", "pods", "eviction", namespace=namespace))
        if method is not Method.SCHEDULER:
            rights.append(Right("patch", "pods", namespace=namespace))
        if method is Method.POLICY:
            rights.append(Right("patch", "pods", "status", namespace=namespace))
    return rights


def lacking(client: Client, rights: list[Right]) -> list[Right]:
    def is_allowed(right: Right) -> bool:
        review = client.request("POST", _REVIEWS.path(), {"spec": {"resourceAttributes": right._asdict()}})
        return bool(review["status"]["allowed"])

    return [right for right, allowed in zip(rights, client.each(is_allowed, rights), strict=True) if not allowed]
