"""Reads a live cluster, and carries a plan out on it."""
