"""From a KubeSchedulerConfiguration to profiles."""
