"""InterPodAffinity: required anti-affinity becomes exclusions, and required affinity becomes presence."""

from collections import defaultdict

import numpy as np

from kubeplace.model.objects import Pod, PodAffinityTerm
from kubeplace.solver.greedy.plugins.inter_pod_affinity import Term, existing_term, incoming_term, partners
from kubeplace.solver.problem.arrays import Pods
from kubeplace.solver.problem.classes import Family
from kubeplace.solver.problem.draft import Draft, pods_of
from kubeplace.solver.problem.primitives import Presence

PLUGIN = "InterPodAffinity"


def translate_anti_affinity(draft: Draft) -> None:
    cluster = draft.cluster
    owners: dict[Term, list[Family]] = defaultdict(list)
    audited: dict[Term, list[Family]] = defaultdict(list)
    for family in draft.families:
        live = family.live.spec.affinity.pod_anti_affinity.required
        draft.exact &= live == family.arriving.spec.affinity.pod_anti_affinity.required
        for pod in family.versions:
            for written in pod.spec.affinity.pod_anti_affinity.required:
                term = existing_term(cluster, pod, written)
                owners[term].append(family)
                if pod is family.live and family.is_audited_by(PLUGIN):
                    audited[term].append(family)
                # Some versions read a term more widely on arrival. An exclusion is the same both ways round.
                if family.free and (wider := incoming_term(cluster, draft.version, pod, written)) != term:
                    owners[wider].append(family)
                    draft.exact = False
    everyone_obeys = all(PLUGIN in profile.filters for profile in draft.options.scheduler.profiles)
    for term, families in owners.items():
        others = term.pods(cluster)
        matched = (draft.families[index] for index in draft.classes.family[draft.class_of[others]])
        if everyone_obeys or draft.applies(PLUGIN, [*families, *matched]) or audited[term]:
            draft.exact &= everyone_obeys
            label = f"pod anti-affinity of {families[0].live.key} on {term.key}"
            draft.exclude(label, draft.topology(term.key), pods_of(families), others, pods_of(audited[term]))


def translate_affinity(draft: Draft) -> None:
    owners: dict[tuple[tuple[Term, ...], bool], list[Family]] = defaultdict(list)
    audited: dict[tuple[tuple[Term, ...], bool], list[Family]] = defaultdict(list)
    for family in draft.families:
        for pod in family.versions:
            if (written := pod.spec.affinity.pod_affinity.required) and family.obeys(PLUGIN):
                terms = _terms(draft, pod, written)
                key = terms, all(term.matches(pod) for term in terms)
                owners[key].append(family)
                if pod is family.live and family.is_audited_by(PLUGIN):
                    audited[key].append(family)
                draft.exact &= written == family.live.spec.affinity.pod_affinity.required
    for (terms, self_matching), families in owners.items():
        keys = tuple(dict.fromkeys(term.key for term in terms))
        rule = Presence(
            label=f"pod affinity of {families[0].live.key} on {' and '.join(keys)}",
            topologies=tuple(draft.topology(key) for key in keys),
            owners=pods_of(families),
            partners=partners(draft.cluster, terms),
            owners_are_partners=self_matching,
            audited=pods_of(audited[terms, self_matching]),
        )
        draft.add(rule)
        _shun_departing_partners(draft, rule, families)


def _terms(draft: Draft, pod: Pod, written: tuple[PodAffinityTerm, ...]) -> tuple[Term, ...]:
    return tuple(dict.fromkeys(incoming_term(draft.cluster, draft.version, pod, term) for term in written))


def _shun_departing_partners(draft: Draft, rule: Presence, owners: list[Family]) -> None:
    """A terminating partner passes the filter today, but would be gone by the time that a moved pod needs it."""
    cluster = draft.cluster
    terminating = np.array([cluster.pods[pod].terminating for pod in rule.partners.tolist()], bool)
    if not terminating.any():
        return
    departing: Pods = cluster.node_of[rule.partners[terminating]]
    lasting: Pods = cluster.node_of[rule.partners[~terminating]]
    for topology in rule.topologies:
        deserted = (topology.around(departing) > 0) & (topology.around(lasting) == 0)
        for family in owners:
            if family.free and family.running:
                draft.narrow(family, ~deserted)
