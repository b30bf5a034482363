"""What each workload controller does about a manifest: which pods it keeps, removes and creates."""

from collections import Counter
from itertools import islice

from kubeplace.model import creation
from kubeplace.model.fingerprint import digest
from kubeplace.model.objects import Controller, LabelSelector, Pod, PodTemplate
from kubeplace.model.requests import larger, total_requests
from kubeplace.model.workspace import Workspace

HASH_LABEL = "pod-template-hash"


def reconcile(space: Workspace, controller: Controller, before: Controller | None) -> None:
    """Brings the controller's pods in line with its spec. `before` is the controller that it replaces."""
    changed = before is not None and not _same_template(space, controller, before)
    if changed and controller.kind == "StatefulSet":
        revision = f"{controller.name}-{digest(controller.spec.template)[:10]}"
        controller = controller.replace(status=controller.status.replace(update_revision=revision))
    space.put(controller)
    if controller.kind == "Deployment":
        owner, pods, changed = _replica_set(space, controller, changed if before else None)
    else:
        owner, pods = controller, space.pods_of(controller) + _adopt(space, controller)

    active = [pod for pod in pods if not (pod.finished or pod.terminating)]
    if changed or (before is None and _outgrows(space, controller, active)):
        space.remove_pods(active)
        if active:
            space.notes.append(f"{controller.kind} {controller.key}: a new template replaces {len(active)} pod(s)")
        active, pods = [], []
    if controller.kind == "StatefulSet":
        _stateful_set(space, controller, active, before)
    elif controller.kind == "DaemonSet":
        _daemon_set(space, controller, active)
    else:
        wanted = _job_size(controller, pods) if controller.kind == "Job" else controller.spec.replicas
        if before and controller.kind == "Deployment" and wanted >= before.spec.replicas:
            # Pods beyond the count are a rollout's surge, and still hold their room.
            wanted = max(wanted, len(active))
        _scale(space, controller, owner, active, wanted)


def _same_template(space: Workspace, first: Controller, second: Controller) -> bool:
    def essence(template: PodTemplate) -> tuple[object, ...]:
        # Controllers add these labels to the stored template.
        labels = {
            key: value
            for key, value in template.metadata.labels.items()
            if key.removeprefix("batch.kubernetes.io/") not in (HASH_LABEL, "controller-uid", "job-name")
        }
        return labels, space.admission.pod_spec(template.spec, first.namespace, labels)

    return essence(first.spec.template) == essence(second.spec.template)


def _outgrows(space: Workspace, controller: Controller, pods: list[Pod]) -> bool:
    """Where the dump lacks the old template, larger requests than its pods have are the one sure sign of a change."""
    template = controller.spec.template
    wanted = total_requests(space.admission.pod_spec(template.spec, controller.namespace, template.metadata.labels))
    dumped = [total_requests(pod.spec) for pod in pods if pod.metadata.uid]
    return bool(dumped) and all(larger(has, wanted) != has for has in dumped)


def _owned_by(space: Workspace, pod: Pod, owner: Controller) -> Pod:
    pod = pod.replace(metadata=pod.metadata.replace(owner_references=creation.reference_to(owner)))
    space.put(pod)
    return pod


def _adopt(space: Workspace, controller: Controller) -> list[Pod]:
    """As in Kubernetes, a controller takes the bare pods that its selector matches."""
    if controller.kind == "Job":
        return []
    bare = [pod for pod in space.strays_matching(controller) if pod.owner is None]
    if controller.kind == "StatefulSet":
        bare = [pod for pod in bare if _ordinal(controller, pod) is not None]
    return [_owned_by(space, pod, controller) for pod in bare]


def _replica_set(space: Workspace, deployment: Controller, changed: bool | None) -> tuple[Controller, list[Pod], bool]:
    """The Deployment's current ReplicaSet, all its pods, and whether they are to be replaced."""
    children = space.children(deployment.namespace, "Deployment", deployment.name)
    sets = [child for child in children if isinstance(child, Controller)]
    pods = [pod for replica_set in sets for pod in space.pods_of(replica_set)]
    pods += [
        p for p in space.strays_matching(deployment) if p.owner and p.owner.name.rpartition("-")[0] == deployment.name
    ]
    alike = [replica_set for replica_set in sets if _same_template(space, deployment, replica_set)]
    if changed is None:
        changed = not alike and any(replica_set.metadata.uid for replica_set in sets)
    # ReplicaSets may differ only in fields that are not read, and then the one with the pods is the current one.
    current = max(alike, key=lambda replica_set: len(space.pods_of(replica_set)), default=None)
    if current is None:
        current = _new_replica_set(deployment)
    for replica_set in sets if changed else ():
        space.put(replica_set.replace(spec=replica_set.spec.replace(replicas=0)))
    current = current.replace(spec=current.spec.replace(replicas=deployment.spec.replicas))
    space.put(current)
    # A typed pod may name the Deployment itself as its owner.
    pods += [_owned_by(space, pod, current) for pod in space.pods_of(deployment)]
    return current, pods, changed


