"""A workload's traits as a pod spec."""

from kubeplace.model.generator.machines import GPU, MAIN_POOL, ZONE
from kubeplace.model.generator.metadata import Object, node_selector, one_of
from kubeplace.model.generator.workloads import Hold, Relation, Spread, Workload

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
SIDECAR_CPU, SIDECAR_MEMORY = 10, 16


def selector(workload: Workload) -> Object:
    return {"matchLabels": {"app": workload.name}}


def pod_spec(workload: Workload, cpu: int, memory: int) -> Object:
    """The spec of a template or pod whose containers request this much in all."""
    spec: Object = {"restartPolicy": "Never" if workload.hold is Hold.JOB else "Always"}
    if workload.sidecar:
        spec["initContainers"] = [_container("proxy", SIDECAR_CPU, SIDECAR_MEMORY) | {"restartPolicy": "Always"}]
        cpu, memory = cpu - SIDECAR_CPU, memory - SIDECAR_MEMORY
    main = _container(workload.name, cpu, memory)
    if workload.gpus:
        main["resources"]["requests"][GPU] = str(workload.gpus)
        main["resources"]["limits"] = {GPU: str(workload.gpus)}
    if workload.host_port:
        main["ports"] = [{"containerPort": workload.host_port, "hostPort": workload.host_port, "protocol": "TCP"}]
    optional = {
        "nodeSelector": workload.selects_pool and {"pool": workload.pool},
        "tolerations": _tolerations(workload),
        "affinity": _affinity(workload),
        "topologySpreadConstraints": [_spread(workload, spread) for spread in workload.spreads],
        "priorityClassName": workload.priority_class,
        "volumes": workload.hold is Hold.SCRATCH_DISK and [{"name": "scratch", "emptyDir": {}}],
    }
    spec |= {"containers": [main], "schedulerName": "default-scheduler"}
    return spec | {name: value for name, value in optional.items() if value}


def _container(name: str, cpu: int, memory: int) -> Object:
    requests = {"cpu": f"{cpu}m", "memory": f"{memory}Mi"}
    return {"name": name, "image": f"images.example/{name}:1", "resources": {"requests": requests}}


def _tolerations(workload: Workload) -> list[Object]:
    if workload.tolerates_all:
        return [{"operator": "Exists"}]
    if workload.pool == MAIN_POOL:
        return []
    return [{"key": "pool", "operator": "Equal", "value": workload.pool, "effect": "NoSchedule"}]


def _spread(workload: Workload, spread: Spread) -> Object:
    constraint = {
        "labelSelector": selector(workload),
        "topologyKey": spread.key,
        "maxSkew": spread.max_skew,
        "whenUnsatisfiable": "DoNotSchedule" if spread.hard else "ScheduleAnyway",
    }
    if spread.honours_taints:
        constraint["nodeTaintsPolicy"] = "Honor"
    if spread.min_domains:
        constraint["minDomains"] = spread.min_domains
    return constraint


def _affinity(workload: Workload) -> Object:
    affinity: Object = {}
    if workload.zones:
        affinity["nodeAffinity"] = {REQUIRED: node_selector(ZONE, *workload.zones)}
    if workload.favourite_zone:
        preference = {"matchExpressions": [one_of(ZONE, workload.favourite_zone)]}
        affinity.setdefault("nodeAffinity", {})[PREFERRED] = [{"weight": 20, "preference": preference}]
    for relation in workload.relations:
        rules = affinity.setdefault("podAffinity" if relation.attracts else "podAntiAffinity", {})
        term = _term(workload, relation)
        if relation.hard:
            rules.setdefault(REQUIRED, []).append(term)
        else:
            rules.setdefault(PREFERRED, []).append({"weight": 50, "podAffinityTerm": term})
    return affinity


def _term(workload: Workload, relation: Relation) -> Object:
    term: Object = {"labelSelector": selector(relation.other), "topologyKey": relation.key}
    if relation.other.namespace != workload.namespace:
        term["namespaces"] = [relation.other.namespace]
    return term
