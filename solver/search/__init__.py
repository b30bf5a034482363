"""Finds good placements, and bounds on the best one."""
