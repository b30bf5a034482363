"""Scheduling and planning. Programs use `kubeplace.solver.api`."""