def _new_replica_set(deployment: Controller) -> Controller:
    spec, template = deployment.spec, deployment.spec.template
    revision = {HASH_LABEL: digest(template)[:10]}
    labels = template.metadata.labels | revision
    selector = spec.selector or LabelSelector()
    return deployment.replace(
        kind="ReplicaSet",
        metadata=deployment.metadata.replace(
            name=f"{deployment.name}-{revision[HASH_LABEL]}",
            uid="",
            labels=labels,
            owner_references=creation.reference_to(deployment),
        ),
        spec=spec.replace(
            selector=selector.replace(match_labels=selector.match_labels | revision),
            template=template.replace(metadata=template.metadata.replace(labels=labels)),
        ),
    )


def _job_size(job: Controller, pods: list[Pod]) -> int:
    succeeded = sum(pod.status.phase == "Succeeded" for pod in pods)
    if job.spec.suspend or (job.spec.completions is None and succeeded):
        return 0
    left = job.spec.parallelism if job.spec.completions is None else job.spec.completions - succeeded
    return max(0, min(job.spec.parallelism, left))


def _scale(space: Workspace, controller: Controller, owner: Controller, active: list[Pod], wanted: int) -> None:
    if len(active) > wanted:
        # The controller's order: unplaced, unready, sharing a node, newest.
        crowd = Counter(pod.spec.node_name for pod in active)
        active = sorted(active, key=lambda pod: (pod.metadata.creation_timestamp or "", pod.name), reverse=True)
        active.sort(key=lambda pod: (bool(pod.spec.node_name), pod.ready, -crowd[pod.spec.node_name]))
        _scale_down(space, controller, active[: len(active) - wanted])
    elif len(active) < wanted:
        pod = creation.prototype(owner, space.admission)
        space.reserve((wanted - len(active)) * _objects_per_pod(pod), controller)
        for name in islice(space.free_names(controller.namespace, controller.name), wanted - len(active)):
            space.add_pod(creation.named(pod, name))


def _scale_down(space: Workspace, controller: Controller, pods: list[Pod]) -> None:
    space.remove_pods(pods)
    if pods:
        space.notes.append(f"{controller.kind} {controller.key}: fewer replicas remove {len(pods)} pod(s)")


def _objects_per_pod(pod: Pod) -> int:
    return 1 + sum(volume.ephemeral is not None for volume in pod.spec.volumes)


def _ordinal(controller: Controller, pod: Pod) -> int | None:
    stem, _, number = pod.name.rpartition("-")
    return int(number) if stem == controller.name and number.isdecimal() and len(number) < 12 else None


def _stateful_set(space: Workspace, controller: Controller, active: list[Pod], before: Controller | None) -> None:
    def ordinals(item: Controller) -> range:
        return range(item.spec.ordinals.start, item.spec.ordinals.start + item.spec.replicas)

    numbered = {pod.name: number for pod in active if (number := _ordinal(controller, pod)) is not None}
    _scale_down(
        space, controller, [p for p in active if p.name in numbered and numbered[p.name] not in ordinals(controller)]
    )
    # Typed pods may have other names. They are replicas all the same.
    wanted = ordinals(controller)[: max(0, controller.spec.replicas - (len(active) - len(numbered)))]
    template = creation.prototype(controller, space.admission)
    space.reserve(len(wanted) * (_objects_per_pod(template) + len(controller.spec.volume_claim_templates)), controller)
    for ordinal in wanted:
        existing = space.objects.get(("Pod", f"{controller.namespace}/{controller.name}-{ordinal}"))
        if isinstance(existing, Pod) and not existing.finished:
            continue
        pod = creation.stateful_pod(template, controller, ordinal)
        space.add_pod(pod)
        # A replica that existed has claims. If the input lacks them, new ones would hide where its disks are.
        if before is None or ordinal not in ordinals(before):
            space.put_missing(creation.stateful_claims(pod, controller, space.admission))


def _daemon_set(space: Workspace, controller: Controller, active: list[Pod]) -> None:
    template = creation.prototype(controller, space.admission)
    served = set(map(creation.daemon_target, active))
    wanted = creation.daemon_nodes(template.spec, space.node_lookup)
    nodes = [node.name for node, runs in zip(space.nodes, wanted, strict=True) if runs and node.name not in served]
    space.reserve(len(nodes) * _objects_per_pod(template), controller)
    for node in nodes:
        name = next(space.free_names(controller.namespace, f"{controller.name}-{node}", bare_first=True))
        space.add_pod(creation.named(creation.pinned(template, node), name))
