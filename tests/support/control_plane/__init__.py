"""A real Kubernetes control plane on loopback, for tests.

with ControlPlane() as plane:
    plane.load(objects)
    plane.start_scheduler()
    plane.start_controllers()
    plane.start_kubelets()
    plane.api.list("Pod")
"""

from tests.support.control_plane.api import Api, ApiFailure, object_key, path_of, wait_until
from tests.support.control_plane.plane import LIMITED_USER, ControlPlane

__all__ = ["LIMITED_USER", "Api", "ApiFailure", "ControlPlane", "object_key", "path_of", "wait_until"]
