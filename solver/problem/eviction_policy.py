"""The one place that decides whether a running pod may move."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kubeplace.model.budgets import Budgets
from kubeplace.model.cluster import Cluster
from kubeplace.model.creation import ephemeral_claims
from kubeplace.model.defaults import SYSTEM_PRIORITIES
from kubeplace.model.errors import InputError
from kubeplace.model.objects import KINDS, PersistentVolumeClaim, Pod, PodSpec
from kubeplace.model.plan import Goal
from kubeplace.model.selectors import matches, parse_selector
from kubeplace.solver.greedy import claims as claim_rules
from kubeplace.solver.greedy.creation_order import is_ordered
from kubeplace.solver.greedy.csi_migration import untranslatable
from kubeplace.solver.options import Options
from kubeplace.solver.problem import annotations
from kubeplace.solver.problem.arrays import Mask, group
from kubeplace.solver.problem.relabelling import Relabelling
from kubeplace.solver.problem.workloads import find_workloads

ALLOW_KINDS = ("unready", "jobs", "custom-controllers", "local-data", "critical", "single-replica")
REPLACING_KINDS = ("ReplicaSet", "ReplicationController", "StatefulSet")
SYSTEM_CRITICAL = 2_000_000_000


class Reason(NamedTuple):
    """Why a pod stays where it is."""

    text: str
    """Follows the pod's name, and is the same for all pods that one rule holds."""
    allow: str | None = None
    """The `--allow` kind that lifts it."""
    cause: str | None = None
    """The object to change, where that is not the pod's workload."""


DAEMON = Reason("is a DaemonSet or mirror pod")
TERMINATING = Reason("is terminating")
NO_CONTROLLER = Reason("has no controller to recreate it")
OWNER_MISSING = Reason("has an owner that is missing from the input")
SCALING_DOWN = Reason("has an owner that is being scaled down or deleted, and would not be replaced")
PINNED = Reason("has a template that sets nodeName")
CLASS_DELETED = Reason("has a template whose PriorityClass or RuntimeClass is gone, so admission refuses new pods")
GATED = Reason("has a template with scheduling gates")
OTHER_SCHEDULER = Reason("has a scheduler that no profile names")
CLAIM_MISSING = Reason("has a claim that is missing from the input")
OLD_REVISION = Reason("is not at its StatefulSet's update revision, so eviction would upgrade it")
UNREADY_SET = Reason("is in an OrderedReady StatefulSet with a member that is not Ready")
UNTRANSLATABLE_DISK = Reason("has an in-tree disk with no CSI form, with which the scheduler can place no pod")
VOLUME_UNFORESEEN = Reason("has an ephemeral volume that would be made anew before its node is chosen, anywhere")
VOLUME_UNOBTAINABLE = Reason("has an ephemeral volume whose template might get no new volume")
SHARED_CLAIM = Reason("shares a ReadWriteOnce claim with another pod")
DEVICES = Reason("has ResourceClaims")
BUDGETS_UNREAD = Reason("may be under a budget, and the snapshot could not read them", cause="the unread budgets")
FILTERED = Reason("is outside the namespace and label filters", cause="the namespace or label filter")
UNREADY = Reason("is not Ready", "unready")
JOB = Reason("belongs to a Job", "jobs")
CUSTOM_CONTROLLER = Reason("has a custom controller", "custom-controllers")
LOCAL_DATA = Reason("keeps data in a hostPath or emptyDir volume", "local-data")
CRITICAL = Reason("is system-critical and has no budget", "critical")
SINGLE_REPLICA = Reason("is its workload's only replica", "single-replica")


def relabelled(label: str) -> Reason:
    return Reason(f"differs from its template in the label {label}, which a hard pod rule or a budget selects on")


