"""The annotations and labels by which other tools are told to leave a pod or a node alone."""

import re
from collections.abc import Callable

from kubeplace.model.objects import Node, Pod

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
DAEMON_POD = "cluster-autoscaler.kubernetes.io/daemonset-pod"
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
REMOVAL_DISABLED = "autoscaling.cast.ai/removal-disabled"
CONTROL_PLANE_ROLES = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")

_DURATION = re.compile(r"([0-9.]+(ns|us|µs|ms|s|m|h))+")


def _true_or_duration(value: str) -> bool:
    return value == "true" or _DURATION.fullmatch(value) is not None


_PROTECTS: dict[str, Callable[[str], bool]] = {
    SAFE_TO_EVICT: lambda value: value in ("false", "on-completion"),
    DO_NOT_DISRUPT: _true_or_duration,
    "karpenter.sh/do-not-evict": lambda value: value == "true",
    "descheduler.alpha.kubernetes.io/prefer-no-eviction": lambda _: True,
    REMOVAL_DISABLED: lambda value: value != "false",
}


def protecting_annotation(pod: Pod) -> str | None:
    for key, value in pod.metadata.annotations.items():
        if key in _PROTECTS and _PROTECTS[key](value.lower()):
            return key
    return None


def is_daemon(pod: Pod) -> bool:
    """Whether the pod belongs to its node, and so goes when the node does."""
    owner = pod.owner
    return (
        (owner is not None and owner.kind == "DaemonSet")
        or pod.mirror
        or pod.metadata.annotations.get(DAEMON_POD) == "true"
    )


def local_data_is_disposable(pod: Pod, volumes: list[str]) -> bool:
    annotations = pod.metadata.annotations
    covered = {name.strip() for name in annotations[SAFE_VOLUMES].split(",")} if SAFE_VOLUMES in annotations else set()
    return annotations.get(SAFE_TO_EVICT) == "true" or covered.issuperset(volumes)


def protects_its_pods(node: Node) -> bool:
    return _true_or_duration(node.metadata.annotations.get(DO_NOT_DISRUPT, "").lower())


def keep_reason(node: Node) -> str | None:
    """Why the node is never freed."""
    if any(role in node.metadata.labels for role in CONTROL_PLANE_ROLES):
        return "the control-plane role"
    if protects_its_pods(node):
        return f"node annotation {DO_NOT_DISRUPT}"
    for key in (SCALE_DOWN_DISABLED, REMOVAL_DISABLED):
        if node.metadata.annotations.get(key, "false").lower() != "false":
            return f"node annotation {key}"
    return None
