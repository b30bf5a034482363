"""Encodes the primitives as CP-SAT variables, constraints and objectives."""
