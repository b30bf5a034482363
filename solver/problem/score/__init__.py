"""The objective that mirrors kube-scheduler's score plugins. See docs/score.md."""

from kubeplace.solver.problem.score.build import build_score
from kubeplace.solver.problem.score.score import Score
from kubeplace.solver.problem.score.tracker import ScoreTracker

__all__ = ["Score", "ScoreTracker", "build_score"]
