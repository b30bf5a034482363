"""The reference: kube-scheduler as a plugin framework, vectorised over nodes."""
