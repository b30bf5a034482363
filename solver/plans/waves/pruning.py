"""After some moves have stuck, finds the others that were only there to serve them."""

import numpy as np

from kubeplace.model.cluster import Cluster
from kubeplace.model.plan import Goal
from kubeplace.solver.greedy.scheduler import Scheduler
from kubeplace.solver.options import Options
from kubeplace.solver.plans.audit import Auditor
from kubeplace.solver.problem.arrays import Placement
from kubeplace.solver.problem.movable import Movability


def without_idle_moves(
    cluster: Cluster, options: Options, movability: Movability, auditor: Auditor, target: Placement, reached: Placement
) -> Placement:
    """Sends home each pod whose move gains nothing in itself, and that the filters would take back."""
    home, count = cluster.node_of, len(cluster.nodes)
    worth_leaving = movability.drained.copy()
    if options.goal is Goal.CONSOLIDATE:
        worth_leaving |= np.bincount(reached[(reached >= 0) & ~movability.daemon], minlength=count) == 0
    if options.goal is Goal.BALANCE:
        # Any move may raise the score, so only those count as idle that made room which nobody took.
        arrivals = [np.bincount(nodes[(nodes != home) & (nodes >= 0)], minlength=count) for nodes in (target, reached)]
        worth_leaving |= arrivals[1] >= arrivals[0]
    idle = (reached != home) & (home >= 0) & ~worth_leaving[home]
    if options.goal in (Goal.REPAIR, Goal.BALANCE):
        for rule in auditor.mended(reached):
            idle[rule.pods] = False

    scheduler = Scheduler(cluster, options.scheduler, node_of=reached)
    pods = np.flatnonzero(idle).tolist()
    while len(away := [pod for pod in pods if not _send_home(scheduler, pod)]) < len(pods):
        pods = away
    return scheduler.node_of.copy()


def _send_home(scheduler: Scheduler, pod: int) -> bool:
    node, home = scheduler.node_of.item(pod), scheduler.cluster.node_of.item(pod)
    scheduler.evict(pod)
    fits = scheduler.check(pod, home) is None
    scheduler.place(pod, home if fits else node)
    return fits
