"""What a cluster is: Kubernetes objects, the files that hold them, and the plan format."""
