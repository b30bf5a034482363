"""The relaxed problem in the terms of Meta's Rebalancer, as calls on its ProblemSolver."""

from collections import defaultdict

import numpy as np

from kubeplace.solver.problem.arrays import group

# Its Python binding takes Thrift enums as numbers.
ABSOLUTE_LIMIT, UPPER_BOUND, LOWER_BOUND, LEGACY_FORMULA, BATCHING = 1, 1, 2, 1, 1
QUEUE = "-1"
"""The container of the Pending pods."""

SINGLE = {"singleFastMoveTypeSpec": {}}
SWAP = {"swapMoveTypeSpec": {"greedyOnSrc": True, "greedyOnDst": True}}


def names(indices):
    return [str(index) for index in np.asarray(indices).tolist()]


def by_name(indices, values):
    return dict(zip(names(indices), np.asarray(values, float).tolist(), strict=True))


def partition(keys, indices):
    """The indices by their key, which may be -1."""
    parts = group(keys[indices] + 1, int(keys.max(initial=0)) + 2)
    return {str(key - 1): names(indices[part]) for key, part in enumerate(parts) if len(part)}


def bands(relaxed, each):
    """Rebalancer has no skew, so each domain's count gets a fixed range. Both ends leave out the fixed pods."""
    counts = each.counts(relaxed.home)
    width = each.limit if relaxed.repairs else max(each.limit, each.measure(relaxed.home))
    low = 0 if each.is_cap else max(0, int(np.ceil(counts.mean() - (width + 1) / 2)))
    if not relaxed.repairs and not each.is_cap:
        low = min(max(low, counts.max() - width), counts.min())
    return (low - each.fixed).clip(0), (low + width - each.fixed).clip(0)