class EvictionPolicy:
    def __init__(self, cluster: Cluster, options: Options) -> None:
        if unknown := sorted(options.allow.difference(ALLOW_KINDS)):
            raise InputError(f"--allow does not know {unknown[0]!r}: choose from {', '.join(ALLOW_KINDS)}")
        self._cluster, self._options = cluster, options
        self._selector = parse_selector(options.selector) if options.selector else None
        self.budgets = Budgets(cluster)
        self.workloads = find_workloads(cluster)
        self.daemon = np.array([annotations.is_daemon(pod) for pod in cluster.pods], bool)
        self._guarded_nodes = {node.name for node in cluster.nodes if annotations.protects_its_pods(node)}
        self.relabelling = Relabelling(cluster, options.scheduler)
        self._by_family: dict[int, Reason | None] = {}

        self._running, self._ready = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
        self.claim_users = Counter[str]()
        for members in group(cluster.family_of, int(cluster.family_of.max(initial=-1)) + 1):
            pod, running = cluster.pods[members[0]], members[self.workloads.running[members]]
            self._running[owner := _owner_key(pod)] += len(running)
            if owner[0] == "StatefulSet":
                self._ready[owner] += sum(cluster.pods[index].ready for index in running)
            for key in () if pod.terminating else set(pod.claim_keys):
                self.claim_users[key] += len(members)

    @cached_property
    def drained(self) -> Mask:
        drained = np.zeros(len(self._cluster.nodes), bool)
        for text in self._options.drain:
            drained |= self._cluster.node_lookup.named(text)
        return drained

    def reason(self, pod: int) -> Reason | None:
        """Why this pod, which is on a node, may not move. What no option lifts is named first."""
        return self.prohibition(pod) or self._budget_reason(pod) or self.objection(pod)

    def prohibition(self, index: int) -> Reason | None:
        """The pod would not come back as it is, or its owners have protected it."""
        pod = self._cluster.pods[index]
        if self.daemon[index]:
            return DAEMON
        family = self._cluster.family_of.item(index)
        if family not in self._by_family:
            self._by_family[family] = self._owner_reason(pod) or self._replacement_reason(index)
        if reason := self._by_family[family]:
            return reason
        if key := annotations.protecting_annotation(pod):
            return Reason(f"is protected by the annotation {key}")
        if pod.spec.node_name in self._guarded_nodes:
            cause = f"node annotation {annotations.DO_NOT_DISRUPT}"
            return Reason(f"is protected by the {cause}", cause=cause)
        return BUDGETS_UNREAD if "PodDisruptionBudget" in self._cluster.unread_kinds else None

    def objection(self, pod: int) -> Reason | None:
        """A default or a filter that holds the pod, and that the options do not lift."""
        return next((reason for reason in self._defaults(pod) if reason.allow not in self._options.allow), None)

    def _owner_reason(self, pod: Pod) -> Reason | None:
        if pod.terminating:
            return TERMINATING
        if pod.owner is None:
            return NO_CONTROLLER
        controller = self._cluster.owner_of(pod)
        if controller is None:
            return OWNER_MISSING if _built_in_owner(pod) else None
        spec, members = controller.spec, _owner_key(pod)
        if controller.terminating or (controller.kind in REPLACING_KINDS and self._running[members] > spec.replicas):
            return SCALING_DOWN
        if spec.template.spec.node_name:
            return PINNED
        if self._lost_its_class(spec.template.spec):
            return CLASS_DELETED
        if label := self.relabelling.telling_label(pod, controller):
            return relabelled(label)
        revision = controller.status.update_revision
        # A status that lags behind the spec may name a revision that is no longer the latest.
        is_stale = 0 < controller.status.observed_generation < controller.metadata.generation
        if revision and (is_stale or pod.metadata.labels.get("controller-revision-hash") != revision):
            return OLD_REVISION
        return UNREADY_SET if is_ordered(controller) and self._ready[members] < spec.replicas else None

    def _lost_its_class(self, template: PodSpec) -> bool:
        """Running pods outlive their classes. Every cluster has the system ones, so they show that all were listed."""
        priorities, runtimes = self._cluster.admission.priority_classes, self._cluster.admission.runtime_classes
        priority, runtime = template.priority_class_name, template.runtime_class_name
        if priority and priority not in priorities and SYSTEM_PRIORITIES.keys() <= priorities.keys():
            return True
        return bool(runtime) and runtime not in runtimes and any(item.metadata.uid for item in runtimes.values())

    def _replacement_reason(self, index: int) -> Reason | None:
        pod, claims = self._cluster.replacement(index), self._cluster.claims
        if self._options.scheduler.profile_for(pod) is None:
            return OTHER_SCHEDULER
        if pod.spec.scheduling_gates:
            return GATED
        for key in (*pod.claim_keys, *self._cluster.pods[index].ephemeral_claim_keys):
            if key not in claims:
                return CLAIM_MISSING
            modes = claims[key].spec.access_modes
            if self.claim_users[key] > 1 and "ReadWriteOnce" in modes and "ReadWriteMany" not in modes:
                return SHARED_CLAIM
        if pod.spec.volumes and self._has_untranslatable_disk(pod):
            return UNTRANSLATABLE_DISK
        for claim in ephemeral_claims(pod, self._cluster.admission):
            if reason := self._new_claim_reason(claim):
                return reason
        return DEVICES if pod.spec.resource_claims else None

    def _has_untranslatable_disk(self, pod: Pod) -> bool:
        bound = (self._cluster.volumes.get(self._cluster.claims[key].spec.volume_name) for key in pod.claim_keys)
        return any(map(untranslatable, [*pod.spec.volumes, *(item.spec for item in bound if item)]))

    def _new_claim_reason(self, claim: PersistentVolumeClaim) -> Reason | None:
        """The filters judge a claim that waits for its consumer. For any other, the old volume has to stand in."""
        cluster, name = self._cluster, claim.storage_class
        if name not in cluster.storage_classes or claim.spec.volume_name:
            return VOLUME_UNOBTAINABLE
        # The scheduler counts on a provisioner, but provisioners refuse a claim with a selector.
        if claim.spec.selector is not None and claim_rules.provisioner_reach(cluster, name).any():
            return VOLUME_UNOBTAINABLE
        if cluster.is_delayed(claim):
            return None
        provisionable = claim_rules.provisionable_nodes(cluster, claim)
        if not provisionable.any():
            return VOLUME_UNOBTAINABLE
        old = cluster.claims[claim.key]
        volume = cluster.volumes.get(old.spec.volume_name)
        if volume is None or old.storage_class != name or not provisionable.all():
            return VOLUME_UNFORESEEN
        is_tied = any(
            item.spec.node_affinity.required is not None or not claim_rules.bound_volume_reach(cluster, item).all()
            for item in (volume, *claim_rules.open_volumes(cluster, name, claim.spec))
        )
        return VOLUME_UNFORESEEN if is_tied else None

    def _budget_reason(self, pod: int) -> Reason | None:
        budgets = self.budgets.of(pod)
        if len(budgets) > 1:
            cause = f"the overlap of budgets {budgets[0].key} and {budgets[1].key}"
            return Reason("is under more than one budget, which the Eviction API refuses", cause=cause)
        if budgets and not budgets[0].allowed:
            return Reason("is under a budget that allows no disruption", cause=f"budget {budgets[0].key}")
        return None

    def _defaults(self, index: int) -> Iterator[Reason]:
        pod, options = self._cluster.pods[index], self._options
        if (
            (options.namespaces and pod.namespace not in options.namespaces)
            or pod.namespace in options.excluded_namespaces
            or (self._selector and not matches(self._selector, pod.metadata.labels))
        ):
            yield FILTERED
        if not pod.ready:
            yield UNREADY
        kind = _built_in_owner(pod)
        if kind not in REPLACING_KINDS:
            yield JOB if kind == "Job" else CUSTOM_CONTROLLER
        local = [v.name for v in pod.spec.volumes if v.host_path or (v.empty_dir and v.empty_dir.medium != "Memory")]
        if local and not annotations.local_data_is_disposable(pod, local):
            yield LOCAL_DATA
        if pod.spec.priority >= SYSTEM_CRITICAL and not self.budgets.of(index):
            yield CRITICAL
        # A better score is not worth an outage, but a drain leaves no choice.
        must_leave = options.drain and self.drained[self._cluster.node_of[index]]
        if options.goal is Goal.BALANCE and not must_leave and self._serves_alone(index):
            yield SINGLE_REPLICA

    def _serves_alone(self, index: int) -> bool:
        """Replicas that are not Ready prevent no outage."""
        workload = self.workloads.of.item(index)
        is_only_ready = self._cluster.pods[index].ready and self._ready_replicas[workload] == 1
        return is_only_ready or self.workloads.replicas.item(workload) == 1

    @cached_property
    def _ready_replicas(self) -> Counter[int]:
        pods, workloads = self._cluster.pods, self.workloads
        return Counter(workloads.of.item(pod) for pod in np.flatnonzero(workloads.running).tolist() if pods[pod].ready)


def _owner_key(pod: Pod) -> tuple[str, ...]:
    owner = pod.owner
    return (owner.kind, pod.metadata.namespace, owner.name, owner.uid) if owner else ("",)


def _built_in_owner(pod: Pod) -> str | None:
    """The kind of the pod's owner, unless that is a custom resource."""
    owner = pod.owner
    kind = KINDS.get(owner.kind) if owner else None
    return owner.kind if owner and kind and kind.in_group(owner.api_version) else None
