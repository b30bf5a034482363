"""Translates a cluster and a goal into primitives over pod classes and nodes."""
