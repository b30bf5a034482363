"""One translation for each rule of Kubernetes that depends on the other pods."""
