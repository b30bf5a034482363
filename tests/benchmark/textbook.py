"""The textbook CP-SAT model: one Boolean for each pod and node, hinted with today's placement."""

import time
from collections import defaultdict

import numpy as np
from ortools.sat.python import cp_model

from kubeplace.solver.problem.primitives import Exclusion, Presence

MOST_BOOLEANS = 1_500_000
"""Beyond this the model takes several gigabytes, and minutes to build."""
WORKERS = 8
"""CP-SAT's full portfolio, however many cores there are."""

total, weighted = cp_model.LinearExpr.sum, cp_model.LinearExpr.weighted_sum


def solve_textbook(relaxed, seconds, seed):
    """The node of each free pod, or a few words on why there is no answer. Building the model counts as time."""
    deadline, problem = time.monotonic() + seconds, relaxed.problem
    if problem.masks.sum(axis=1)[relaxed.mask_of].sum() > MOST_BOOLEANS:
        return "too large"
    model = cp_model.CpModel()
    on = [
        _choices(model, problem.masks[mask], home)
        for mask, home in zip(relaxed.mask_of, relaxed.home.tolist(), strict=True)
    ]
    kept = _capacities(model, relaxed, on)
    excess = [_limit(model, relaxed, group, on) for group in relaxed.groups]
    choices_of = dict(zip(problem.free_pods.tolist(), on, strict=True))
    for rule in problem.rules:
        if isinstance(rule, Exclusion) and not np.array_equal(rule.owners, rule.others):
            _keep_apart(model, problem, rule, choices_of)
        elif isinstance(rule, Presence) and len(rule.partners) > rule.owners_are_partners:
            _keep_together(model, problem, rule, choices_of)

    stays = total([choices[home] for choices, home in zip(on, relaxed.home.tolist(), strict=True) if home >= 0])
    placed = total([choice for pod in np.flatnonzero(relaxed.home < 0) for choice in on[pod].values()])
    dominant = len(on) + 1
    if relaxed.consolidates:
        cost = weighted(kept, problem.price.tolist()) - problem.move_price * stays
        model.minimize(cost * dominant - stays - placed * dominant * int(problem.price.sum()))
    else:
        model.minimize((total(excess) - placed * (dominant if relaxed.repairs else 1)) * dominant - stays)

    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = max(0.1, deadline - time.monotonic())
    solver.parameters.num_workers, solver.parameters.random_seed = WORKERS, seed
    if solver.solve(model) not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return "no answer"
    return np.array(
        [next((node for node, choice in choices.items() if solver.value(choice)), -1) for choices in on], int
    )


def _choices(model, eligible, home):
    choices = {node: model.new_bool_var("") for node in {*np.flatnonzero(eligible).tolist(), home} - {-1}}
    (model.add_at_most_one if home < 0 else model.add_exactly_one)(choices.values())
    for node, choice in choices.items():
        model.add_hint(choice, node == home)
    return choices


def _capacities(model, relaxed, on):
    """Returns a Boolean for each node, true if it is kept."""
    guests = defaultdict(list)
    for pod, choices in enumerate(on):
        for node in choices:
            guests[node].append(pod)
    kept = []
    for node, pinned in enumerate(relaxed.problem.occupied(relaxed.problem.fixed_placement).tolist()):
        kept.append(model.new_int_var(pinned or not relaxed.consolidates, 1, ""))
        model.add_hint(kept[-1], 1)
        choices = [on[pod][node] for pod in guests[node]]
        for needs, room in zip(relaxed.need[guests[node]].T, relaxed.room[node].tolist(), strict=True):
            if needs.any():
                model.add(weighted(choices, needs.tolist()) <= room * kept[-1])
    return kept


def _limit(model, relaxed, group, on):
    """Keeps the group no worse than today. Returns its excess if the goal is to repair."""
    members = defaultdict(list)
    for pod in group.pods:
        for node, choice in on[pod].items():
            members[int(group.topology.of_node[node])].append(choice)
    today = max(0, group.measure(relaxed.home) - group.limit)
    excess = model.new_int_var(0 if relaxed.repairs else today, today, "")
    model.add_hint(excess, today)
    low = model.new_int_var(0, 0 if group.is_cap else len(group.pods) + int(group.fixed.max()), "")
    model.add_hint(low, 0 if group.is_cap else int(group.counts(relaxed.home).min()))
    for domain, fixed in enumerate(group.fixed.tolist()):
        if not group.is_cap or len(members[domain]) + fixed > group.limit:
            model.add(total(members[domain]) + fixed <= low + group.limit + excess)
        if not group.is_cap:
            model.add(total(members[domain]) + fixed >= low)
    return excess if relaxed.repairs else 0


def _by_domain(problem, topology, pods, choices_of):
    """The Booleans that put one of the pods in each domain. A pod that cannot move is a constant."""
    present = defaultdict(list)
    for pod in pods.tolist():
        for node, choice in choices_of.get(pod, {int(problem.home[pod]): True}).items():
            present[int(topology.of_node[node])].append(choice)
    present.pop(-1, None)
    return present


def _keep_apart(model, problem, rule, choices_of):
    """A domain holds owners, or others, or one pod that is both; unless they clash there today."""
    sides = np.setdiff1d(rule.owners, rule.others), np.setdiff1d(rule.others, rule.owners)
    claims = _by_domain(problem, rule.topology, np.intersect1d(rule.owners, rule.others), choices_of)
    for side in sides:
        today = rule.topology.count(problem.home[side])
        for domain, choices in _by_domain(problem, rule.topology, side, choices_of).items():
            claims[domain].append(model.new_bool_var(""))
            model.add_hint(claims[domain][-1], bool(today[domain]))
            model.add(total(choices) == 0).only_enforce_if(~claims[domain][-1])
    clashing = rule.owners[rule.clashing(rule.owners, rule.others, problem.home)]
    for domain in claims.keys() - set(rule.topology.of_node[problem.home[clashing]].tolist()):
        model.add_at_most_one(claims[domain])


def _keep_together(model, problem, rule, choices_of):
    """A domain with an owner has a partner besides it, unless it has an owner without one today."""
    least = 1 + rule.owners_are_partners
    for topology in rule.topologies:
        owners, partners = (_by_domain(problem, topology, side, choices_of) for side in (rule.owners, rule.partners))
        owners_today, partners_today = (topology.count(problem.home[side]) for side in (rule.owners, rule.partners))
        for domain in owners:
            if not owners_today[domain] or partners_today[domain] >= least:
                settled = model.new_bool_var("")
                model.add_hint(settled, bool(owners_today[domain]))
                model.add(total(owners[domain]) == 0).only_enforce_if(~settled)
                model.add(total(partners[domain]) >= least).only_enforce_if(settled)
