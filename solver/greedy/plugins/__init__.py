"""kube-scheduler's default plugins, one to a file under its upstream name."""
