"""PodTopologySpread: each distinct hard constraint becomes a spread."""

from collections import defaultdict

from kubeplace.solver.greedy.plugins import pod_topology_spread as plugin
from kubeplace.solver.problem.classes import Family
from kubeplace.solver.problem.draft import Draft, pods_of
from kubeplace.solver.problem.primitives import Spread

PLUGIN = "PodTopologySpread"


def translate_topology_spread(draft: Draft) -> None:
    cluster = draft.cluster
    owners: dict[plugin.Spread, list[Family]] = defaultdict(list)
    audited = set()
    for family in draft.families:
        if family.profile is None or not family.obeys(PLUGIN):
            continue
        versions = [plugin.spreads(cluster, family.profile, pod, hard=True) for pod in family.versions]
        draft.exact &= versions[0] == versions[-1]
        if family.is_audited_by(PLUGIN):
            audited.update(versions[0])
        for constraint in dict.fromkeys(versions[0] + versions[-1]):
            owners[constraint].append(family)
        for constraint in versions[-1] if family.free else ():
            # Other filters see to this, unless the profile turns them off.
            draft.narrow(family, constraint.eligible)
    for constraint, families in owners.items():
        topology, counted = draft.topology(constraint.key, constraint.eligible_bytes), constraint.counted_pods(cluster)
        if topology.size and len(counted):
            rule = Spread(
                label=f"topology spread of {families[0].live.key} over {constraint.key}",
                topology=topology,
                owners=pods_of(families),
                counted=counted,
                max_skew=constraint.max_skew,
                low_is_zero=topology.size < constraint.min_domains or len(counted) < topology.size,
                is_audited=constraint in audited,
            )
            draft.add(rule)