class Request:
    """One solve, in which `pods` start at `nodes` and may arrive only on `open_nodes`."""

    def __init__(self, relaxed, nodes, pods, open_nodes, pod_size):
        self.relaxed, self.nodes, self.pods, self.open_nodes = relaxed, nodes, pods, open_nodes
        self.every_node = np.arange(len(open_nodes))
        closed = [QUEUE, *names(np.flatnonzero(~open_nodes))]
        self.calls = [
            ("set_log_level", "ERR"),
            ("set_object_name", "pod"),
            ("set_container_name", "host"),
            ("set_assignment", {name: [] for name in [QUEUE, *names(self.every_node)]} | partition(nodes, pods)),
            ("add_scope", "node", {name: name for name in names(self.every_node)}),
            ("add_object_dimension", "size", by_name(pods, pod_size[pods])),
            ("add_constraint", {"nonAcceptingSpec": {"name": "closed", "scope": "host", "items": closed}}),
            ("add_goal", {"toFreeSpec": {"name": "leave", "containers": closed}}, 1, 0),
        ]
        self.sampled = self._add_eligibility()

    def add_capacities(self, *, may_overflow=False):
        relaxed = self.relaxed
        for column in np.flatnonzero(relaxed.need.any(axis=0)):
            name, unit = f"resource{column}", max(1, relaxed.room[:, column].max())
            spec = {"capacitySpec": {"name": name, "scope": "node", "dimension": name}}
            self.calls += [
                ("add_object_dimension", name, by_name(self.pods, relaxed.need[self.pods, column] / unit)),
                ("add_scope_dimension", name, "node", by_name(self.every_node, relaxed.room[:, column] / unit)),
                ("add_goal", spec, 1, 1) if may_overflow else ("add_constraint", spec),
            ]

    def add_bands(self, group_bands):
        present = np.zeros(len(self.nodes), bool)
        present[self.pods] = True
        by_topology = defaultdict(dict)
        for index, (each, band) in enumerate(zip(self.relaxed.groups, group_bands, strict=True)):
            if len(pods := each.pods[present[each.pods]]):
                by_topology[each.topology][str(index)] = pods, band
        for number, (topology, groups) in enumerate(by_topology.items()):
            scope, inside = f"topology{number}", np.flatnonzero(topology.of_node >= 0)
            self.calls.append(
                ("add_scope", scope, dict(zip(names(inside), names(topology.of_node[inside]), strict=True)))
            )
            for side, bound in enumerate((LOWER_BOUND, UPPER_BOUND)):
                limits = {key: band[side] for key, (_, band) in groups.items() if side or band[side].any()}
                if limits:
                    members = {key: names(groups[key][0]) for key in limits}
                    self.calls.append(
                        ("add_constraint", self._count(f"{scope}side{side}", scope, members, bound, limits))
                    )

    def pack_tightly(self, node_size):
        price = self.relaxed.problem.price.clip(1)
        spec = {"name": "pack", "scope": "node", "dimension": "size", "formula": LEGACY_FORMULA}
        self.calls += [
            ("add_scope_dimension", "size", "node", by_name(self.every_node, node_size)),
            (
                "add_goal",
                {"minimizeContainersSpec": spec | {"containerCosts": by_name(self.every_node, price.min() / price)}},
                1,
                1,
            ),
        ]

    def hold_still(self, pods):
        self.calls.append(("add_constraint", {"avoidMovingSpec": {"name": "still", "objects": names(pods)}}))

    def minimise_moves(self):
        """Like pods are interchangeable, so a move is a pod of a class on a node beyond those there today."""
        relaxed = self.relaxed
        members = partition(relaxed.pod_class, self.pods)
        homes = {key: relaxed.home[np.array(pods, int)] for key, pods in members.items()}
        today = {key: np.bincount(home[home >= 0], minlength=len(self.every_node)) for key, home in homes.items()}
        running = {key: pods for key, pods in members.items() if today[key].any()}
        if running:
            self.calls.append(
                (
                    "add_goal",
                    self._count("moves", "node", running, UPPER_BOUND, {key: today[key] for key in running}),
                    1,
                    1,
                )
            )

    def finish(self, move_types, seconds, *, reorder=False):
        search = {
            "solveTime": max(1, int(seconds)),
            "moveTypeList": move_types,
            "objectOrderingDimension": "order",
            "recomputeContainerOrderingAfterEveryMove": reorder,
            "parallelExecutionConfig": {"strategy": BATCHING, "batchSize": 64},
        }
        return [*self.calls, ("add_solver", {"localSearchSolverSpec": search})]

    def order_by(self, rank):
        self.calls.append(("add_object_dimension", "order", by_name(self.pods, rank[self.pods])))

    def _count(self, name, scope, members, bound, limits):
        """`limits` holds an array over the scope's items for each group; only its exceptions are spelled out."""
        usual, exceptions = {}, defaultdict(dict)
        for key, values in limits.items():
            usual[key] = float(np.bincount(values).argmax())
            for item in np.flatnonzero(values != usual[key]).tolist():
                exceptions[str(item)][key] = float(values[item])
        self.calls.append(("add_partition", name, members))
        limit = {"type": ABSOLUTE_LIMIT, "groupLimits": usual, "scopeItemToGroupLimits": exceptions}
        spec = {"name": name, "scope": scope, "partitionName": name, "dimension": "pod_count"}
        return {"groupCountSpec": spec | {"bound": bound, "limit": limit}}

    def _add_eligibility(self):
        """Returns a move type that samples each pod's destinations from its eligible open nodes."""
        relaxed, masks = self.relaxed, self.relaxed.problem.masks
        used = np.unique(relaxed.mask_of[self.pods])
        admits, pool_of = np.unique(masks[used], axis=1, return_inverse=True)
        barred = {mask: names(np.flatnonzero(~row)) for mask, row in zip(used.tolist(), admits, strict=True)}
        homes = [str(pool_of[home]) if home >= 0 else None for home in relaxed.home[self.pods].tolist()]
        assignments = [
            {"object": str(pod), "scopeItems": [pool for pool in barred[mask] if pool != home]}
            for pod, mask, home in zip(self.pods.tolist(), relaxed.mask_of[self.pods].tolist(), homes, strict=True)
        ]
        self.calls += [
            ("add_scope", "pool", dict(zip(names(self.every_node), names(pool_of), strict=True))),
            ("add_partition", "mask", partition(relaxed.mask_of, self.pods)),
            (
                "add_constraint",
                {"avoidAssignmentsSpec": {"name": "eligible", "scope": "pool", "assignments": assignments}},
            ),
        ]
        for mask in used:
            reach = np.flatnonzero(masks[mask] & self.open_nodes)
            self.calls.append(("add_scope", f"reach{mask}", dict.fromkeys(names(reach), "all")))
        per_mask = {
            "partitionName": "mask",
            "groupToScopeItemList": {mask: {"scopeName": f"reach{mask}"} for mask in names(used)},
        }
        destinations = {
            "moveToScopeItems": {"defaultScopeItems": {"scopeName": "pool"}, "scopeItemsPerGroups": per_mask}
        }
        spec = {"stratifiedSampleSize": {"defaultSampleSize": 50}, "destinationsToExplore": destinations}
        return {"singleRandomStratifiedMoveTypeSpec": spec}
