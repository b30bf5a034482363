"""Turns a cluster and a goal into a problem."""

from dataclasses import replace
from math import floor, log10

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.errors import InputError
from kubeplace.model.plan import Goal
from kubeplace.model.prices import node_prices
from kubeplace.solver.options import Options
from kubeplace.solver.problem.arrays import Floats, Integers, Mask
from kubeplace.solver.problem.draft import Draft
from kubeplace.solver.problem.movable import Movability
from kubeplace.solver.problem.problem import Measure, Problem, Tier
from kubeplace.solver.problem.rules.conflicts import (
    translate_exclusive_claims,
    translate_host_ports,
    translate_inline_disks,
)
from kubeplace.solver.problem.rules.creation_order import translate_creation_order
from kubeplace.solver.problem.rules.eligibility import translate_eligibility
from kubeplace.solver.problem.rules.order import rule_out_trades
from kubeplace.solver.problem.rules.pod_affinity import translate_affinity, translate_anti_affinity
from kubeplace.solver.problem.rules.resources import translate_resources
from kubeplace.solver.problem.rules.topology_spread import translate_topology_spread
from kubeplace.solver.problem.rules.volumes import translate_attach_limits, translate_waiting_claims

TRANSLATIONS = (
    translate_eligibility,
    translate_resources,
    translate_host_ports,
    translate_inline_disks,
    translate_exclusive_claims,
    translate_attach_limits,
    translate_waiting_claims,
    translate_topology_spread,
    translate_anti_affinity,
    translate_affinity,
    translate_creation_order,
    rule_out_trades,
)

HIGHEST_MOVE_PRICE = 10**12
"""Over a million times the dearest node: more changes no plan, and would overflow."""

# After the pods to drain and the Pending ones. COST counts only where nodes have a price.
MEASURES = {
    Goal.SOLVE: (Measure.COST, Measure.SCORE),
    Goal.FIT: (Measure.COST, Measure.MOVES, Measure.RELUCTANCE, Measure.SCORE),
    Goal.REPAIR: (Measure.BROKEN, Measure.COST, Measure.MOVES, Measure.RELUCTANCE, Measure.SCORE),
    Goal.BALANCE: (Measure.BROKEN, Measure.COST, Measure.SCORE, Measure.MOVES, Measure.RELUCTANCE),
    Goal.CONSOLIDATE: (Measure.COST, Measure.MOVES, Measure.RELUCTANCE, Measure.SCORE),
}


def translate(cluster: Cluster, options: Options, movability: Movability) -> Problem:
    if unknown := options.scheduler.simulate_only_plugins:
        raise InputError(
            f"the solver cannot follow plugin {', '.join(unknown)}, which is not a fixed mask or score for each pod "
            "and node; only `simulate` can"
        )
    draft = Draft(cluster, options, movability)
    for translation in TRANSLATIONS:
        translation(draft)
    for family in draft.families if movability.drained.any() else ():
        if not movability.daemon[family.example]:
            draft.restrict(family, ~movability.drained)

    example = draft.classes.example
    masks, mask_of = _used_masks(draft, draft.mask_of)
    level = _priority_levels(draft)
    prices = _prices(cluster, options)
    # Six digits keep a price list exact.
    price_scale = 10.0 ** (5 - floor(log10(prices.max()))) if prices.any() else 1.0
    charges_price = options.goal is Goal.CONSOLIDATE
    real = np.array([node.name not in options.spare_nodes for node in cluster.nodes], bool)
    problem = Problem(
        home=cluster.node_of,
        class_of=draft.class_of,
        free=draft.is_free[example],
        running=cluster.node_of[example] >= 0,
        daemon=movability.daemon[example],
        level=level,
        reluctance=movability.reluctance[example],
        misplaced=draft.classes.misplaced,
        mask_of=mask_of,
        need=np.column_stack([resource.need for resource in draft.resources]),
        held=np.column_stack([resource.held for resource in draft.resources]),
        checked=np.column_stack([resource.checked for resource in draft.resources]),
        capacity=np.column_stack([resource.capacity for resource in draft.resources]),
        masks=masks,
        price=np.round(prices * price_scale).astype(np.int64),
        always_kept=np.array([why is not None for why in movability.keep_reason], bool) & real,
        drained=movability.drained,
        resources=tuple(resource.name for resource in draft.resources),
        rules=tuple(draft.rules),
        shared_units=tuple(draft.shared_units),
        floors=tuple(movability.floors),
        tiers=_tiers(options, movability, level),
        max_moves=None if options.max_moves is None else min(options.max_moves, len(cluster.pods)),
        move_price=round(min(float(prices[real].mean()) * price_scale * options.move_charge / 100, HIGHEST_MOVE_PRICE))
        if charges_price and real.any()
        else 0,
        move_points=options.move_charge if options.goal is Goal.BALANCE else 0.0,
        price_scale=price_scale,
    )
    return problem if draft.exact else _narrowed(problem, draft)


def _used_masks(draft: Draft, mask_of: Integers) -> tuple[Mask, Integers]:
    used, renumbered = np.unique(mask_of[draft.classes.family], return_inverse=True)
    return np.array([draft.masks[mask] for mask in used], bool).reshape(len(used), len(draft.cluster.nodes)), renumbered


def _narrowed(problem: Problem, draft: Draft) -> Problem:
    """The problem with its room set aside, and with a loosened twin of true masks and the nodes' own resources."""
    masks, mask_of = _used_masks(draft, draft.true_mask_of)
    own = len(draft.cluster.resources)
    checked, capacity = problem.checked.copy(), problem.capacity.copy()
    checked[:, own:] = False
    capacity[:, :own] -= draft.set_aside
    loosened = replace(problem, masks=masks, mask_of=mask_of, checked=checked, rules=(), shared_units=())
    return replace(problem, capacity=capacity, loosened=loosened)


def _priority_levels(draft: Draft) -> Integers:
    queued = [family for family in draft.families if family.free and not family.running]
    level = np.full(len(draft.families), -1)
    urgency = [-family.live.spec.priority for family in queued]
    level[[family.index for family in queued]] = np.unique(urgency, return_inverse=True)[1]
    return level[draft.classes.family]


def _prices(cluster: Cluster, options: Options) -> Floats:
    """Only `consolidate` pays for the nodes that exist already."""
    charged = [options.goal is Goal.CONSOLIDATE or node.name in options.spare_nodes for node in cluster.nodes]
    return node_prices(cluster, options.prices) * charged if any(charged) else np.zeros(len(charged))


def _tiers(options: Options, movability: Movability, level: Integers) -> tuple[Tier, ...]:
    has_prices = options.goal is Goal.CONSOLIDATE or options.spare_nodes
    return (
        *([Tier(Measure.UNDRAINED)] if movability.drained.any() else []),
        *(Tier(Measure.PENDING, rank) for rank in range(int(level.max(initial=-1)) + 1)),
        *(Tier(measure) for measure in MEASURES[options.goal] if has_prices or measure is not Measure.COST),
    )
