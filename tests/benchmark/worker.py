"""One peer on one row, in a process of its own; or the measuring of kubeplace's plan. All get the same yardstick.

The job is a JSON argument, and the figures go to standard output as JSON.
"""

import json
import sys
import time

import numpy as np

from kubeplace.model.plan import Goal, read_plan
from kubeplace.model.prices import read_prices
from kubeplace.model.reading import load
from kubeplace.solver.options import Options
from kubeplace.solver.plans import baselines
from kubeplace.solver.plans.replay import end_placement
from kubeplace.solver.problem import tiers
from kubeplace.solver.problem.movable import movability
from kubeplace.solver.problem.primitives import Spread
from kubeplace.solver.problem.translate import translate
from tests.benchmark.rebalancer_driver import solve_rebalancer
from tests.benchmark.relaxed import Relaxed
from tests.benchmark.rows import Row

GREEDY = {Goal.SOLVE: baselines.greedy_schedule, Goal.CONSOLIDATE: baselines.autoscaler_drain}


def work(row, method, seconds, seed, plan_path=None, rebalancer_python=None):
    cluster = load([row.snapshot])
    prices = read_prices(row.prices) if row.prices else None
    options = Options(goal=Goal(row.goal), move_cost=row.move_cost, prices=prices, seed=seed)
    problem = translate(cluster, options, movability(cluster, options))
    if method == "before":
        return figures(problem, problem.home, 0)
    if method == "kubeplace":
        plan = read_plan(plan_path)
        leading = plan.objective({Goal.CONSOLIDATE: "cost", Goal.REPAIR: "moves"}.get(options.goal, "pending"))
        bound = None if leading.bound is None else f"{leading.name} {leading.bound:,g}"
        return figures(problem, end_placement(cluster, plan), plan.moves) | {"bound": bound}

    started = time.monotonic()
    if method == "greedy":
        baseline = GREEDY.get(options.goal, baselines.evict_and_reschedule)
        result = baseline(cluster, options, lambda: time.monotonic() > started + seconds)
        return {"seconds": time.monotonic() - started} | figures(problem, result.node_of, result.moves)
    relaxed = Relaxed(problem)
    if method == "textbook":
        # Imported here, so that it adds nothing to the memory of the other peers.
        from tests.benchmark.textbook import solve_textbook

        nodes = solve_textbook(relaxed, seconds, seed)
    else:
        nodes = solve_rebalancer(relaxed, seconds, seed, rebalancer_python)
    took = {"seconds": time.monotonic() - started}
    if isinstance(nodes, str):
        return took | {"check": nodes}
    placement = relaxed.placement(nodes)
    return took | figures(problem, placement, int(problem.moved(placement).sum()))


def figures(problem, placement, moves):
    cost = tiers.price_kept(problem, placement)
    overfull = (problem.private_load(placement) > np.maximum(problem.capacity, problem.load_today)).any(axis=1)
    faults = int(overfull.sum()) + sum(_breaks(rule, placement, problem.home) for rule in problem.rules)
    return {
        "pending": int((placement < 0).sum()),
        "broken": tiers.broken_rules(problem, placement),
        "cost": cost / problem.price_scale,
        "charged": (cost + problem.move_price * moves) / problem.price_scale,
        "moves": moves,
        "check": "end state only",
        "faults": faults,
    }


def _breaks(rule, placement, home):
    """A spread's `holds` also asks whether the moves could be ordered, which no peer promises."""
    if isinstance(rule, Spread):
        return rule.broken(placement, home) > rule.broken(home, home)
    return not rule.holds(placement, home)


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    print(json.dumps(work(**job | {"row": Row(**job["row"])})))
