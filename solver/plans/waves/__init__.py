"""From an end state to waves that Kubernetes accepts."""

from kubeplace.solver.plans.waves.board import Move
from kubeplace.solver.plans.waves.ordering import Ordering, order

__all__ = ["Move", "Ordering", "order"]
