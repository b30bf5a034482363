"""A cluster and a plan small enough to check by eye."""

from kubeplace.model.plan import Plan
from kubeplace.model.reading import cluster_from_objects

HOSTILE = '</script><img src=x onerror="window.hacked=1"> `a|b` @team [x](y) \x1b[2J'


def small_cluster(zone="east"):
    """Nodes of 4 cores: a at 25%, b at 50% and c at 25%. shop/new is Pending."""
    nodes = [
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": {"topology.kubernetes.io/zone": its_zone, "pool": "main"}},
            "status": {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"}},
        }
        for name, its_zone in (("a", zone), ("b", zone), ("c", "west"))
    ]
    pods = [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "namespace": "shop"},
            "spec": {
                "nodeName": node,
                "containers": [{"name": "main", "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}}],
            },
        }
        for name, node, cpu in (("web", "a", "1"), ("db", "b", "2"), ("api", "c", "1"), ("new", "", "400m"))
    ]
    return cluster_from_objects(nodes + pods)


def small_plan(text="frees its node", **fields):
    """shop/web goes from a to b, then on to c."""
    savings = {"nodes": 1, "cores": 4, "hourly": 0.2, "monthly": 146}
    plan = {
        "goal": "consolidate",
        "objectives": [{"name": "pending", "before": 1, "after": 0, "bound": 0}],
        "waves": [
            [{"pod": "shop/web", "from": "a", "to": "b", "reason": text}],
            [
                {"pod": "shop/web", "from": "b", "to": "c", "reason": "makes room"},
                {"pod": "shop/new", "from": None, "to": "b", "reason": "was Pending"},
            ],
        ],
        "freedNodes": ["a"],
        "savings": savings,
        "savingsCurve": [{"moves": 0, "savings": dict.fromkeys(savings, 0)}, {"moves": 2, "savings": savings}],
    }
    return Plan.model_validate(plan | fields)


def hostile_plan():
    """Markup, a mention and an escape code in every field that is free text."""
    return small_plan(
        HOSTILE,
        fingerprint=HOSTILE,
        emptyReason=HOSTILE,
        objectives=[{"name": HOSTILE, "before": 1, "after": 0}],
        pending=[{"pod": HOSTILE, "reason": HOSTILE}],
        outages=[HOSTILE],
        confined=[{"workload": HOSTILE, "scope": "zone", "name": HOSTILE}],
        highestLoad={"node": HOSTILE, "resource": HOSTILE, "percent": 50},
        unmovable=[{"reason": HOSTILE, "count": 1, "examples": [HOSTILE], "allow": HOSTILE}],
        blockers=[{"cause": HOSTILE, "nodes": [HOSTILE], "cores": 4, "allow": HOSTILE}],
    )
