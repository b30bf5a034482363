"""The plugins whose scores no other pod changes: taints, node affinity, images and the user's own."""

from collections.abc import Hashable

import numpy as np

from kubeplace.solver.greedy.framework import MAX_SCORE
from kubeplace.solver.greedy.plugins import image_locality, node_affinity, taint_toleration
from kubeplace.solver.problem.arrays import Integers
from kubeplace.solver.problem.score.score import Preference
from kubeplace.solver.problem.score.subjects import Subject, Subjects


def node_taste(subject: Subject) -> Hashable:
    """All that these plugins read of a pod. There is no telling what a user's plugin reads."""
    spec = subject.pod.spec
    images = tuple(container.image for container in (*spec.init_containers, *spec.containers))
    image_volumes = tuple(volume.image for volume in spec.volumes if volume.image)
    identity = subject.pod_class if subject.profile.custom else None
    return spec.tolerations, spec.affinity.node_affinity.preferred, images, image_volumes, identity


def node_preferences(subjects: Subjects, subject: Subject, reach: Integers) -> list[Preference]:
    """They fetch raw scores anew from the reference's bounded caches, so that they hold no array over the nodes."""
    cluster, pod, profile = subjects.cluster, subject.pod, subject.profile
    taint_weight, affinity_weight, image_weight = (
        profile.weights.get(plugin.name, 0)
        for plugin in (taint_toleration.TaintToleration, node_affinity.NodeAffinity, image_locality.ImageLocality)
    )
    most_taints = int(taint_toleration.raw_scores(cluster, pod)[reach].max(initial=0))
    wishes = node_affinity.raw_scores(cluster, profile, pod)
    most_wishes = 0 if wishes is None else int(wishes[reach].max(initial=0))

    def preference(nodes: Integers) -> Integers:
        # A pod may be on a node outside its reach today, and beyond the normalisers there.
        taints = taint_toleration.raw_scores(cluster, pod)[nodes].astype(np.int64)
        points: Integers = taint_weight * np.maximum(taint_toleration.normalise(taints, most_taints), 0)
        if (raw := node_affinity.raw_scores(cluster, profile, pod)) is not None:
            points += affinity_weight * np.minimum(node_affinity.normalise(raw[nodes], most_wishes), MAX_SCORE)
        if (images := image_locality.image_scores(cluster, subjects.version, pod)) is not None:
            points += image_weight * images[nodes]
        for scores in subjects.scheduler.fixed_scores(subject.example).values() if profile.custom else ():
            points += scores[nodes]
        return points

    return [preference]
