"""A pod with a scheduling gate never enters the queue."""

from kubeplace.model.objects import Pod


def gate_message(pod: Pod) -> str | None:
    return "Scheduling is blocked due to non-empty scheduling gates" if pod.spec.scheduling_gates else None
