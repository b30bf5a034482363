"""From files to a cluster."""

from kubeplace.model.reading.loading import cluster_from_objects, decode_files, load

__all__ = ["cluster_from_objects", "decode_files", "load"]
