"""The encoding of each primitive. Each function returns how much of its rule is broken, for the objective."""

from collections import defaultdict

import numpy as np

from kubeplace.solver.cpsat.model import ZERO, Sum
from kubeplace.solver.cpsat.variables import Part, Variables
from kubeplace.solver.problem.arrays import among, group
from kubeplace.solver.problem.matching import Matching
from kubeplace.solver.problem.primitives import Exclusion, OneWay, Presence, Rule, Spread


def add_rule(variables: Variables, rule: Rule) -> Sum:
    match rule:
        case Exclusion():
            return add_exclusion(variables, rule)
        case Spread():
            return add_spread(variables, rule)
        case Presence():
            return add_presence(variables, rule)
        case Matching():
            return add_matching(variables, rule)
        case OneWay():
            return ZERO if variables.relaxed else add_one_way(variables, rule)


def add_exclusion(variables: Variables, rule: Exclusion) -> Sum:
    model, topology, home = variables.model, rule.topology, variables.problem.home
    two_sided = among(rule.owners, rule.others)
    sides = rule.owners[~two_sided], rule.others[~among(rule.others, rule.owners)], rule.owners[two_sided]
    owners, others, both = (variables.tally(side, topology) for side in sides)
    clashing_today = set(topology.of_node[home[rule.owners[rule.clashing(rule.owners, rule.others, home)]]].tolist())
    broken = []
    for domain in sorted({*owners.terms, *others.terms, *both.terms}):
        owner, other, either = owners[domain], others[domain], both[domain]
        if domain not in clashing_today:
            if either.high or (owner.high and other.high):
                model.at_most(Sum.of([model.exceeds(owner), model.exceeds(other), either]), 1)
            continue
        # Pods that clash today may stay, so only an arrival switches the rule on.
        rivals = other + either, owner + either, Sum.of([owner, other, either], -1)
        for side, rival in zip(sides, rivals, strict=True):
            model.at_most(rival, 0, when=[model.exceeds(variables.tally(side, topology, Part.ARRIVED)[domain])])
            if len(audited := side[among(side, rule.audited)]):
                broken.append(model.at_least_when(variables.tally(audited, topology)[domain], model.exceeds(rival)))
    return Sum.of(broken)


