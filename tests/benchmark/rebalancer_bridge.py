"""Runs in an interpreter that has Meta's Rebalancer. Each line in is a problem; each line out, its assignment."""

import json
import sys

if __name__ == "__main__":
    from rebalancer import ProblemSolver

    for line in sys.stdin:
        solver = ProblemSolver(service_name="kubeplace", service_scope="benchmark")
        for method, *arguments in json.loads(line):
            getattr(solver, method)(*arguments)
        print(json.dumps(solver.solve()["assignment"]), flush=True)