def add_spread(variables: Variables, rule: Spread) -> Sum:
    model, topology, problem = variables.model, rule.topology, variables.problem
    low = _lowest_count(variables, rule)
    owning = variables.tally(rule.counted[rule.counted_owns], topology)
    bystanders = rule.counted[~rule.counted_owns]

    broken, tolerated = ZERO, rule.broken(problem.home, problem.home)
    if rule.is_audited:
        # For each domain: count - low - maxSkew <= broken <= today's excess.
        broken = model.integer(0, tolerated, rule.broken(variables.placement, problem.home))
        running = variables.tally(bystanders[problem.home[bystanders] >= 0], topology)
        for domain in sorted({*owning.domains(), *running.domains()}):
            model.at_most(owning[domain] + running[domain] - low - broken, rule.max_skew)
        if not tolerated:
            return ZERO

    if variables.relaxed and problem.movable[rule.counted].any():
        # Between moves the minimum can stand above its final value, and a bystander can step aside and come back.
        low = ZERO if rule.low_is_zero else Sum.fixed(len(rule.counted) // topology.size)
        bystanders = bystanders[~problem.movable[bystanders]]
    staying = variables.tally(bystanders, topology, Part.STAYED)
    entering = variables.tally(rule.owners, topology, Part.ARRIVED)
    for domain in entering.domains():
        skew = owning[domain] + staying[domain] - low
        if skew.high > rule.max_skew:
            model.at_most(skew, rule.max_skew, when=[model.exceeds(entering[domain])])
    return broken


def _lowest_count(variables: Variables, rule: Spread) -> Sum:
    """At most the emptiest domain's count. A higher value only ever helps, so the solver finds the true one."""
    if rule.low_is_zero:
        return ZERO
    counted = variables.tally(rule.counted, rule.topology)
    untouched = np.delete(counted.outside[:-1], list(counted.terms))
    highest = min([len(rule.counted) // rule.topology.size, *untouched.tolist()])
    low = variables.model.integer(
        min(highest, int(counted.outside[:-1].min())), highest, rule.low(variables.placement[rule.counted])
    )
    for domain in counted.terms:
        variables.model.at_least(counted[domain] - low, 0)
    return low


def add_presence(variables: Variables, rule: Presence) -> Sum:
    model, problem = variables.model, variables.problem
    home, each_node = problem.home, problem.each_node
    partners = [variables.tally(rule.partners, topology) for topology in rule.topologies]
    veterans = variables.tally(rule.partners[home[rule.partners] >= 0], rule.anywhere)[0]
    joined_in: dict[tuple[int, int], Sum] = {}

    def satisfied(node: int, ran_before: bool) -> Sum:
        domains = list(enumerate(int(topology.of_node[node]) for topology in rule.topologies))
        for index, domain in domains:
            if domain < 0:
                return ZERO
            if (index, domain) not in joined_in:
                joined_in[index, domain] = model.exceeds(partners[index][domain], int(rule.owners_are_partners))
        joined = model.all_of([joined_in[key] for key in domains])
        if not rule.owners_are_partners:
            return joined
        return model.exceeds(joined + ~model.exceeds(veterans, int(ran_before)))

    for ran_before in (False, True):
        arrivals = variables.tally(rule.owners[(home[rule.owners] >= 0) == ran_before], each_node, Part.ARRIVED)
        for node in arrivals.domains():
            model.at_most(arrivals[node], 0, when=[~satisfied(node, ran_before)])
    broken = []
    satisfied_today = set(home[rule.audited[rule.satisfied(rule.audited, home, home)]].tolist())
    stayers = variables.tally(rule.audited, each_node, Part.STAYED)
    for node in stayers.domains():
        if node in satisfied_today:
            model.at_most(stayers[node], 0, when=[~satisfied(node, True)])
        else:
            broken.append(model.at_least_when(stayers[node], ~satisfied(node, True)))
    # A partner that can move may lead owners to any domain and leave again.
    if not (variables.relaxed and problem.movable[rule.partners].any()):
        _limit_foundings(variables, rule)
    return Sum.of(broken)


def _limit_foundings(variables: Variables, rule: Presence) -> None:
    model = variables.model
    may_found = ZERO
    if rule.owners_are_partners:
        may_found = ~model.exceeds(variables.tally(rule.partners, rule.anywhere, Part.STAYED)[0])
    for topology in rule.topologies:
        today = topology.count(variables.problem.home[rule.partners])
        leaders = variables.tally(rule.partners[~among(rule.partners, rule.owners)], topology)
        arrivals = variables.tally(rule.owners, topology, Part.ARRIVED)
        founded = [
            model.all_of([model.exceeds(arrivals[domain]), ~model.exceeds(leaders[domain])])
            for domain in arrivals.domains()
            if not today[domain]
        ]
        model.at_most(Sum.of(founded) - may_found, 0)


def add_one_way(variables: Variables, rule: OneWay) -> Sum:
    model, topology = variables.model, rule.topology
    members = group(rule.classes, int(rule.classes.max()) + 1)
    flows = [
        (variables.tally(rule.pods[rows], topology), topology.count(variables.problem.home[rule.pods[rows]]))
        for rows in members
    ]
    for domain in sorted({domain for after, _ in flows for domain in after.terms}):
        gains = Sum.of(model.exceeds(after[domain], int(today[domain])) for after, today in flows)
        losses = Sum.of(~model.exceeds(after[domain], int(today[domain]) - 1) for after, today in flows)
        model.at_most(losses, 0, when=[model.exceeds(gains)])
    return ZERO


def add_matching(variables: Variables, rule: Matching) -> Sum:
    model, each_node = variables.model, variables.problem.each_node
    hinted = rule.assign(variables.placement, variables.problem.home) or {}
    takers: dict[int, list[Sum]] = defaultdict(list)
    for index, claim in enumerate(rule.claims):
        arrivals = variables.tally(claim.users, each_node, Part.ARRIVED)
        nodes = arrivals.domains()
        used = {node: model.exceeds(arrivals[node]) for node in nodes}
        volumes = claim.volumes[rule.reach[:, nodes][claim.volumes].any(axis=1)].tolist()
        takes = {volume: model.boolean(hinted.get(volume) == index) for volume in volumes}
        for volume, taken in takes.items():
            takers[volume].append(taken)
        provisioned = ~model.exceeds(Sum.of(takes.values()))
        model.at_most(Sum.of(takes.values()), 1)
        model.at_most(Sum.of(used.values()), 1, when=[provisioned])
        for node in nodes:
            served = [taken for volume, taken in takes.items() if rule.reach[volume, node]]
            model.at_least(Sum.of([*served, provisioned] if claim.provisionable[node] else served), 1, [used[node]])
    for taken_by in takers.values():
        model.at_most(Sum.of(taken_by), 1)
    return ZERO
